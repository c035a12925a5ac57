package session

import (
	"context"
	"fmt"
	"slices"

	"postern/internal/approval"
	"postern/internal/fault"
	"postern/rules"
)

// A HeldRequest waits at the gateway for a person.
type HeldRequest struct {
	Method     string `json:"method"`
	URL        string `json:"url"`
	ApprovalID string `json:"approval_id"`

	top bool // it is the tab's own navigation
}

// held is the requests of a session that wait for a person.
type held struct {
	waiting []HeldRequest
	// interrupt ends the action under way, if that may be what caused a request.
	interrupt context.CancelCauseFunc
}

// DescribeHeld tells a person about a request that the policy holds.
func DescribeHeld(in *rules.Input) (description, url string) {
	verb := fmt.Sprintf("send a %.20s request to", in.Request.Method)
	if in.Request.Upgrade {
		verb = "open a WebSocket to"
	}
	return fmt.Sprintf("Agent %q wants to %s %s", in.Agent, verb, in.Request.URL.Origin()), clip(in.Request.URL.String(), maxShownURL)
}

// holdRequest is the gateway's ConfirmFunc for the session's browser.
func (s *Session) holdRequest(ctx context.Context, in *rules.Input, reasons []string) error {
	description, url := DescribeHeld(in)
	request := s.approvalRequest(description, url, reasons)
	request.Personal = s.approvesEach()
	a, err := s.m.Approvals.Ask(request)
	if err != nil {
		return err
	}
	r := HeldRequest{Method: in.Request.Method, URL: url, ApprovalID: a.ID, top: !in.Request.Subresource()}
	s.update(func() {
		s.held.waiting = append(s.held.waiting, r)
		if s.held.interrupt != nil {
			s.held.interrupt(a.Err())
		}
	})
	defer s.update(func() {
		s.held.waiting = slices.DeleteFunc(s.held.waiting, func(other HeldRequest) bool { return other == r })
	})
	return s.m.Approvals.Await(ctx, a)
}

// yieldToHeld returns a context that ends, with confirmation_required as its
// cause, when the call has to leave the next step to a person.
func (c *call) yieldToHeld(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if c.action.Name == executeName { // each of its steps yields by itself
		return ctx, func() { cancel(nil) }
	}
	var outer context.CancelCauseFunc
	c.update(func() {
		outer = c.held.interrupt
		c.held.interrupt = func(cause error) {
			// A request in the background holds up nothing but what caused it.
			if c.action.Effect == Acts || c.held.waiting[len(c.held.waiting)-1].top {
				cancel(cause)
			}
		}
	})
	return ctx, func() {
		c.update(func() { c.held.interrupt = outer })
		cancel(nil)
	}
}

// resumeHeld reports whether the call only repeats an action whose request was
// held and has now gone on. Doing the action again would send it twice.
func (c *call) resumeHeld() (resumed bool, err error) {
	if c.action.Name == executeName {
		return false, nil
	}
	if a, err := c.m.Approvals.Get(c.args.ApprovalID); err == nil && a.Session == c.ID && a.Binding == "" {
		if a.Status == approval.Used {
			return true, nil
		}
		return true, a.Err()
	}
	// A tab answers nothing while its navigation is held.
	for _, r := range locked(c.Session, func() []HeldRequest { return slices.Clone(c.held.waiting) }) {
		if a, err := c.m.Approvals.Get(r.ApprovalID); err == nil && r.top && !c.action.leaves && fault.Is(a.Err(), fault.ConfirmationRequired) {
			return false, a.Err()
		}
	}
	return false, nil
}
