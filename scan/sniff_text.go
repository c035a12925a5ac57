package scan

import (
	"bytes"
	"net/http"
	"strings"
)

// notText marks the bytes that text never holds, as the WHATWG MIME Sniffing
// standard lists them.
var notText = func() (table [256]bool) {
	for b := range byte(' ') {
		table[b] = !strings.ContainsRune("\t\n\f\r\x1b", rune(b))
	}
	return table
}()

func isText(head []byte) bool {
	for _, b := range head {
		if notText[b] {
			return false
		}
	}
	return true
}

// sniffText names only the text formats that announce themselves. A guess
// (CSV, for any lines with commas) would contradict a true declared type.
func sniffText(head []byte) Type {
	text := skipSpace(head)
	switch {
	case hasPrefix(text, "<"):
		return sniffMarkup(text)
	case hasPrefix(text, `{\rt`): // all of "{\rtf" that Word asks for
		return Type{"text/rtf", Office}
	case isJSON(text):
		if line, rest, _ := bytes.Cut(text, []byte("\n")); hasPrefix(rest, "{") && bytes.HasSuffix(bytes.TrimSpace(line), []byte("}")) {
			return Type{MIME: "application/x-ndjson"}
		}
		return Type{MIME: "application/json"}
	case isPDF(head):
		return Type{pdfType, PDF}
	case hasPrefix(head, "#!"), hasPrefix(head, "%!PS"), hasPrefix(head, "%FDF-"), hasPrefix(head, "!<arch>\n"):
		return detect(head)
	default:
		return Type{MIME: plainText}
	}
}

// sniffMarkup goes by what follows the prolog and comments.
func sniffMarkup(text []byte) Type {
	root := skipPast(text, "<?xml", "?>")
	for hasPrefix(root, "<!--") {
		root = skipPast(root, "<!--", "-->")
	}
	switch {
	case hasPrefix(root, "<svg"), hasPrefix(root, "<!DOCTYPE svg"):
		return Type{MIME: "image/svg+xml"}
	case hasPrefix(text, "<?"):
		return detect(text)
	case strings.HasPrefix(http.DetectContentType(root), "text/html"):
		return Type{MIME: "text/html"}
	default:
		return Type{MIME: plainText}
	}
}

// isJSON reports whether text opens as a JSON object or a list of them does.
func isJSON(text []byte) bool {
	if hasPrefix(text, "[") {
		text = skipSpace(text[1:])
	}
	return hasPrefix(text, "{") && hasPrefix(skipSpace(text[1:]), `"`)
}

// skipPast drops what lies from open to end, if text begins with open.
func skipPast(text []byte, open, end string) []byte {
	if !hasPrefix(text, open) {
		return text
	}
	_, rest, _ := bytes.Cut(text, []byte(end))
	return skipSpace(rest)
}

func skipSpace(text []byte) []byte {
	return bytes.TrimLeft(bytes.TrimPrefix(text, []byte("\uFEFF")), " \t\r\n\f")
}

func hasPrefix(b []byte, prefix string) bool { return bytes.HasPrefix(b, []byte(prefix)) }
