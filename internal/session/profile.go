package session

import "context"

// ProfileOptions are the part of [Options] and [ReadRequest] that is about saved state.
type ProfileOptions struct{}

// restoreState is called once, when the session has taken b and before any page
// is opened. Session.beginSecret keeps scripts and CDP clients out afterwards.
func (s *Session) restoreState(context.Context, *browser) error { return nil }

// saveState is called once, as the session ends and before b is closed. The
// browser may be dead by then.
func (s *Session) saveState(context.Context, *browser) error { return nil }
