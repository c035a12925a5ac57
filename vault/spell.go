package vault

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// maxEntityDigits bounds the zeros that pad a numeric entity, as in &#039;.
// It keeps every spelling finite, and so also what a stream holds back.
const maxEntityDigits = 7

// A trie holds every way to write one character. Past the first byte it
// ignores ASCII case, which is how %2f and %2F come to share a path.
type trie struct {
	bytes    []byte
	children []*trie
	root     bool
	complete bool // a spelling ends here
}

func (t *trie) fold(b byte) byte {
	if !t.root && 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

func (t *trie) child(b byte) *trie {
	if i := bytes.IndexByte(t.bytes, t.fold(b)); i >= 0 {
		return t.children[i]
	}
	return nil
}

func (t *trie) insert(s string) {
	for _, b := range []byte(s) {
		next := t.child(b)
		if next == nil {
			next = new(trie)
			t.bytes, t.children = append(t.bytes, t.fold(b)), append(t.children, next)
		}
		t = next
	}
	t.complete = true
}

// tries is shared by all patterns, so that a long secret costs a pointer for
// each character. It grows with the alphabet of the secrets, not their number.
var tries sync.Map

// anyOf returns the trie for every spelling of each of chars.
func anyOf(chars ...string) *trie {
	key := strings.Join(chars, "\x00")
	if t, ok := tries.Load(key); ok {
		return t.(*trie)
	}
	t := &trie{root: true}
	for _, char := range chars {
		for _, s := range spellings(char) {
			t.insert(s)
			if s != char {
				for _, escape := range outerEscapes {
					t.insert(escape(s))
				}
			}
		}
	}
	tries.Store(key, t)
	return t
}

// outerEscapes are the second layers that are seen through: a URL in a URL,
// JSON in an attribute, HTML in JSON, JSON in JSON.
var outerEscapes = []func(string) string{
	url.QueryEscape,
	strings.NewReplacer("&", "&amp;", `"`, "&quot;", "'", "&#39;").Replace,
	strings.NewReplacer("&", "&amp;", `"`, "&#34;", "'", "&#x27;").Replace,
	strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace,
	strings.NewReplacer(`\`, `\\`, `"`, `\"`, "/", `\/`, "&", `\u0026`).Replace,
}

// spellings returns char as it is and under each single layer of escaping. A
// char that is not one rune (a stray byte, or the SS of an upper-case ß) has
// only the spellings of its bytes.
func spellings(char string) []string {
	out := byteSpellings(char)
	r, size := utf8.DecodeRuneInString(char)
	if size != len(char) || !utf8.ValidString(char) {
		return out
	}
	if r >= utf8.RuneSelf {
		for _, legacy := range []*charmap.Charmap{charmap.ISO8859_1, charmap.Windows1252} {
			if b, ok := legacy.EncodeRune(r); ok {
				out = append(out, byteSpellings(string([]byte{b}))...)
			}
			// UTF-8 that the origin took for Latin-1.
			if misread, err := legacy.NewDecoder().String(char); err == nil {
				out = append(out, misread, unitEscapes(`\u%04x`, misread))
			}
		}
	}
	for width := 1; width <= maxEntityDigits; width++ {
		out = append(out, fmt.Sprintf("&#%0*d;", width, r), fmt.Sprintf("&#x%0*x;", width, r))
	}
	for _, name := range entityNames()[r] {
		out = append(out, "&"+name+";")
	}
	out = append(out, unitEscapes(`\u%04x`, char), unitEscapes("%%u%04x", char), fmt.Sprintf(`\u{%x}`, r))
	if strings.ContainsRune("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~", r) {
		out = append(out, `\`+char) // JSON, JavaScript and Markdown
	}
	if i := strings.IndexRune("\b\f\n\r\t", r); i >= 0 {
		out = append(out, `\`+"bfnrt"[i:i+1])
	}
	if r == ' ' {
		out = append(out, "+")
	}
	return out
}

// byteSpellings returns s in \xNN, and with each subset of its bytes in %NN.
func byteSpellings(s string) []string {
	out := []string{""}
	var hex []byte
	for _, b := range []byte(s) {
		var longer []string
		for _, prefix := range out {
			longer = append(longer, prefix+string([]byte{b}), fmt.Sprintf("%s%%%02x", prefix, b))
		}
		out, hex = longer, fmt.Appendf(hex, `\x%02x`, b)
	}
	return append(out, string(hex))
}

// unitEscapes formats each UTF-16 unit of s.
func unitEscapes(format, s string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		out = fmt.Appendf(out, format, unit)
	}
	return string(out)
}

// entityNames has the entities of HTML 4, and those that HTML 5 adds for ASCII.
var entityNames = sync.OnceValue(func() map[rune][]string {
	names := map[rune][]string{
		'\t': {"Tab"}, '\n': {"NewLine"}, '!': {"excl"}, '#': {"num"}, '$': {"dollar"}, '%': {"percnt"},
		'\'': {"apos"}, '(': {"lpar"}, ')': {"rpar"}, '*': {"ast", "midast"}, '+': {"plus"}, ',': {"comma"},
		'.': {"period"}, '/': {"sol"}, ':': {"colon"}, ';': {"semi"}, '=': {"equals"}, '?': {"quest"},
		'@': {"commat"}, '[': {"lsqb", "lbrack"}, '\\': {"bsol"}, ']': {"rsqb", "rbrack"}, '^': {"Hat"},
		'_': {"lowbar", "UnderBar"}, '`': {"grave", "DiacriticalGrave"}, '{': {"lcub", "lbrace"},
		'|': {"vert", "verbar", "VerticalLine"}, '}': {"rcub", "rbrace"},
	}
	for name, text := range xml.HTMLEntity {
		r, _ := utf8.DecodeRuneInString(text)
		names[r] = append(names[r], name)
	}
	return names
})
