package audit

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"

	"postern/internal/fault"
	"postern/rules"
)

const defaultSegmentBytes = 64 << 20

// Config says where a Log keeps its files.
type Config struct {
	Dir     string // the segments and checkpoints
	KeyFile string // the signing key, made on first start; keep it outside Dir, which auditors copy

	SegmentBytes int64        // a segment that has reached this size is followed by a new one; default 64 MiB
	Version      string       // Postern's version, a label of each record
	Logger       *slog.Logger // is told when the log fails and when it recovers; default slog.Default()
}

// A Log writes one chain of records. It is safe for concurrent use.
//
// Callers encode their records side by side and queue them. Whoever then gets
// mu writes all that is queued with one system call. One goroutine, which
// Close ends, syncs the segment and signs checkpoints.
type Log struct {
	cfg    Config
	key    ed25519.PrivateKey
	chain  string
	labels []byte // the same in every record
	create func(path string) (file, error)

	queueMu sync.Mutex
	queue   []*pending

	mu       sync.Mutex
	segment  *lineFile
	number   int  // of the segment
	spoiled  bool // the segment failed to sync, and is to be left
	head     link
	refusal  error // why no record is taken now
	failure  error // of the latest write or sync
	failedAt time.Time
	batch    []*pending
	batchBuf []byte

	// These belong to the syncing goroutine, and to Close once that has ended.
	checkpoints *lineFile
	synced      uint64
	signed      uint64
	signedAt    time.Time

	stop, stopped chan struct{}
	closeOnce     func() error
}

// A pending record is waiting to be written.
type pending struct {
	id string
	encoder

	// Under Log.mu:
	link link
	end  int // of its line in the batch
	done bool
	err  error
}

var pendingPool = sync.Pool{New: func() any { return new(pending) }}

// maxKeptBuffer keeps one huge record or batch from pinning its memory.
const maxKeptBuffer = 256 << 10

// Open starts a new chain in cfg.Dir.
func Open(cfg Config) (*Log, error) {
	l, err := open(cfg, createFile)
	if err != nil {
		return nil, fmt.Errorf("opening the decision log: %w", err)
	}
	return l, nil
}

func open(cfg Config, create func(string) (file, error)) (*Log, error) {
	if cfg.Dir == "" || cfg.KeyFile == "" {
		return nil, errors.New("it needs a folder and a key file")
	}
	cfg.SegmentBytes = cmp.Or(cfg.SegmentBytes, defaultSegmentBytes)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	key, err := openKey(cfg.KeyFile)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cfg.Dir, 0o700); err != nil {
		return nil, err
	}
	l := &Log{
		cfg: cfg, key: key, chain: newChainName(time.Now()), create: create,
		head: link{hash: genesis}, stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	l.labels = encodeLabels(l.chain, cfg.Version)
	l.closeOnce = sync.OnceValue(l.close)

	// The opening checkpoint comes first, so that records without one are
	// never the result of a crash.
	if l.checkpoints, err = l.createLines(checkpointsPath(cfg.Dir, l.chain)); err != nil {
		return nil, err
	}
	if err = l.checkpoint(l.head, false); err == nil {
		err = l.rotate()
	}
	if err != nil {
		return nil, errors.Join(err, l.checkpoints.Close(), os.Remove(l.checkpoints.path))
	}
	go l.keepSynced()
	return l, nil
}

// Record writes a decision to the log and returns its id. On return the line
// is with the kernel, so it outlasts the process; it reaches the disk within a
// second. On an error, which is always audit_unavailable, the caller must
// refuse what was asked.
func (l *Log) Record(in *rules.Input, res rules.Result, revision string) (decisionID string, err error) {
	p := pendingPool.Get().(*pending)
	p.id, p.done, p.err = uuid.NewString(), false, nil
	p.encode(in, res, revision)
	if len(p.buf)+len(l.labels)+envelopeBytes > maxRecordBytes {
		return "", fault.New(fault.AuditUnavailable, "the record of this decision would pass the limit of %d bytes", maxRecordBytes)
	}

	l.queueMu.Lock()
	l.queue = append(l.queue, p)
	l.queueMu.Unlock()
	l.mu.Lock()
	if !p.done {
		l.flush()
	}
	l.mu.Unlock()

	decisionID, err = p.id, p.err
	if cap(p.unmasked) <= maxKeptBuffer {
		pendingPool.Put(p)
	}
	if err != nil {
		return "", unavailable(err)
	}
	return decisionID, nil
}

// failureMemory is how long Err reports a failed write. Only another record can
// show that the disk has room again, and a replica that is not ready gets none.
const failureMemory = 5 * time.Second

// Err returns why records are being refused, or nil. It is meant for a
// readiness check.
func (l *Log) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refusal != nil || l.failure != nil && time.Since(l.failedAt) < failureMemory {
		return unavailable(cmp.Or(l.refusal, l.failure))
	}
	return nil
}

func unavailable(cause error) error {
	return fault.New(fault.AuditUnavailable, "the decision log cannot be written, so nothing may pass").
		WithHint("the operator should check the disk that holds Postern's data folder").WithCause(cause)
}

// flush writes every queued record and settles its outcome. It needs mu.
func (l *Log) flush() {
	l.queueMu.Lock()
	l.batch, l.queue = l.queue, l.batch[:0]
	l.queueMu.Unlock()

	written, err := l.write(l.batch)
	for _, p := range l.batch {
		p.done = true
		if written > 0 && p.end <= written {
			l.head = p.link
		} else {
			p.err = err
		}
	}
	clear(l.batch)
}

// write chains the batch to the head and appends it to the segment.
func (l *Log) write(batch []*pending) (written int, err error) {
	if l.refusal != nil {
		return 0, l.refusal
	}
	defer func() { l.report(err) }()
	if l.segment.size >= l.cfg.SegmentBytes {
		if err := l.rotate(); err != nil {
			return 0, err
		}
	}
	// The time is taken under the lock, so that a chain is in order of time.
	var stamp [len(timeLayout)]byte
	now := time.Now().UTC().AppendFormat(stamp[:0], timeLayout)
	buf, prev := l.batchBuf[:0], l.head
	for _, p := range batch {
		buf, prev = l.appendRecord(buf, p, now, prev)
		p.link, p.end = prev, len(buf)
	}
	if cap(buf) <= maxKeptBuffer {
		l.batchBuf = buf
	}
	return l.segment.append(buf)
}

// report tells the operator of a change between working and failing. It needs mu.
func (l *Log) report(err error) {
	switch {
	case err != nil && l.failure == nil:
		l.cfg.Logger.Error("the decision log cannot be written; everything is refused until it can", "error", err)
	case err == nil && l.failure != nil:
		l.cfg.Logger.Info("the decision log is being written again")
	}
	if l.failure = err; err != nil {
		l.failedAt = time.Now()
	}
}
