package audit

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"os"
	"time"
)

const (
	syncInterval       = 500 * time.Millisecond // leaves the sync itself half of the promised second
	checkpointInterval = 10 * time.Second
)

var errClosed = errors.New("the decision log is closed")

func (l *Log) createLines(path string) (*lineFile, error) {
	f, err := l.create(path)
	if err != nil {
		return nil, err
	}
	return &lineFile{file: f, path: path}, nil
}

// rotate starts the next segment. The old one is synced first, so a power cut
// cannot leave a gap in the middle of the chain. It needs mu.
func (l *Log) rotate() error {
	old := l.segment
	if old != nil && !l.spoiled {
		if err := errors.Join(old.mend(), old.Sync()); err != nil {
			l.refusal, l.spoiled = err, true
			return err
		}
	}
	next, err := l.createLines(segmentPath(l.cfg.Dir, l.chain, l.number+1))
	if err != nil {
		return err
	}
	l.segment, l.spoiled = next, false
	l.number++
	if old != nil {
		_ = old.Close() // it is synced, or its failure has been reported
	}
	return nil
}

func (l *Log) keepSynced() {
	defer close(l.stopped)
	tick := time.NewTicker(syncInterval)
	defer tick.Stop()
	for {
		select {
		case <-l.stop:
			return
		case <-tick.C:
			l.sync()
		}
	}
}

// sync puts what was written on the disk, and signs it if that is due. After a
// failure it is also the probe: records are refused until a whole pass works.
func (l *Log) sync() {
	l.mu.Lock()
	recovering := l.refusal != nil
	var err error
	// The kernel may have dropped the pages that it failed to write, and will
	// not say so twice. Later records go into a file of their own.
	if l.spoiled && (l.segment.size > 0 || !exists(l.segment.path)) {
		err = l.rotate()
	}
	segment, head := l.segment, l.head
	l.mu.Unlock()

	if err == nil && (recovering || head.seq > l.synced) {
		err = l.syncSegment(segment, head)
	}
	if err == nil && (recovering || head.seq > l.signed && time.Since(l.signedAt) >= checkpointInterval) {
		err = l.checkpoint(head, false)
	}
	if err != nil || recovering {
		l.mu.Lock()
		l.refusal = err
		l.report(err)
		l.mu.Unlock()
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// syncSegment syncs without holding mu, so that records flow meanwhile.
func (l *Log) syncSegment(segment *lineFile, head link) error {
	err := segment.Sync()
	if err == nil {
		// Writes to a file that someone deleted succeed, and record nothing.
		_, err = os.Stat(segment.path)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if segment == l.segment {
		l.spoiled = err != nil
	} else if errors.Is(err, os.ErrClosed) {
		err = nil // rotate synced it
	}
	if err == nil {
		l.synced = head.seq
	}
	return err
}

// checkpoint signs head, which must be on the disk: a checkpoint that outlived
// its records in a power cut would look like tampering.
func (l *Log) checkpoint(head link, closed bool) error {
	now := time.Now()
	c := Checkpoint{
		Version: formatVersion, Chain: l.chain, Seq: head.seq, Hash: string(head.hash[:]),
		Timestamp: now.UTC().Format(timeLayout), Closed: closed,
	}
	c.Signature = ed25519.Sign(l.key, c.message())
	text, err := json.Marshal(c)
	if err != nil {
		return err
	}
	if _, err := l.checkpoints.append(append(text, '\n')); err != nil {
		return err
	}
	if err := l.checkpoints.Sync(); err != nil {
		return err
	}
	l.signed, l.signedAt = head.seq, now
	return nil
}

// Close syncs the chain and signs its end. Later records are refused.
func (l *Log) Close() error { return l.closeOnce() }

func (l *Log) close() error {
	close(l.stop)
	<-l.stopped
	l.mu.Lock()
	defer l.mu.Unlock()
	l.refusal = errClosed
	err := errors.Join(l.segment.mend(), l.segment.Sync())
	if err == nil {
		err = l.checkpoint(l.head, true)
	}
	return errors.Join(err, l.segment.Close(), l.checkpoints.Close())
}
