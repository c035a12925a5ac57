package rules

import (
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"postern/internal/fault"
)

func mustURL(t testing.TB, raw string) URL {
	t.Helper()
	u, err := ParseURL(raw)
	if err != nil {
		t.Fatalf("ParseURL(%.200q): %v", raw, err)
	}
	return u
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// join strings together up to n random pieces.
func join(r *rand.Rand, n int, pieces ...string) (s string) {
	for range r.IntN(n + 1) {
		s += pick(r, pieces...)
	}
	return s
}

var canonicalURLs = map[string]string{
	"HTTPS://Example.COM.:443":         "https://example.com/",
	" http://u:pw@a.test:080/a#b\n":    "http://a.test/a",
	"https://BÜCHER.example/é":         "https://xn--bcher-kva.example/%C3%A9",
	"http://0x7f.1:9000":               "http://127.0.0.1:9000/",
	"http://2130706433/":               "http://127.0.0.1/",
	"ws://[0:0:0:0:0:0:0:1]:81/":       "ws://[::1]:81/",
	`https://a.test\@b.test/`:          "https://a.test/@b.test/",
	"http://a.test/a/%2e%2E/%7Eb/.":    "http://a.test/~b/",
	"http://a.test/@scope%2fpkg":       "http://a.test/@scope%2fpkg",
	"http://a.test/%%32f|^":            "http://a.test/%252f%7C%5E",
	"http://a.test/\xff":               "http://a.test/%FF",
	"http://a.test//a//b":              "http://a.test//a//b",
	"http://a.test/?":                  "http://a.test/?",
	`http://a.test?a='"<%zz>&b=%7e;é\`: `http://a.test/?a='"<%zz>&b=%7e;é\`,
	"http://a.test/a ?b c\r\nd":        "http://a.test/a%20?b%20c%0D%0Ad",
}

func TestParseURL(t *testing.T) {
	for raw, want := range canonicalURLs {
		if got := mustURL(t, raw).String(); got != want {
			t.Errorf("ParseURL(%q) = %q, want %q", raw, got, want)
		}
	}
	for _, raw := range []string{
		"", "a.test/x", "/x", "file:///etc/passwd", "data:text/html,hi", "ftp://u:hunter2@a.test/", "http://", "http://a..test/",
		"http://a.test../", "http://a.test:0/", "http://u:hunter2@a.test:65536/", "http://a*.test/", "http://1.2.3.256/",
		"http://[fe80::1%25eth0]/", "http://" + strings.Repeat("a.", 127) + "a/",
		"http://a.test/" + strings.Repeat("a", MaxURLBytes), "http://a.test/" + strings.Repeat("é", MaxURLBytes/4),
		"http://a.test/a;x/b%2Fc/d%5Ce//f%3Bg/h",
	} {
		if u, err := ParseURL(raw); !fault.Is(err, fault.InvalidRequest) || u != (URL{}) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("ParseURL(%.60q) = %.60q, %v", raw, u, err)
		}
	}
}

func TestURLParts(t *testing.T) {
	u := mustURL(t, "wss://[::1]:8443/a%2fb?c=d")
	addr, _ := u.Addr()
	got := []string{u.Scheme(), u.Host(), u.Authority(), u.HostPort(), u.Origin(), u.Path(), u.Query(), u.HTTP().String(), addr.String()}
	want := []string{"wss", "::1", "[::1]:8443", "[::1]:8443", "https://[::1]:8443", "/a%2fb", "c=d", "https://[::1]:8443/a%2fb?c=d", "::1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	var zero URL
	if s := zero.Origin() + zero.Authority() + zero.RequestURI() + zero.Query(); s != "" {
		t.Errorf("the zero URL has parts: %q", s)
	}
}

func TestReadings(t *testing.T) {
	for path, want := range map[string][]string{
		"/a/b":        {"/a/b"},
		"/%40a/%c3":   {"/@a/%C3"},
		"/p/..%2fa":   {"/p/..%2Fa", "/p/../a", "/a"},
		"/p/..%5ca":   {"/p/..%5Ca", "/p/../a", "/a"},
		"/p/..;x/a":   {"/p/..;x/a", "/p/../a", "/a"},
		"/p/..%3bx/a": {"/p/..%3Bx/a", "/p/../a", "/a"},
		"//a":         {"//a", "/a"},
	} {
		if got := readings(path); !slices.Equal(got, want) {
			t.Errorf("readings(%q) = %q, want %q", path, got, want)
		}
	}
}

// checkURL tests what must hold of any input, and reports whether the fast path took it.
func checkURL(t *testing.T, raw string) bool {
	fast, tookFast := parseCanonical(raw)
	if slow, err := canonicalize(raw); tookFast && len(raw) <= MaxURLBytes && fast != slow {
		t.Fatalf("%q: the fast path gives %#v, and the slow one %#v, %v", raw, fast, slow, err)
	}
	u, err := ParseURL(raw)
	if err != nil {
		return tookFast
	}
	if again, err := ParseURL(u.String()); again != u {
		t.Fatalf("%q gives %q, which gives %q, %v", raw, u, again, err)
	}
	if got := u.HTTP().RequestURI(); got != u.RequestURI() {
		t.Fatalf("%q: net/http would send %q, not %q", raw, got, u.RequestURI())
	}
	if std, err := url.Parse(u.String()); err != nil || std.Hostname() != u.Host() {
		t.Fatalf("%q: net/url reads %q as %v, %v", raw, u, std, err)
	}
	if !u.ambiguous && !slices.Equal(readings(u.Path()), []string{u.Path()}) {
		t.Fatalf("%q has readings that would not be judged", u)
	}
	if addr, ok := u.Addr(); !ok || reachOf(addr) != never {
		if ps, err := ParsePatterns(Narrowest(u).String()); !ps.Match(u) {
			t.Fatalf("%q is not allowed by its own hint %q: %v", u, Narrowest(u), err)
		}
	}
	return tookFast
}

func TestURLProperties(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	fast := 0
	for range 20000 {
		raw := pick(r, "http://", "https://", "https://", "ws://", "HTTP://", "http:/") +
			pick(r, "a.test", "a.test", "127.0.0.1", "[::1]", join(r, 5, "a", "0", "1.", "0x", ".", "-", "_", "xn--", "A", "255.", "@")) +
			pick(r, "", "", "", ":80", ":443", ":8080", ":080", ":", ":+1") + "/" +
			join(r, 6, "a", "a", "/", "/", ".", "..", "%2f", "%2e", "%5C", "%41", "%2A", "%", "%c3", ";", "*", "[", "|", "?", "#", " ", `\`, "é", "'")
		if checkURL(t, raw) {
			fast++
		}
	}
	if fast < 1000 {
		t.Errorf("only %d URLs took the fast path", fast)
	}
	checkURL(t, "http://a.test/"+strings.Repeat("long/", 1000))
}

func FuzzParseURL(f *testing.F) {
	for raw, canonical := range canonicalURLs {
		f.Add(raw)
		f.Add(canonical)
	}
	f.Fuzz(func(t *testing.T, raw string) { checkURL(t, raw) })
}
