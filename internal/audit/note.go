package audit

import (
	"slices"

	"postern/internal/fault"
	"postern/rules"
)

// The stages of a [Note].
const (
	StageApproval = "approval" // a held action was approved, denied or lapsed
	StageSignIn   = "signin"   // a session signed in to a site
	StageLogin    = "login"    // a saved login or a grant was added or removed
	StageConsole  = "console"  // a person signed in, or stopped or took over a session
	StageSession  = "session"  // a session was opened or ended
	StageReload   = "reload"   // the config or policy was loaded again
)

var noteStages = []string{StageApproval, StageSignIn, StageLogin, StageConsole, StageSession, StageReload}

// A Note is something that belongs on record, but that policy never sees.
type Note struct {
	Stage string // one of the Stage constants

	Agent, User, Scope, Session string // whom it concerns

	By      string // who did it
	Subject string // what it was done to: a URL, a name or an id
	Outcome string // a word or two, such as "approved" or "wrong_password"
	Detail  string
	Allow   bool // false for what was denied or failed, which then counts as refused
}

// Note writes n to the log, on the terms of [Log.Record]. In the record,
// input.event has by, subject and detail, and the outcome as its name.
func (l *Log) Note(n Note) (decisionID string, err error) {
	if !slices.Contains(noteStages, n.Stage) {
		return "", fault.New(fault.AuditUnavailable, "%q is not a stage that can be noted", n.Stage)
	}
	return l.Record(&rules.Input{
		Stage: rules.Stage(n.Stage), Agent: n.Agent, User: n.User, Scope: n.Scope, Session: n.Session,
		Event: &rules.Event{Name: n.Outcome, Subject: n.Subject, By: n.By, Detail: n.Detail},
	}, rules.Result{Allow: n.Allow}, "")
}
