package session

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"postern/internal/config"
	"postern/internal/fault"
	"postern/rules"
	"postern/vault"
)

// farewell bounds each part of the work that a session does as it ends.
const farewell = 10 * time.Second

// A Session is one agent's use of one browser. It is safe for concurrent use:
// actions take turns.
type Session struct {
	ID string

	m       *Manager
	agent   *config.Agent // as it was at the start
	scope   *config.Scope // likewise; the gateway judges by the one in force
	opts    Options
	created time.Time
	cdpKey  string
	wire    *vault.Wire

	ctx    context.Context // ends with the session, and says why
	cancel context.CancelCauseFunc
	ending sync.Once
	// unsaved is why the profile was not saved. It is set within ending.
	unsaved error

	// Whoever has put a token in turn may drive the page, and use the fields below it.
	turn        chan struct{}
	acted       int    // actions that may have changed the page
	textTask    bool   // a task is running in text mode
	pages       paging // the last long output
	consoleSeen int
	tasks       taskState

	mu        sync.Mutex
	changed   chan struct{} // closed and replaced at each change to the fields below
	browser   *browser      // nil until it is started
	idle      *time.Timer
	deadline  *time.Timer
	busy      int // calls under way, which hold off the idle timer
	traffic   traffic
	downloads downloads
	held      held
	exposure  exposure
	login     loginState
	steps     steps
	control   control

	frame frame

	submitted atomic.Bool // the last input, but for reading, was a submit of the agent's
}

func (m *Manager) newSession(agent *config.Agent, scope *config.Scope, opts Options) *Session {
	s := &Session{
		ID: m.NewID(), m: m, agent: agent, scope: scope, opts: opts, created: time.Now().UTC(),
		cdpKey: rand.Text(), wire: vault.NewWire(),
		turn: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// open puts s on record, sets its timers and, unless it is lazy, starts its browser.
func (s *Session) open(ctx context.Context) error {
	if err := s.record("session_opened", s.agent.Name, ""); err != nil {
		return err
	}
	s.mu.Lock()
	s.deadline = time.AfterFunc(s.scope.MaxDuration, func() {
		s.End(fmt.Sprintf("it reached its scope's max_duration of %v", s.scope.MaxDuration))
	})
	s.idle = time.AfterFunc(s.scope.IdleTimeout, s.endIfIdle)
	s.mu.Unlock()
	if s.opts.Lazy {
		return nil
	}
	return s.inTurn(ctx, func(ctx context.Context) error {
		_, err := s.start(ctx)
		return err
	})
}

// inTurn runs do with the page to itself, under a context that also ends with s.
func (s *Session) inTurn(ctx context.Context, do func(context.Context) error) error {
	ctx, done := s.use(ctx)
	defer done()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		if s.Err() == nil {
			return fault.New(fault.Timeout, "the session was busy with another action").WithCause(ctx.Err())
		}
	}
	if err := s.Err(); err != nil {
		return err
	}
	err := do(ctx)
	if err != nil && s.Err() != nil {
		return s.Err()
	}
	return err
}

// use holds off the idle timer until done is called.
func (s *Session) use(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(s.ctx, cancel)
	s.update(func() { s.busy++ })
	return ctx, func() {
		stop()
		cancel()
		s.touch()
		s.update(func() { s.busy-- })
	}
}

// touch starts the idle time anew.
func (s *Session) touch() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle != nil && s.Err() == nil {
		s.idle.Reset(s.scope.IdleTimeout)
	}
}

func (s *Session) endIfIdle() {
	if locked(s, func() bool { return s.busy == 0 }) {
		s.End(fmt.Sprintf("it was idle for its scope's idle_timeout of %v", s.scope.IdleTimeout))
	}
}

// Err returns nil while s lasts, and then why it ended.
func (s *Session) Err() error { return context.Cause(s.ctx) }

// Done is closed when s ends.
func (s *Session) Done() <-chan struct{} { return s.ctx.Done() }

var errClosed = fault.New(fault.SessionLost, "the session was closed")

// Close ends s at its client's wish, and returns when its browser is gone.
// It fails only if a profile was to be saved and was not.
func (s *Session) Close() error {
	s.end(errClosed)
	s.m.forget(s)
	return s.unsaved
}

// End ends s for a reason, which its client will be told.
func (s *Session) End(reason string) {
	s.end(fault.New(fault.SessionLost, "the session has ended: %s", reason).WithHint("open a new session"))
}

func (s *Session) end(cause *fault.Error) {
	s.ending.Do(func() {
		s.cancel(cause)
		s.mu.Lock()
		b := s.browser
		if s.idle != nil {
			s.idle.Stop()
			s.deadline.Stop()
		}
		s.mu.Unlock()

		var err error
		if b != nil {
			err = errors.Join(s.saveState(b), b.close())
		}
		if s.unsaved != nil {
			err = errors.Join(err, s.record("profile_not_saved", "", fault.From(s.unsaved).Message))
		}
		ctx, cancel := context.WithTimeout(context.Background(), farewell)
		defer cancel()
		s.m.Approvals.EndSession(s.ID)
		err = errors.Join(err, s.m.Directory.Release(ctx, s.ID), s.record("session_ended", "", cause.Message), s.keepHistory(ctx))
		if err != nil {
			s.m.Logger.Warn("a session did not end cleanly", "session", s.ID, "error", err)
		}
		s.update(func() { s.browser, s.traffic = nil, traffic{} })
		if cause != errClosed {
			time.AfterFunc(remembered, func() { s.m.forget(s) })
		}
	})
}

// revoked names what s relies on that cfg no longer gives it, or returns "".
func (s *Session) revoked(cfg *config.Config) string {
	agent, ok := cfg.Agent(s.agent.Name)
	if !ok || agent.TokenSHA256 != s.agent.TokenSHA256 {
		return "its agent's token"
	}
	scope, err := s.opts.Check(cfg, agent)
	if err != nil {
		return "its scope or its user"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.exposure.scripted && !scope.AllowScripts, s.exposure.cdp && admitCDP(scope) != nil:
		return "its scripts"
	case slices.ContainsFunc(s.traffic.recent, func(r entry) bool { return r.within(s.scope) && !r.within(scope) }):
		return "a pattern that it used"
	}
	return ""
}

// Info describes a session.
type Info struct {
	ID      string    `json:"id"`
	Agent   string    `json:"agent"`
	User    string    `json:"user,omitempty"`
	Scope   string    `json:"scope"`
	Key     string    `json:"key,omitempty"`
	Mode    Mode      `json:"mode"`
	Created time.Time `json:"created_at"`
	Expires time.Time `json:"expires_at"`
}

// Info describes s.
func (s *Session) Info() Info {
	return Info{
		ID: s.ID, Agent: s.agent.Name, User: s.opts.User, Scope: s.scope.Name, Key: s.opts.Key, Mode: s.opts.Mode,
		Created: s.created, Expires: s.created.Add(s.scope.MaxDuration),
	}
}

func (s *Session) input(stage rules.Stage) *rules.Input {
	return &rules.Input{Stage: stage, Agent: s.agent.Name, User: s.opts.User, Scope: s.scope.Name, Session: s.ID}
}

// record puts an event of s in the decision log.
func (s *Session) record(name, by, detail string) error {
	in := s.input(rules.StageEvent)
	in.Event = &rules.Event{Name: name, Subject: s.ID, By: by, Detail: detail}
	return s.m.Record(in)
}

// update changes what mu guards, and wakes those who await a change.
func (s *Session) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// await returns once holds, which is called under mu, is true.
func (s *Session) await(ctx context.Context, holds func() bool) error {
	for {
		s.mu.Lock()
		ok, changed := holds(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// locked returns what read finds under s.mu.
func locked[T any](s *Session, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}
