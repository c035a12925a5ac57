package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// unprintable reports whether a terminal might obey r, or hide it.
func unprintable(r rune) bool { return !unicode.IsGraphic(r) || r == utf8.RuneError }

// printable spells out control and format characters, so that a page's text
// cannot move the cursor, start a line or turn the text after it round.
func printable(s string) string {
	if !strings.ContainsFunc(s, unprintable) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unprintable(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// printJSON writes v as one line that is safe to show in a terminal.
func printJSON(w io.Writer, v any) error {
	var text bytes.Buffer
	enc := json.NewEncoder(&text)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return err
	}
	return printJSONLine(w, bytes.TrimSuffix(text.Bytes(), []byte("\n")))
}

// printJSONLine writes compact JSON, in which only a string can hold what is
// unprintable, with that escaped.
func printJSONLine(w io.Writer, text []byte) error {
	if !isPlainASCII(text) {
		var escaped []byte
		for _, r := range string(text) {
			if !unprintable(r) {
				escaped = utf8.AppendRune(escaped, r)
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
		}
		text = escaped
	}
	_, err := fmt.Fprintf(w, "%s\n", text)
	return err
}

func isPlainASCII(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c > '~' {
			return false
		}
	}
	return true
}

// plural returns "1 scope" or "3 scopes".
func plural[N int | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
