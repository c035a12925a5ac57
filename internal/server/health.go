package server

import (
	"net/http"

	"postern/internal/api"
)

// health says whether this replica should be sent work. The causes are in the
// process's own log.
func (s *Server) health(r *http.Request) api.Health {
	var problems []string
	problem := func(is bool, text string) {
		if is {
			problems = append(problems, text)
		}
	}
	_, browserErr := s.sessions.Browsers()
	problem(s.draining.Load(), "shutting down")
	problem(s.decisions.Err() != nil, "the decision log cannot be written")
	problem(s.backend.Node.Err() != nil, "the database does not answer")
	// With no warm browsers nothing would try again, and so nothing would clear it.
	problem(browserErr != nil && s.config().Pool.Warm > 0, "no browser starts")
	return api.Health{Ready: problems == nil, Problems: problems, Scanner: s.clamd.Health(r.Context()).Ready}
}
