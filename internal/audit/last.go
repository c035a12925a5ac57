package audit

import (
	"slices"
	"time"
)

// last emits the newest records that the filter picks. It reads each chain
// from its end, and no further back than a record could still be among them.
func (r *reader) last(chains []chain) bool {
	var newest []Entry // newest first
	cutoff := r.filter.Since
	for _, c := range slices.Backward(chains) {
		found, ok := r.backward(c, cutoff)
		if !ok {
			return false
		}
		if len(found) == 0 {
			continue
		}
		newest = append(newest, found...)
		slices.SortStableFunc(newest, func(a, b Entry) int { return b.Time.Compare(a.Time) })
		if len(newest) >= r.filter.Last {
			newest = newest[:r.filter.Last]
			cutoff = newest[len(newest)-1].Time
		}
	}
	for _, e := range slices.Backward(newest) {
		if !r.emit(e, nil) {
			return false
		}
	}
	return true
}

// backward returns a chain's newest matches since cutoff, newest first, and
// marks the chain as read to its end.
func (r *reader) backward(c chain, cutoff time.Time) (found []Entry, ok bool) {
	for _, s := range slices.Backward(c.segments) {
		for l, err := range linesBackward(s.path, s.size) {
			if r.places[c.name] == nil {
				r.places[c.name] = &place{s.number, l.end}
			}
			rec, err := r.parse(s.path, l, err)
			switch {
			case err != nil:
				if !r.emit(Entry{}, err) {
					return nil, false
				}
			case rec.time.Before(cutoff) || len(found) == r.filter.Last:
				return found, true
			case r.filter.match(rec):
				found = append(found, rec.entry())
			}
		}
	}
	return found, true
}
