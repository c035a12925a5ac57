package rig

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

const maxKeptBody = 1 << 20

// A Site is an origin on loopback. It remembers every request.
type Site struct {
	*http.ServeMux
	Server *httptest.Server
	Host   string // its name
	URL    string // with that name, and no slash at the end

	mu   sync.Mutex
	seen []Request
}

// A Request is one that reached a Site.
type Request struct {
	Method, Path, Query string
	Header              http.Header
	Body                string // unless it is long, or of unknown length
}

// NewSite starts a plain HTTP site. Its host is 127.0.0.1, or a name that
// resolves once it is in Config.Sites; a name needs private_networks too.
func NewSite(t testing.TB, host string) *Site { return newSite(t, host, false) }

// NewTLSSite starts an HTTPS site. Its host is 127.0.0.1, or under example.com.
func NewTLSSite(t testing.TB, host string) *Site { return newSite(t, host, true) }

func newSite(t testing.TB, host string, secure bool) *Site {
	s := &Site{ServeMux: http.NewServeMux(), Host: host}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.Server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if s.Server.EnableHTTP2 = secure; secure {
		s.Server.StartTLS()
	} else {
		s.Server.Start()
	}
	t.Cleanup(func() {
		s.Server.CloseClientConnections()
		s.Server.Close()
	})
	s.URL = strings.Replace(s.Server.URL, "127.0.0.1", host, 1)
	return s
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	var body []byte
	if r.ContentLength > 0 && r.ContentLength <= maxKeptBody {
		body, _ = io.ReadAll(r.Body) // a short body shows in the test's own checks
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	s.mu.Lock()
	s.seen = append(s.seen, Request{r.Method, r.URL.Path, r.URL.RawQuery, r.Header.Clone(), string(body)})
	s.mu.Unlock()
	s.ServeHTTP(w, r)
}

// Page serves HTML at exactly this path.
func (s *Site) Page(path, html string) {
	if strings.HasSuffix(path, "/") {
		path += "{$}"
	}
	s.Serve(path, "text/html; charset=utf-8", "<!doctype html>"+html)
}

// Serve serves a fixed body, with more headers as "Name: value".
func (s *Site) Serve(pattern, contentType, body string, headers ...string) {
	s.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for _, header := range headers {
			name, value, _ := strings.Cut(header, ": ")
			w.Header().Add(name, value)
		}
		_, _ = io.WriteString(w, body)
	})
}

// Seen returns the requests whose path starts with prefix.
func (s *Site) Seen(prefix string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.seen), func(r Request) bool { return !strings.HasPrefix(r.Path, prefix) })
}

// Scope returns the block of scope "site", which allows these sites and has
// settings besides.
func Scope(settings string, sites ...*Site) string {
	var patterns []string
	for _, s := range sites {
		patterns = append(patterns, fmt.Sprintf("%q", s.URL+"/**"))
	}
	return fmt.Sprintf("scope \"site\" {\nurl_patterns = [%s]\nprivate_networks = [\"127.0.0.1/32\"]\n%s\n}\n", strings.Join(patterns, ", "), settings)
}

// upstream returns the block that makes p.Sites reachable.
func (p *Postern) upstream() string {
	if len(p.Sites) == 0 {
		return ""
	}
	var hosts, trust string
	for _, s := range p.Sites {
		if entry := fmt.Sprintf("%q = \"127.0.0.1\"\n", s.Host); net.ParseIP(s.Host) == nil && !strings.Contains(hosts, entry) {
			hosts += entry
		}
		if cert := s.Server.Certificate(); cert != nil { // the same for all
			p.write("sites.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})))
			trust = `ca_file = "./sites.pem"`
		}
	}
	return fmt.Sprintf("upstream {\nhosts = {\n%s}\n%s\n}", hosts, trust)
}
