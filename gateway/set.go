package gateway

import (
	"maps"
	"slices"
	"sync"
)

// A set tracks what is open, so that a reload or a shutdown can end it. The
// zero value is empty, and it is safe for concurrent use.
type set[T comparable] struct {
	mu      sync.Mutex
	members map[T]struct{}
}

func (s *set[T]) add(v T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.members == nil {
		s.members = make(map[T]struct{})
	}
	s.members[v] = struct{}{}
}

func (s *set[T]) remove(v T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members, v)
}

func (s *set[T]) len() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.members)
}

// all returns a snapshot.
func (s *set[T]) all() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.members))
}
