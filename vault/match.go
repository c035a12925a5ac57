package vault

// A matcher finds patterns in a stream of bytes, in one pass. It is immutable.
//
// It runs all readings at once, since "%41" may be an A or three characters of
// a password. The live readings are bounded by the patterns, so time is linear
// in the input, and nearly all input is skipped on a test of two bytes.
type matcher struct {
	steps  []step
	starts [256][]int // the steps at which a match may begin with a byte
	pairs  bitset     // the two bytes with which a match may begin
}

type bitset []uint64

func newBitset(n int) bitset    { return make(bitset, (n+63)/64) }
func (s bitset) has(i int) bool { return s[i>>6]&(1<<(i&63)) != 0 }
func (s bitset) add(i int)      { s[i>>6] |= 1 << (i & 63) }
func (s bitset) remove(i int)   { s[i>>6] &^= 1 << (i & 63) }

func pair(a, b byte) int { return int(a)<<8 | int(b) }

func newMatcher(steps []step) *matcher {
	m := &matcher{steps: steps, pairs: newBitset(1 << 16)}
	for i, s := range steps {
		if !s.begins {
			continue
		}
		for j, first := range s.spellings.bytes {
			m.starts[first] = append(m.starts[first], i)
			node := s.spellings.children[j]
			for n := range 256 {
				second := byte(n)
				if node.child(second) != nil || node.complete && (s.ends || s.repeats || steps[i+1].spellings.child(second) != nil) {
					m.pairs.add(pair(first, second))
				}
			}
		}
	}
	return m
}

// A span is the half-open range of offsets that a match covers.
type span struct{ start, end int }

// find returns what matches cover in data, in order, with overlaps merged.
func (m *matcher) find(data []byte) []span {
	s := m.newSearch()
	s.feed(data)
	return s.spans
}

// A thread is one reading that may yet become a match.
type thread struct {
	node  *trie
	step  int
	start int
}

// A search is a matcher's progress through one stream.
type search struct {
	*matcher
	offset  int      // bytes fed so far
	spans   []span   // in order, with overlaps merged
	threads []thread // in order of start
	spare   []thread
	entered bitset // the steps that a thread enters at offset
}

func (m *matcher) newSearch() *search {
	return &search{matcher: m, entered: newBitset(len(m.steps))}
}

// settled returns the offset before which no further match can start.
func (s *search) settled() int {
	if len(s.threads) > 0 {
		return s.threads[0].start
	}
	return s.offset
}

func (s *search) feed(data []byte) {
	pairs := s.pairs
	for i := 0; i < len(data); i++ {
		if len(s.threads) == 0 {
			for i+1 < len(data) && !pairs.has(pair(data[i], data[i+1])) {
				i++
			}
		}
		if i+1 == len(data) || pairs.has(pair(data[i], data[i+1])) {
			for _, step := range s.starts[data[i]] {
				s.enter(step, s.offset+i)
			}
		}
		s.advance(data[i], s.offset+i+1)
	}
	s.offset += len(data)
}

// enter starts a thread at a step, unless one that covers more is there already.
func (s *search) enter(step, start int) {
	if !s.entered.has(step) {
		s.entered.add(step)
		s.threads = append(s.threads, thread{s.steps[step].spellings, step, start})
	}
}

// advance moves every thread over b, which ends at offset end.
func (s *search) advance(b byte, end int) {
	live := s.threads
	s.threads, s.spare = s.spare[:0], live
	for _, t := range live {
		s.entered.remove(t.step)
	}
	for _, t := range live {
		node := t.node.child(b)
		if node == nil {
			continue
		}
		if len(node.children) > 0 {
			s.threads = append(s.threads, thread{node, t.step, t.start})
		}
		if !node.complete {
			continue
		}
		step := s.steps[t.step]
		if step.ends {
			s.spans = cover(s.spans, span{t.start, end})
		}
		if step.repeats {
			s.enter(t.step, t.start)
		}
		if step.continues {
			s.enter(t.step+1, t.start)
		}
	}
}

// cover adds next, which ends no earlier than any of spans, and merges overlaps.
func cover(spans []span, next span) []span {
	for len(spans) > 0 && spans[len(spans)-1].end > next.start {
		next.start = min(next.start, spans[len(spans)-1].start)
		spans = spans[:len(spans)-1]
	}
	return append(spans, next)
}

func replaceSpans(text string, spans []span, replacement string) string {
	if len(spans) == 0 {
		return text
	}
	var out []byte
	done := 0
	for _, s := range spans {
		out = append(append(out, text[done:s.start]...), replacement...)
		done = s.end
	}
	return string(append(out, text[done:]...))
}
