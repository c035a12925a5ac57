package vault

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
)

func jsonText(s string) string {
	quoted := must(json.Marshal(s))
	return string(quoted[1 : len(quoted)-1])
}

func eachRune(format, s string) string {
	var out []byte
	for _, r := range s {
		out = fmt.Appendf(out, format, r)
	}
	return string(out)
}

func TestScrubsEveryForm(t *testing.T) {
	s := newScrubber(NewValue(awkward), NewValue(`é"t/é &1`))
	for _, form := range []string{
		awkward, url.QueryEscape(awkward), url.PathEscape(awkward), strings.ToLower(url.QueryEscape(awkward)),
		html.EscapeString(awkward), eachRune("&#%03d;", awkward), eachRune("&#X%X;", awkward),
		jsonText(awkward), strings.Trim(strconv.QuoteToASCII(`é"t/é &1`), `"`), eachRune(`\u{%X}`, awkward),
		url.QueryEscape(url.QueryEscape(awkward)), url.QueryEscape(jsonText(awkward)), jsonText(jsonText(awkward)),
		html.EscapeString(jsonText(awkward)), jsonText(html.EscapeString(awkward)), html.EscapeString(html.EscapeString(awkward)),
		`p&auml;&quot;s&apos;&amp;w&equals;&lt;r&gt;d &plus;&sol;&bsol;&euro;&percnt;41\uD83D\ude00`,
		"\xe9\"t/\xe9 &1", `%E9%22t%2f%e9+%261`, `\xe9\x22t\/\xc3\xa9 \x261`, `Ã©"t/Ã© &1`, "%C3\xa9\"t/%u00E9%20&1",
		base64.RawStdEncoding.EncodeToString([]byte("\xe9\"t/\xe9 &1")),
	} {
		text, want := "<"+form+">", "<redacted>"
		if got := s.String(text); got != want {
			t.Errorf("String(%q) = %q", text, got)
		}
		if got := readAll(s.Reader(iotest.OneByteReader(strings.NewReader(text)))); got != want {
			t.Errorf("Reader(%q) = %q", text, got)
		}
	}
}

// What is left of base64 data must not depend on the secret in any bit.
func TestScrubsBase64AtEveryAlignment(t *testing.T) {
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for _, escape := range []func(string) string{strings.Clone, url.QueryEscape} {
			for _, around := range []string{"%s", "a:%s", "ana:%s", "an:%s", "a:%s;x", "ana:%s;xy"} {
				var left []string
				for _, password := range []string{"???>>>~~~ÿÿ!", "another one..."} {
					text := escape(encoding.EncodeToString(fmt.Appendf(nil, around, password)))
					left = append(left, newScrubber(NewValue(password)).String(text))
				}
				if left[0] != left[1] {
					t.Errorf("%q left %q", around, left)
				}
			}
		}
	}
}

func TestScrubbedJSONIsValid(t *testing.T) {
	for password, text := range map[string]string{
		`"quoted\`: `{"a":"\"quoted\\"}`, "nothing": `{"a":"\nothing"}`, "20241225": `{"pin":20241225}`,
	} {
		if got := newScrubber(NewValue(password)).String(text); got == text || !json.Valid([]byte(got)) {
			t.Errorf("%s became %s", text, got)
		}
	}
}

type chunks []string

func (c *chunks) Read(p []byte) (int, error) {
	if len(*c) == 0 {
		return 0, io.EOF
	}
	n := copy(p, (*c)[0])
	if (*c)[0] = (*c)[0][n:]; (*c)[0] == "" {
		*c = (*c)[1:]
	}
	return n, nil
}

func TestReaderHoldsBackOnlyAPossibleStart(t *testing.T) {
	r := newScrubber(NewValue("hunter2")).Reader(&chunks{"data: 1\n\n", "a hun", "gry\n", "b hun%7", "4er2", " c hunt"})
	buf := make([]byte, 64)
	for _, want := range []string{"data: 1\n\n", "a ", "hungry\n", "b ", "redacted", " c ", "hunt"} {
		if n, err := r.Read(buf); string(buf[:n]) != want || err != nil {
			t.Fatalf("read %q, %v; want %q", buf[:n], err, want)
		}
	}
}

func TestReaderDropsAPossibleStartWhenCut(t *testing.T) {
	source := io.MultiReader(strings.NewReader("a hunter"), iotest.ErrReader(io.ErrUnexpectedEOF))
	got, err := io.ReadAll(newScrubber(NewValue("hunter2")).Reader(source))
	if string(got) != "a " || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestJoinAndHeader(t *testing.T) {
	none := newScrubber(Value{})
	s := none.Join(newScrubber(NewValue("first one"))).Join(none).Join(newScrubber(NewValue("second")))
	h := http.Header{"Location": {"/?a=first+one&b=second"}}
	none.Header(h)
	s.Header(h)
	if got := h.Get("Location"); got != "/?a=redacted&b=redacted" {
		t.Errorf("got %q", got)
	}
	check(t, iotest.TestReader(s.Reader(strings.NewReader("first one, second")), []byte("redacted, redacted")))
}

// A slowPattern lists, for each character, the ways to write it.
type slowPattern [][]string

func slowSpellings(chars ...string) (all []string) {
	for _, char := range chars {
		for _, s := range spellings(char) {
			all = append(all, s)
			for _, escape := range outerEscapes {
				if s != char {
					all = append(all, escape(s))
				}
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// slowPatterns finds the base64 forms by trying every neighbouring byte.
func slowPatterns(value string) []slowPattern {
	var literal slowPattern
	for _, r := range value {
		literal = append(literal, slowSpellings(string(r)))
	}
	patterns := []slowPattern{literal}
	for offset := range 3 {
		var p slowPattern
		var exact []int
		for i := offset * 8 / 6; i*6 < (offset+len(value))*8; i++ {
			var chars []string
			for n := range 256 {
				data := slices.Concat(bytes.Repeat([]byte{byte(n)}, offset), []byte(value), []byte{byte(n)})
				chars = append(chars, base64.StdEncoding.EncodeToString(data)[i:i+1], base64.URLEncoding.EncodeToString(data)[i:i+1])
			}
			slices.Sort(chars)
			if chars = slices.Compact(chars); len(chars) <= 2 {
				exact = append(exact, len(p))
			}
			p = append(p, slowSpellings(chars...))
		}
		first, end := exact[0], exact[len(exact)-1]+1
		patterns = append(patterns, p, p[first:], p[:end], p[first:end])
	}
	return patterns
}

// longest returns the length of the longest match at the start of text, or -1.
func (p slowPattern) longest(text string) int {
	if len(p) == 0 {
		return 0
	}
	best := -1
	for _, s := range p[0] {
		if len(s) <= len(text) && s[0] == text[0] && strings.EqualFold(s, text[:len(s)]) {
			if n := p[1:].longest(text[len(s):]); n >= 0 {
				best = max(best, len(s)+n)
			}
		}
	}
	return best
}

func slowScrub(patterns []slowPattern, text string) string {
	var out []byte
	covered := 0
	for i := range len(text) {
		end := i
		for _, p := range patterns {
			end = max(end, i+p.longest(text[i:]))
		}
		switch {
		case i < covered:
		case end > i:
			out = append(out, redactedText...)
		default:
			out = append(out, text[i])
		}
		covered = max(covered, end)
	}
	return string(out)
}

func TestReaderAgreesWithSlowVersion(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	// Few characters, and those of which escapes are made, so that readings collide.
	alphabet := strings.Split(`aaa%25&\ +?`, "")
	hits := 0
	for range 40 {
		var characters []string
		for range 4 + random.IntN(3) {
			characters = append(characters, pick(alphabet))
		}
		value := strings.Join(characters, "")
		scrubber, patterns := newScrubber(NewValue(value)), slowPatterns(value)
		for range 10 {
			var built strings.Builder
			for range 5 {
				p := patterns[max(0, random.IntN(2*len(patterns))-len(patterns))]
				for _, ways := range p[:min(len(p), random.IntN(3*len(p)))] {
					built.WriteString(pick(ways))
				}
				built.WriteString(pick([]string{"", "", value, value[1:], pick(alphabet)}))
			}
			text := built.String()
			var pieces chunks
			for rest := text; rest != ""; {
				n := min(len(rest), 1+random.IntN(12))
				pieces, rest = append(pieces, rest[:n]), rest[n:]
			}
			want := slowScrub(patterns, text)
			if whole, streamed := scrubber.String(text), readAll(scrubber.Reader(&pieces)); whole != want || streamed != want {
				t.Fatalf("value %q in %q:\n   whole %q\nstreamed %q\n    want %q", value, text, whole, streamed, want)
			}
			hits += strings.Count(want, redactedText)
		}
	}
	if hits < 400 {
		t.Errorf("only %d matches were tried", hits)
	}
}

func FuzzScrubber(f *testing.F) {
	f.Add(awkward, "a%2", "&#", uint8(3))
	f.Add("\xff\xfe", "\xff", "", uint8(0))
	f.Fuzz(func(t *testing.T, value, before, after string, cut uint8) {
		if value == "" || len(value) > 64 {
			return
		}
		s, text := newScrubber(NewValue(value)), before+url.QueryEscape(value)+after
		at := int(cut) % len(text)
		whole, streamed := s.String(text), readAll(s.Reader(&chunks{text[:at], text[at:]}))
		if whole != streamed || !strings.Contains(whole, redactedText) && !strings.Contains(whole, redactedNumber) {
			t.Errorf("whole %q, streamed %q", whole, streamed)
		}
	})
}

func BenchmarkScrubber(b *testing.B) {
	for name, unit := range map[string]string{
		"page":    `<li class="row"><a href="/items?id=42&amp;q=a%20b">Paper clips, boxed</a> <span>12.50</span></li>` + "\n",
		"hostile": url.QueryEscape(awkward[:len(awkward)-4]),
	} {
		b.Run(name, func(b *testing.B) {
			s, body := newScrubber(NewValue(awkward)), strings.Repeat(unit, 1<<20/len(unit))
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				must(io.Copy(io.Discard, s.Reader(strings.NewReader(body))))
			}
		})
	}
}
