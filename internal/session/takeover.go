package session

import (
	"cmp"
	"context"
	"sync"
	"time"

	"postern/internal/config"
	"postern/internal/fault"
)

// controlLease is how long a person keeps control after their page has gone.
const controlLease = 90 * time.Second

// control is who may drive the page. Session.mu guards all but hand.
type control struct {
	by      string // the person who has taken over, or ""
	lease   *time.Timer
	acting  int  // the agent's actions under way, of which one may run another
	touched bool // a person has had control since the agent's last action

	hand sync.Mutex // held for each of the person's inputs, and to end their control
}

// mayControl returns nil if u may take s over, and otherwise why not.
func (s *Session) mayControl(u *config.User) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch own := u.Name == s.opts.User; {
	case s.Err() != nil:
		return s.Err()
	case !own && !u.Has(config.Admin):
		return fault.New(fault.Forbidden, "only its own user or an admin may take over a session")
	case !own && s.login.account != nil && s.login.account.saved != nil:
		return fault.New(fault.Forbidden, "this session has a login of user %q, and only they may take it over", s.opts.User)
	case s.exposure.scripted:
		return fault.New(fault.Forbidden, "the agent's own code has run in this browser; it cannot be paused, and could read what you type")
	case s.browser == nil:
		return errNoBrowser
	case s.control.by != "" && s.control.by != u.Name:
		return fault.New(fault.Forbidden, "user %q has control of this session", s.control.by)
	}
	return nil
}

// TakeOver pauses the agent after the action that is under way, and lets u drive
// the page until they hand it back, or stop calling [Session.KeepControl].
func (s *Session) TakeOver(u *config.User) error {
	s.control.hand.Lock()
	defer s.control.hand.Unlock()
	if err := s.mayControl(u); err != nil || s.KeepControl(u) {
		return err
	}
	if err := s.record("takeover_started", u.Name, ""); err != nil {
		return err
	}
	s.update(func() {
		s.busy++
		s.control.by = u.Name
		s.control.lease = time.AfterFunc(controlLease, func() { s.release(u.Name, "they left") })
	})
	s.noteHandover("take_over", u.Name, "take control")
	return nil
}

// KeepControl reports whether u has control, and renews it if so.
func (s *Session) KeepControl(u *config.User) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.control.by != u.Name {
		return false
	}
	s.control.lease.Reset(controlLease)
	return true
}

// HandBack lets the agent go on, if u has control.
func (s *Session) HandBack(u *config.User) { s.release(u.Name, "") }

func (s *Session) release(by, why string) {
	s.control.hand.Lock()
	defer s.control.hand.Unlock()
	if s.Err() != nil || locked(s, func() bool { return s.control.by != by }) {
		return
	}
	// A log that fails refuses the agent's next action by itself.
	_ = s.record("takeover_ended", by, why)
	s.noteHandover("hand_back", by, "hand control back")
	s.touch()
	s.update(func() {
		s.busy--
		s.control.by = ""
		s.control.lease.Stop()
	})
}

func (s *Session) noteHandover(action, by, what string) {
	step := s.beginStep(action, by)
	s.update(func() { step.What, step.Done = what, true })
}

// Stop ends s in the name of a person.
func (s *Session) Stop(by string) {
	if s.Err() == nil {
		_ = s.record("session_stopped", by, "") // a log that fails must not keep a session running
		s.End("user " + by + " stopped it")
	}
}

// awaitControl holds an action of the agent's back while a person has control.
// The caller has the turn, and calls done when the action has ended.
func (c *call) awaitControl(ctx context.Context) (done func(), err error) {
	if c.action.Name == executeName || c.action.Name == closeName { // the steps of a task wait one by one
		return func() {}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(milliseconds(c.args.TimeoutMS), loadTimeout))
	defer cancel()
	var touched bool
	err = c.await(ctx, func() bool {
		if c.control.by != "" && c.control.acting == 0 {
			return false
		}
		c.control.acting++
		touched, c.control.touched = c.control.touched, false
		return true
	})
	if err != nil {
		return nil, fault.New(fault.Timeout, "a person has taken over the browser, so the action was not done").
			WithHint("try again: it goes ahead once they hand the browser back").WithRetry(time.Second)
	}
	if touched {
		c.acted++ // an approval was for the page as it stood before
		c.pages = paging{}
		c.reply.warn("A person has used the browser since the last action, so the page may have changed.")
	}
	return func() { c.update(func() { c.control.acting-- }) }, nil
}
