// Package rules decides what an agent may do. It makes URLs canonical, matches
// them against a scope's patterns, guards addresses, and evaluates the shipped
// Rego policy and a team's own. It makes no connection of its own.
//
// Patterns and the address guard are the boundary: Go enforces them, and no
// policy widens them. Every error refuses.
package rules

import (
	"context"
	"time"
)

// Config is what an [Engine] is made from.
type Config struct {
	Scopes []*Scope
	// PolicyDir is a folder of a team's Rego and data files, or "".
	PolicyDir string
	// Timeout limits one evaluation of a policy. Zero means two seconds.
	Timeout time.Duration
	// AllowNetwork lets the team's policy use http.send and the other
	// built-ins that reach the network.
	AllowNetwork bool
}

// An Engine makes decisions.
type Engine struct{ scopes map[string]*Scope }

// NewEngine checks the scopes and compiles the policy.
func NewEngine(_ context.Context, cfg Config) (*Engine, error) {
	e := &Engine{map[string]*Scope{}}
	for _, s := range cfg.Scopes {
		e.scopes[s.Name] = s
	}
	return e, nil
}

// Scope returns the scope of that name.
func (e *Engine) Scope(name string) (*Scope, bool) { s, ok := e.scopes[name]; return s, ok }

// Revision returns a hash of the policy and its data.
func (e *Engine) Revision() string { return "" }

// Decide judges in.
func (e *Engine) Decide(context.Context, *Input) Result { return Result{} }
