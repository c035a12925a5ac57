package session

import (
	"slices"
	"strconv"
	"strings"

	"postern/gateway"
	"postern/internal/config"
	"postern/internal/fault"
	"postern/rules"
)

// A page chooses how many requests it makes and how long their URLs are.
const (
	maxRecent   = 1000 // requests remembered
	maxBlocked  = 50   // refusals in one reply
	maxShownURL = 2000 // characters
)

// A Request is one that the browser made, with the gateway's verdict.
type Request struct {
	Method       string     `json:"method"`
	URL          string     `json:"url"`
	ResourceType string     `json:"resource_type,omitempty"`
	Status       int        `json:"status,omitempty"`
	Code         fault.Code `json:"code,omitempty"` // why it was refused, or failed
	Message      string     `json:"message,omitempty"`
	Hint         string     `json:"hint,omitempty"`
	DecisionID   string     `json:"decision_id,omitempty"`
}

// traffic is what a session remembers of its browser's requests.
type traffic struct {
	count   int     // of all so far
	recent  []entry // oldest first
	blocked []Request
	omitted int // refusals that did not fit in blocked

	refusals int // of all so far

	// forms has the URLs of the pages that came of a form. It stops growing at
	// maxRecent, and then any page may be one.
	forms map[string]bool
}

type entry struct {
	Request
	seq        int
	id         uint64
	navigation bool
	err        *fault.Error
}

// observe hears from the gateway of each request and download.
func (s *Session) observe(e gateway.Event) {
	s.update(func() {
		switch e.Kind {
		case gateway.Answered, gateway.Refused:
			s.traffic.add(e)
		case gateway.DownloadStarted:
			s.downloads.begin(requestKey(e.ID), e.File.Name)
		case gateway.DownloadFiled, gateway.DownloadRefused:
			s.traffic.add(e)
			s.downloads.finish(requestKey(e.ID), e.File, e.Err)
		}
	})
}

func (t *traffic) add(e gateway.Event) {
	r := Request{Method: clip(e.Method, maxName), URL: clip(e.URL, maxShownURL), ResourceType: e.ResourceType, Status: e.Status, DecisionID: e.DecisionID}
	if e.Err != nil {
		r.Code, r.Message, r.Hint = e.Err.Code, clip(e.Err.Message, maxShownURL), clip(e.Err.Hint, maxShownURL)
		t.recent = slices.DeleteFunc(t.recent, func(old entry) bool { return old.id == e.ID }) // a reply that was cut
	}
	if e.Navigation && r.writes() && r.Status/100 != 3 && len(t.forms) < maxRecent {
		if t.forms == nil {
			t.forms = map[string]bool{}
		}
		t.forms[r.URL] = true
	}
	if t.count++; r.refused() {
		t.refusals++
	}
	t.recent = append(t.recent[max(0, len(t.recent)+1-maxRecent):], entry{r, t.count, e.ID, e.Navigation, e.Err})
	switch {
	case !r.refused():
	case len(t.blocked) < maxBlocked:
		t.blocked = append(t.blocked, r)
	default:
		t.omitted++
	}
}

// since returns a copy of the requests after the first n.
func (t *traffic) since(n int) []entry {
	i, _ := slices.BinarySearchFunc(t.recent, n+1, func(e entry, seq int) int { return e.seq - seq })
	return slices.Clone(t.recent[i:])
}

// takeBlocked returns the refusals that no reply has reported yet.
func (t *traffic) takeBlocked() (blocked []Request, omitted int) {
	blocked, omitted = append([]Request{}, t.blocked...), t.omitted
	t.blocked, t.omitted = nil, 0
	return blocked, omitted
}

// lastFor returns the latest navigation to the page at url.
func (t *traffic) lastFor(url string) (entry, bool) {
	url = clip(url, maxShownURL)
	for _, e := range slices.Backward(t.recent) {
		if e.navigation && e.URL == url {
			return e, true
		}
	}
	return entry{}, false
}

// cameOfForm reports whether loading the page at url again may send a form again.
// The latest request for it does not tell, since that may be another tab's.
func (s *Session) cameOfForm(url string) bool {
	u, err := rules.ParseURL(url)
	if err != nil {
		return false
	}
	url = s.shown(u.String(), maxShownURL)
	return locked(s, func() bool { return s.traffic.forms[url] || len(s.traffic.forms) == maxRecent })
}

// refused tells Postern's refusals from an origin's failures.
func (r *Request) refused() bool {
	return r.Code != "" && r.Code != fault.UpstreamError && r.Code != fault.Timeout
}

func (r *Request) writes() bool { return (&rules.Request{Method: r.Method}).Writes() }

// within reports whether r got through, and scope's patterns cover it.
func (r *Request) within(scope *config.Scope) bool {
	u, err := rules.ParseURL(r.URL)
	return err == nil && r.Code == "" && (scope.URLPatterns.Match(u) || scope.SubresourcePatterns.Match(u))
}

// String gives r on one line.
func (r Request) String() string {
	var b strings.Builder
	b.WriteString("[" + r.Method + "] " + r.URL + " => ")
	switch {
	case r.refused():
		b.WriteString("refused (" + string(r.Code) + "): " + r.Message)
	case r.Code != "":
		b.WriteString("failed (" + string(r.Code) + "): " + r.Message)
	default:
		b.WriteString("allowed [" + strconv.Itoa(r.Status) + "]")
	}
	return b.String()
}
