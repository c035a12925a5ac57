package gateway_test

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"postern/internal/fault"
	"postern/rules"
)

// A reply is all that a client got.
type reply struct {
	status          int
	proto           int
	header, trailer http.Header
	body            string
	err             error
}

func request(method, url string, body io.Reader, headers ...string) *http.Request {
	req := must(http.NewRequest(method, url, body))
	addHeaders(req.Header, headers)
	return req
}

func post(url, contentType, body string) *http.Request {
	return request(http.MethodPost, url, strings.NewReader(body), "Content-Type", contentType)
}

func addHeaders(h http.Header, pairs []string) {
	for pair := range slices.Chunk(pairs, 2) {
		h.Add(pair[0], pair[1])
	}
}

func send(c *http.Client, req *http.Request) reply { return read(c.Do(req)) }

func read(resp *http.Response, err error) reply {
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.ProtoMajor, resp.Header, resp.Trailer, string(body), err}
}

// An openReply is one whose body is still coming.
type openReply struct{ resp *http.Response }

func open(t testing.TB, c *http.Client, req *http.Request) openReply {
	t.Helper()
	resp, err := c.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { resp.Body.Close() })
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("got %+v", read(resp, nil))
	}
	return openReply{resp}
}

func (o openReply) wantNext(t testing.TB, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(o.resp.Body, got); err != nil || string(got) != want {
		t.Fatalf("read %q, %v; want %q", got[:n], err, want)
	}
}

func (o openReply) rest() reply { return read(o.resp, nil) }

func (r reply) want(t testing.TB, status int, body string) reply {
	t.Helper()
	if r.err != nil || r.status != status || r.body != body {
		t.Fatalf("got %d %.300q (%d bytes), %v; want %d %.100q (%d bytes)", r.status, r.body, len(r.body), r.err, status, body, len(body))
	}
	return r
}

func (r reply) wantOK(t testing.TB, body string) reply {
	t.Helper()
	return r.want(t, http.StatusOK, body)
}

// wantRefusal fails unless r is the gateway's own refusal, in its full form.
func (r reply) wantRefusal(t testing.TB, code fault.Code) fault.Error {
	t.Helper()
	status := code.Status()
	if code == fault.Unauthorized {
		status = http.StatusProxyAuthRequired
	}
	var got fault.Body
	if r.err != nil || json.Unmarshal([]byte(r.body), &got) != nil || got.Error == nil || got.Error.Code != code || r.status != status {
		t.Fatalf("got %d %.300q, %v; want %d %s", r.status, r.body, r.err, status, code)
	}
	contains(t, "Proxy-Status", r.header.Get("Proxy-Status"), `details="`+string(code)+`"`)
	return *got.Error
}

// wantCut fails unless the client saw an error that was not its own time-out.
func (r reply) wantCut(t testing.TB) reply {
	t.Helper()
	if r.err == nil || strings.Contains(r.err.Error(), "Client.Timeout") || strings.Contains(r.err.Error(), "i/o timeout") {
		t.Fatalf("got %d %.100q, %v; want a reply that is cut", r.status, r.body, r.err)
	}
	return r
}

// refused is wantRefusal for one that must be on record.
func (r *rig) refused(t testing.TB, got reply, code fault.Code) fault.Error {
	t.Helper()
	e := got.wantRefusal(t, code)
	if !slices.ContainsFunc(r.log.all(), func(rec record) bool { return rec.id == e.DecisionID && !rec.Allow && rec.Code == code }) {
		t.Fatalf("no record %q refuses with %s", e.DecisionID, code)
	}
	return e
}

func (r *rig) awaitRecord(t testing.TB, code fault.Code) {
	t.Helper()
	eventually(t, "a record of "+string(code), func() bool {
		return slices.ContainsFunc(r.log.all(), func(rec record) bool { return rec.Code == code })
	})
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, what, text, want string) {
	t.Helper()
	if !strings.Contains(text, want) {
		t.Errorf("%s: %.600q lacks %q", what, text, want)
	}
}

func lacks(t testing.TB, what, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Errorf("%s: %.600q has %q", what, text, unwanted)
	}
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for", what)
		}
	}
}

func receive[T any](t testing.TB, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("gave up waiting")
	}
	return v
}

func inBackground[T any](f func() T) <-chan T {
	result := make(chan T, 1)
	go func() { result <- f() }()
	return result
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func listen(t testing.TB) net.Listener {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	return l
}

func patterns(texts ...string) rules.Patterns { return must(rules.ParsePatterns(texts...)) }

// A list is a slice that is safe for concurrent use.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, v)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}
