package vault

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/language"
)

// A step is one character of a pattern. Patterns are runs of steps, and are
// combined by concatenation.
type step struct {
	spellings *trie
	begins    bool // a match may begin here
	ends      bool // a match may end here
	repeats   bool // the character may come again
	continues bool // the next step belongs to the same pattern
}

func chain(steps []step) []step {
	for i := range steps {
		last := i == len(steps)-1
		steps[i].begins = steps[i].begins || i == 0
		steps[i].ends = steps[i].ends || last
		steps[i].continues = !last
	}
	return steps
}

func literalSteps(value string) []step {
	var steps []step
	for char := range strings.SplitSeq(value, "") {
		steps = append(steps, step{spellings: anyOf(char)})
	}
	return steps
}

// encodedPatterns match value as programs write it.
func encodedPatterns(value string) []step {
	steps := chain(literalSteps(value))
	forms := []string{value}
	if latin1, err := charmap.ISO8859_1.NewEncoder().String(value); err == nil && latin1 != value {
		forms = append(forms, latin1) // what btoa encodes
	}
	for _, form := range forms {
		for offset := range 3 {
			steps = append(steps, base64Pattern(form, offset)...)
		}
	}
	return steps
}

// minBase64Chars keeps chance matches in other base64 data rare.
const minBase64Chars = 4

// base64Pattern matches value inside longer base64 data, where it starts offset
// bytes into a group of three. A character at either edge may mix bits of the
// value with a neighbour's. It is taken if it fits, so that no bit is left.
func base64Pattern(value string, offset int) []step {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	encode := func(s string) string {
		return base64.RawStdEncoding.EncodeToString(append(make([]byte, offset), s...))
	}
	text, known := encode(value), encode(strings.Repeat("\xff", len(value)))
	if strings.Count(known, "/") < minBase64Chars {
		return nil
	}
	var steps []step
	for i := range len(text) {
		bits, mask := strings.IndexByte(alphabet, text[i]), strings.IndexByte(alphabet, known[i])
		if mask == 0 {
			continue
		}
		var chars []string
		for n := range len(alphabet) {
			if n&mask == bits {
				chars = append(chars, alphabet[n:n+1])
				if n >= 62 {
					chars = append(chars, "-_"[n-62:n-61])
				}
			}
		}
		steps = append(steps, step{
			spellings: anyOf(chars...),
			begins:    i == strings.IndexByte(known, '/'),
			ends:      i == strings.LastIndexByte(known, '/'),
		})
	}
	return chain(steps)
}

// shownPattern matches value as a page's text may show it: in any case, and
// with any white space for its own.
func shownPattern(value string) []step {
	var steps []step
	upper := cases.Upper(language.Und)
	for i, word := range strings.Fields(value) {
		if i > 0 {
			steps = append(steps, step{spellings: anyOf(" ", "\t", "\n", "\r", "\u00a0"), repeats: true})
		}
		for char := range strings.SplitSeq(word, "") {
			r := []rune(char)[0]
			chars := []string{char, upper.String(char), string(unicode.TurkishCase.ToUpper(r)), string(unicode.TurkishCase.ToLower(r))}
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				chars = append(chars, string(other))
			}
			slices.Sort(chars)
			steps = append(steps, step{spellings: anyOf(slices.Compact(chars)...)})
		}
	}
	return chain(steps)
}
