package session

import (
	"context"
	"time"
)

// History keeps what ended sessions did.
type History struct{}

// history is what the session has done so far. Session.mu guards it.
type history struct{}

// noteStep is called as each action ends, with its error.
func (c *call) noteStep(time.Time, error) {}

// keepHistory is called once, as the session ends.
func (s *Session) keepHistory(context.Context) error { return nil }
