package scan

import (
	"context"
	"fmt"
	"sync"
	"time"

	"postern/internal/fault"
)

const (
	// maxSessionFiles is how many records one session may have.
	maxSessionFiles = 1000
	// recountAfter is how long other processes' files may go uncounted.
	recountAfter = time.Second
)

// A quota counts bytes against the caps as they arrive, so that the caps hold
// for files of unknown length and for many at once.
type quota struct {
	records  Records
	maxBytes int64
	maxFiles int

	// filing is held while records are counted or one is added, so that no
	// file is counted twice or missed as it turns from arriving to recorded.
	filing sync.Mutex

	mu       sync.Mutex
	all      account
	counted  time.Time // when all.recorded was read
	accounts map[accountKey]*account
}

// An account is what is on record, and what is arriving or held for the moment.
type account struct {
	recorded Usage
	files    int
	bytes    int64
}

type accountKey struct {
	owner     Owner
	transient bool
}

// A claim is the room that one file takes until it is recorded or dropped.
type claim struct {
	quota   *quota
	in      Intake
	account *account // nil once released
	bytes   int64
}

func (q *quota) claim(ctx context.Context, in Intake) (*claim, error) {
	var recorded Usage
	if !in.Transient {
		q.filing.Lock()
		defer q.filing.Unlock()
		err := q.recount(ctx)
		if err == nil {
			recorded, err = q.records.FileUsage(ctx, &in.Owner)
		}
		if err != nil {
			return nil, err
		}
	}

	q.mu.Lock()
	defer q.mu.Unlock()
	if q.all.recorded.Files+q.all.files >= q.maxFiles {
		return nil, errFull(fmt.Sprintf("%d files", q.maxFiles))
	}
	key := accountKey{in.Owner, in.Transient}
	a := q.accounts[key]
	if a == nil {
		a = &account{}
		q.accounts[key] = a
	}
	a.recorded = recorded
	a.files++
	q.all.files++
	return &claim{quota: q, in: in, account: a}, nil
}

// recount reads the total of all records, unless it is fresh. q.filing is held.
func (q *quota) recount(ctx context.Context) error {
	q.mu.Lock()
	fresh := time.Since(q.counted) < recountAfter
	q.mu.Unlock()
	if fresh {
		return nil
	}
	recorded, err := q.records.FileUsage(ctx, nil)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.all.recorded, q.counted = recorded, time.Now()
	return nil
}

// freed notes that content was deleted, so the total must be read again.
func (q *quota) freed() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.counted = time.Time{}
}

// grow makes room for n more bytes.
func (c *claim) grow(n int64) error {
	q, a := c.quota, c.account
	q.mu.Lock()
	defer q.mu.Unlock()
	// What arrives may be a copy of a file the session has, which will cost
	// nothing. So there is always room for one of those, and record decides.
	room := max(c.in.TotalBytes-a.recorded.Bytes, a.recorded.Largest)
	switch {
	case c.bytes+n > c.in.MaxBytes:
		return errTooLarge(c.in.MaxBytes)
	case c.in.TotalBytes > 0 && a.bytes+n > room:
		return errTotal(c.in)
	case q.all.recorded.Kept+q.all.bytes+n > q.maxBytes:
		return errFull(size(q.maxBytes))
	}
	c.bytes += n
	a.bytes += n
	q.all.bytes += n
	return nil
}

// record adds the record of the claim's file if its owner has room for it.
// The quota's filing lock is held.
func (c *claim) record(ctx context.Context, f File) error {
	q, a := c.quota, c.account
	if c.in.TotalBytes > 0 && a.recorded.Bytes+f.Size > c.in.TotalBytes {
		return errTotal(c.in)
	}
	if f.Owner.Session != "" && a.recorded.Files >= maxSessionFiles {
		return fault.New(fault.FileTooLarge, "this session has reached its limit of %d files", maxSessionFiles).
			WithHint("a new session starts from zero")
	}
	if err := q.records.AddFile(ctx, f); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, u := range []*Usage{&a.recorded, &q.all.recorded} {
		*u = Usage{u.Files + 1, u.Bytes + f.Size, u.Kept + f.Size, max(u.Largest, f.Size)}
	}
	c.releaseLocked()
	return nil
}

// release gives the room back. It may be called again.
func (c *claim) release() {
	c.quota.mu.Lock()
	defer c.quota.mu.Unlock()
	c.releaseLocked()
}

func (c *claim) releaseLocked() {
	if c.account == nil {
		return
	}
	for _, a := range []*account{c.account, &c.quota.all} {
		a.files--
		a.bytes -= c.bytes
	}
	if c.account.files == 0 {
		delete(c.quota.accounts, accountKey{c.in.Owner, c.in.Transient})
	}
	c.account = nil
}

func errTooLarge(limit int64) error {
	return fault.New(fault.FileTooLarge, "the file is larger than the limit of %s", size(limit)).
		WithHint("max_mb in the scope's downloads block sets this limit for a download, and limits.hold_mb for any other held reply")
}

func errTotal(in Intake) error {
	if in.Owner.Session == "" {
		return fault.New(fault.FileTooLarge, "the file would take this agent past its limit of %s in scope %q", size(in.TotalBytes), in.Owner.Scope).
			WithHint("total_mb in the scope's downloads block sets the size; outside a session a file counts until scan.keep_for has passed")
	}
	return fault.New(fault.FileTooLarge, "the file would take this session past its limit of %s", size(in.TotalBytes)).
		WithHint("total_mb in the scope's downloads block sets the size; a new session starts from zero")
}

func errFull(limit string) error {
	return fault.New(fault.FileTooLarge, "the quarantine is full: it holds at most %s", limit).
		WithHint("wait until files expire, or have the operator change total_mb, max_files or keep_for in the scan block")
}

func size(n int64) string {
	if n >= 1<<20 && n%(1<<20) == 0 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d bytes", n)
}
