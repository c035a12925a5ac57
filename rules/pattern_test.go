package rules

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

type patternCases struct {
	Refused []string `json:"refused_patterns"`
	Matches []struct {
		Pattern          string
		Allowed, Refused []string
	}
}

func loadCases(t testing.TB) (cases patternCases) {
	text, err := os.ReadFile("testdata/patterns.json")
	if err == nil {
		err = json.Unmarshal(text, &cases)
	}
	if err != nil || len(cases.Refused) == 0 || len(cases.Matches) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	return cases
}

func mustPatterns(t testing.TB, texts ...string) Patterns {
	t.Helper()
	ps, err := ParsePatterns(texts...)
	if err != nil {
		t.Fatal(err)
	}
	return ps
}

func TestPatternCases(t *testing.T) {
	cases := loadCases(t)
	for _, text := range cases.Refused {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
	for _, c := range cases.Matches {
		e := newEngine(t, nil, &Scope{Name: "s", URLPatterns: mustPatterns(t, c.Pattern)})
		for _, raw := range slices.Concat(c.Allowed, c.Refused) {
			u, err := ParseURL(raw)
			got := err == nil && e.Decide(t.Context(), requestInput("GET", u)).Allow
			if got != slices.Contains(c.Allowed, raw) {
				t.Errorf("pattern %q, URL %q: allowed = %v (%v)", c.Pattern, raw, got, err)
			}
		}
	}
}

func TestPatternRefusals(t *testing.T) {
	for _, c := range [][3]string{
		{"*", "every host", "example.com/**"},
		{"http://192.168.1.*/**", "spans a network", "http://192.168.1.1/**"},
		{"http://10.0.0.0/8", "names a network", "http://10.0.0.1/**"},
		{"fd00::/8", "names a network", "[fd00::1]/**"},
		{"::1", "brackets", "[::1]/**"},
		{"https://*.co.uk/**", "public suffix", "https://*.example.co.uk/**"},
		{"*.GitHub.io.", "public suffix", "*.example.github.io/**"},
		{"*.internal", "public suffix", "*.example.internal/**"},
		{"https://api-*.vendor.com/v1/**", "whole first label", "https://*.vendor.com/v1/**"},
		{"https://*vendor.com", "whole first label", "https://*.vendor.com/**"},
		{"https://vendor.*", "whole first label", "https://vendor.com/**"},
		{"https://me:hunter2@vendor.com", "user or password", "https://vendor.com/**"},
		{"https://vendor.com/search?q=*", "query", "https://vendor.com/search"},
		{"ftp://vendor.com", "scheme", "https://vendor.com/**"},
		{"vendor.com:99999", "port", "vendor.com/**"},
		{"vendor.com/dl/*-*.zip", "at most one", "vendor.com/dl/**"},
		{"vendor.com/**/a/**", "at most one", "vendor.com/**"},
		{"vendor.com/a/{b,c}", "braces", "vendor.com/a/**"},
		{"vendor.com/a/../b", ".. segment", "vendor.com/b"},
		{"http://[::ffff:169.254.169.254]", "never reachable", "http://example.com/**"},
		{"a.test, b.test", "one name", "example.com/**"},
		{"", "no host", "example.com/**"},
	} {
		_, err := ParsePattern(c[0])
		if err == nil || !strings.Contains(err.Error(), c[1]) || !strings.HasSuffix(err.Error(), strconv.Quote(c[2])) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q and %q", c[0], err, c[1], c[2])
		}
	}
}

func TestPatternEscapes(t *testing.T) {
	for _, c := range []struct {
		pattern, path string
		want          bool
	}{
		{"/café/**", "/caf%c3%a9/a", true},
		{"/@scope/*", "/%40scope/a", true},
		{"/p/group%2Fname/**", "/p/group%2fname/issues", true},
		{"/p/group%2Fname/**", "/p/group/name/issues", false},
		{"/a%2Ab", "/axb", false},
		{"/a[0]", "/a[0]", true},
		{"/*.pdf", "/a.exe;.pdf", false},
		{"/*.pdf", "/a%2Fb.pdf", false},
		{"/pub/**", "/pub//..%2Fadmin", false},
	} {
		if got := mustPatterns(t, "a.test"+c.pattern).Match(mustURL(t, "http://a.test"+c.path)); got != c.want {
			t.Errorf("%q on %q = %v", c.pattern, c.path, got)
		}
	}
	if NewPatterns(Pattern{}).Match(URL{}) || (Patterns{}).Match(mustURL(t, "http://a.test/")) {
		t.Error("a zero value matched")
	}
}

// obviousMatcher is the slow statement of what a pattern means.
func obviousMatcher(p Pattern) func(URL) bool {
	expr := strings.NewReplacer(`\*\*`, ".*", `\*`, "[^/]*").Replace(regexp.QuoteMeta(p.path))
	if parent, ok := strings.CutSuffix(expr, "/.*"); ok {
		expr = parent + "(/.*)?"
	}
	path := regexp.MustCompile("^" + expr + "$")
	return func(u URL) bool {
		return (p.scheme == "" || p.scheme == u.httpScheme()) &&
			(p.subdomains && strings.HasSuffix(u.Host(), "."+p.host) || !p.subdomains && u.Host() == p.host) &&
			(p.port == "*" || p.port == strconv.Itoa(u.Port()) || p.port == "" && u.port == defaultPort(u.scheme)) &&
			path.MatchString(u.Path())
	}
}

func TestIndexAgreesWithObviousMatcher(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	matches := 0
	for range 1500 {
		var list []Pattern
		var obvious []func(URL) bool
		for n := 1 + r.IntN(8); len(list) < n; {
			p, err := ParsePattern(pick(r, "", "", "http://", "wss://") + pick(r, "a.test", "a.test", "*.a.test", "b.a.test") +
				pick(r, "", ":*", ":*", ":443", ":81") + "/" + join(r, 6, "a", "b", "/", "*", "**"))
			if err == nil {
				list, obvious = append(list, p), append(obvious, obviousMatcher(p))
			}
		}
		ps := NewPatterns(list...)
		for range 60 {
			u := mustURL(t, pick(r, "http://", "https://", "wss://")+pick(r, "a.test", "a.test", "b.a.test", "c.b.a.test", "ba.test")+
				pick(r, "", "", ":443", ":81")+"/"+join(r, 6, "a", "b", "a/", "b/"))
			want := slices.ContainsFunc(obvious, func(match func(URL) bool) bool { return match(u) })
			if ps.Match(u) != want {
				t.Fatalf("%q on %q: want %v", ps.Strings(), u, want)
			}
			if want {
				matches++
			}
		}
	}
	if matches < 5000 {
		t.Errorf("only %d URLs matched", matches)
	}
}

func FuzzParsePattern(f *testing.F) {
	cases := loadCases(f)
	for _, text := range cases.Refused {
		f.Add(text, "/a")
	}
	for _, c := range cases.Matches {
		f.Add(c.Pattern, "/pub/a.pdf")
	}
	f.Add("a.test/a*b**c*d/*e", "/axbycd/e")
	f.Fuzz(func(t *testing.T, text, path string) {
		p, err := ParsePattern(text)
		if err != nil {
			suggestion, _ := strconv.Unquote(err.Error()[strings.LastIndex(err.Error(), "; try ")+len("; try "):])
			if _, again := ParsePattern(suggestion); again != nil {
				t.Fatalf("%v, but %v", err, again)
			}
			return
		}
		if again, err := ParsePattern(p.String()); again != p {
			t.Fatalf("%q gives %q, which gives %q, %v", text, p, again, err)
		}
		u, err := ParseURL("https://" + p.host + "/" + path)
		if err == nil && !u.ambiguous && !u.literal && NewPatterns(p).Match(u) != obviousMatcher(p)(u) {
			t.Fatalf("%q on %q: the index and the obvious matcher differ", p, u)
		}
	})
}

func TestSegmentLimit(t *testing.T) {
	for segment, limit := range map[string]int{"/*": 64, "/a%2fb": 32} {
		if _, err := ParsePattern("a.test" + strings.Repeat(segment, limit)); err != nil {
			t.Error(err)
		}
		if _, err := ParsePattern("a.test" + strings.Repeat(segment, limit+1)); err == nil || !strings.Contains(err.Error(), "64 segments") {
			t.Errorf("%d of %s: got %v", limit+1, segment, err)
		}
	}
}
