package session

import "context"

// Logins are the services behind saved logins and profiles. The server builds
// them in internal/server/logins.go.
type Logins struct{}

// loginState is what a session knows of its sign-in. Session.mu guards it.
type loginState struct{}

// A LoginResult is the outcome of the login action, in [Reply.Login].
type LoginResult struct{}

// String is the result's line in a reply for a model; Postern's own words only.
func (r *LoginResult) String() string { return "" }

// loginAction defines the action. call.fill is the one path for fills, and
// Session.nested runs another action under the policy.
func loginAction() *Action {
	return define(Action{Name: "login", Description: "Sign in."}, func(context.Context, *call, noArgs) (plan, error) {
		return plan{}, invalid("there are no saved logins")
	})
}

// readsOnly reports whether the login's access refuses every action that Acts.
func (s *Session) readsOnly() bool { return false }

// approvesEach reports whether the login's owner approves every action that Acts.
func (s *Session) approvesEach() bool { return false }
