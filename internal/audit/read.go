package audit

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/valyala/fastjson"
)

const followInterval = 200 * time.Millisecond

// Read yields the records in dir that f picks, oldest first, with all chains
// merged by time. Memory grows with f.Last, not with the log. After a
// [*DamagedError] the caller may go on; any other error is the last.
func Read(ctx context.Context, dir string, f Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) { read(ctx, dir, f, false, yield) }
}

// Follow is like [Read], and then yields records as they are written, by any
// process, until ctx is done or f.Until or f.Limit is reached.
func Follow(ctx context.Context, dir string, f Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) { read(ctx, dir, f, true, yield) }
}

type reader struct {
	ctx     context.Context
	filter  Filter
	yield   func(Entry, error) bool
	parser  fastjson.Parser
	places  map[string]*place // by chain
	yielded int
}

// A place is how far a chain has been read.
type place struct {
	segment int
	offset  int64
}

func read(ctx context.Context, dir string, f Filter, follow bool, yield func(Entry, error) bool) {
	f, err := f.checked()
	if err != nil {
		yield(Entry{}, err)
		return
	}
	r := &reader{ctx: ctx, filter: f, yield: yield, places: map[string]*place{}}
	pass := r.merge
	if f.Last > 0 {
		pass = r.last
	}
	for ; ; pass = r.merge {
		over := !f.Until.IsZero() && time.Since(f.Until) > followInterval
		chains, err := listChains(dir)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		if !pass(chains) || !follow || over {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(followInterval):
		}
	}
}

// emit hands on an entry or an error, and reports whether to go on.
func (r *reader) emit(e Entry, err error) bool {
	if err != nil {
		return r.yield(Entry{}, err) && isDamage(err)
	}
	r.yielded++
	return r.yield(e, nil) && r.yielded != r.filter.Limit
}

func (r *reader) parse(path string, l line, err error) (record, error) {
	if err == nil {
		err = r.ctx.Err()
	}
	if err != nil {
		return record{}, err
	}
	return parseRecord(&r.parser, path, l)
}

// forward yields what the filter picks from the unread part of a chain.
func (r *reader) forward(c chain) iter.Seq2[Entry, error] {
	if r.places[c.name] == nil {
		r.places[c.name] = new(place)
	}
	at := r.places[c.name]
	return func(yield func(Entry, error) bool) {
		for _, s := range c.segments {
			if s.number > at.segment {
				*at = place{segment: s.number}
			}
			if s.number < at.segment || s.size <= at.offset {
				continue
			}
			for l, err := range linesForward(s.path, at.offset, s.size) {
				at.offset = l.end
				rec, err := r.parse(s.path, l, err)
				if err != nil && !yield(Entry{}, err) || err == nil && r.filter.match(rec) && !yield(rec.entry(), nil) {
					return
				}
			}
		}
	}
}

// A source is a chain that is being merged, with its next entry.
type source struct {
	head Entry
	next func() (Entry, error, bool)
	stop func()
}

// merge emits the unread records of chains in order of time. A chain is opened
// only when the merge reaches its start, so the files that are open at once
// are those of processes that ran at once.
func (r *reader) merge(chains []chain) bool {
	var open []*source // by the time of their heads
	defer func() {
		for _, s := range open {
			s.stop()
		}
	}()
	for len(open) > 0 || len(chains) > 0 {
		var s *source
		if len(open) == 0 || len(chains) > 0 && !chains[0].start.After(open[0].head.Time) {
			s = new(source)
			s.next, s.stop = iter.Pull2(r.forward(chains[0]))
			chains = chains[1:]
		} else {
			if s = open[0]; !r.emit(s.head, nil) {
				return false
			}
			open = slices.Delete(open, 0, 1)
		}
		e, err, ok := s.next()
		for ; err != nil; e, err, ok = s.next() {
			if !r.emit(e, err) {
				s.stop()
				return false
			}
		}
		if ok {
			s.head = e
			i, _ := slices.BinarySearchFunc(open, e.Time, func(s *source, t time.Time) int { return s.head.Time.Compare(t) })
			open = slices.Insert(open, i, s)
		}
	}
	return true
}
