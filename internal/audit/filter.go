package audit

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/net/idna"

	"postern/internal/fault"
)

// A Filter picks records. A field left zero picks all.
type Filter struct {
	Since time.Time // inclusive
	Until time.Time // exclusive

	ID      string
	Agent   string
	User    string
	Scope   string
	Session string
	Host    string // a name, an address, or *.name for its subdomains
	Stage   string
	Verdict Verdict

	Last  int // of the records that match, only the newest so many
	Limit int // stop after so many
}

var (
	stages   = append([]string{"request", "response", "action", "file", "secret"}, noteStages...)
	verdicts = []Verdict{Allowed, Refused, Confirm, Held}
)

// checked returns f with its host spelled as the log spells it. It refuses a
// filter that is a slip, since an empty answer would read as "nothing happened".
func (f Filter) checked() (Filter, error) {
	switch {
	case f.Stage != "" && !slices.Contains(stages, f.Stage):
		return f, fault.New(fault.InvalidRequest, "%q is not a stage", f.Stage).
			WithHint("the stages are %s", strings.Join(stages, ", "))
	case f.Verdict != "" && !slices.Contains(verdicts, f.Verdict):
		return f, fault.New(fault.InvalidRequest, "%q is not a verdict", f.Verdict).
			WithHint("the verdicts are allowed, refused, confirm, held")
	case f.Last < 0 || f.Limit < 0:
		return f, fault.New(fault.InvalidRequest, "a number of records cannot be negative")
	case !f.Until.IsZero() && f.Until.Before(f.Since):
		return f, fault.New(fault.InvalidRequest, "the period ends before it starts")
	case strings.ContainsAny(strings.TrimPrefix(f.Host, "*."), "/* ") || strings.Count(f.Host, ":") == 1:
		return f, fault.New(fault.InvalidRequest, "%q is not a host", f.Host).
			WithHint("give a name such as shop.example.com or *.example.com, with no scheme, port or path")
	}
	f.Host = strings.ToLower(strings.Trim(f.Host, "[]."))
	if ascii, err := idna.ToASCII(f.Host); err == nil {
		f.Host = ascii
	}
	return f, nil
}

func (f *Filter) match(r record) bool {
	input := func(key, want string) bool { return want == "" || string(r.input.GetStringBytes(key)) == want }
	return !r.time.Before(f.Since) && (f.Until.IsZero() || r.time.Before(f.Until)) &&
		(f.ID == "" || string(r.event.GetStringBytes("decision_id")) == f.ID) &&
		input("agent", f.Agent) && input("user", f.User) && input("scope", f.Scope) &&
		input("session", f.Session) && input("stage", f.Stage) &&
		(f.Verdict == "" || r.verdict() == f.Verdict) &&
		(f.Host == "" || f.matchHost(strings.Trim(r.host(), "[]")))
}

func (f *Filter) matchHost(host string) bool {
	if suffix, ok := strings.CutPrefix(f.Host, "*"); ok {
		return strings.HasSuffix(host, suffix)
	}
	return host == f.Host
}

// ParseTime reads a bound of a [Filter]: an RFC 3339 time, a date (which starts
// at midnight UTC), or a duration such as 15m, which counts back from now.
func ParseTime(s string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(s); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, s); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fault.New(fault.InvalidRequest, "%q is not a time", s).
		WithHint("write 15m or 48h for a time ago, 2026-03-01 for a UTC date, or 2026-03-01T09:30:00+01:00")
}
