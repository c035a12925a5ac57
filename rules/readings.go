package rules

import (
	"bytes"
	"slices"
	"strings"
)

// maxReadings bounds the work that one URL can cause. Real paths have one
// reading, or a few.
const maxReadings = 16

// quirks are the things an origin may do to a path before it routes it, in
// the order in which origins do them.
var quirks = []func(string) string{
	dropParameters,
	func(p string) string { return strings.ReplaceAll(p, "%2F", "/") },
	func(p string) string { return strings.ReplaceAll(p, "%5C", "/") },
	func(p string) string { return dropParameters(strings.ReplaceAll(p, "%3B", ";")) },
	mergeSlashes,
	resolveDots,
}

// ambiguous reports whether a canonical path may have more than one reading.
func ambiguous(path string) bool {
	return strings.IndexByte(path, '%') >= 0 || strings.IndexByte(path, ';') >= 0 || strings.Contains(path, "//")
}

// readings returns what origins may take a canonical path to mean, starting
// with the folded path itself. It stops early once it has more than maxReadings.
//
// To one origin /pub/..%2Fadmin is a file in /pub, and to another it is
// /admin. We cannot know which, so every combination of quirks is judged.
// An origin that decodes twice, or ignores case, is not covered.
func readings(path string) []string {
	all := []string{fold(path)}
	for _, quirk := range quirks {
		for _, p := range all { // those found before this quirk
			if p = quirk(p); !slices.Contains(all, p) {
				if all = append(all, p); len(all) > maxReadings {
					return all
				}
			}
		}
	}
	return all
}

// fold gives one spelling to the escapes that mean the same to an origin once
// it has decoded them: %40 becomes @, and %c3 becomes %C3. It leaves escaped
// the characters that give a path its structure.
func fold(path string) string {
	if strings.IndexByte(path, '%') < 0 {
		return path
	}
	b := make([]byte, 0, len(path))
	for i := 0; i < len(path); i++ {
		c, escaped := escapeAt(path, i)
		switch {
		case !escaped:
			b = append(b, path[i])
			continue
		case pathBytes[c] && c != '/' && c != ';' && c != '*':
			b = append(b, c)
		default:
			b = appendEscape(b, c)
		}
		i += 2
	}
	return string(b)
}

// dropParameters cuts each segment at its first semicolon.
func dropParameters(path string) string {
	if strings.IndexByte(path, ';') < 0 {
		return path
	}
	b := make([]byte, 0, len(path))
	dropping := false
	for i := range len(path) {
		c := path[i]
		if dropping = c == ';' || dropping && c != '/'; !dropping {
			b = append(b, c)
		}
	}
	return string(b)
}

func mergeSlashes(path string) string {
	if !strings.Contains(path, "//") {
		return path
	}
	b := make([]byte, 0, len(path))
	for i := range len(path) {
		if path[i] != '/' || i == 0 || path[i-1] != '/' {
			b = append(b, path[i])
		}
	}
	return string(b)
}

func hasDotSegment(path string) bool {
	return strings.Contains(path, "/.") && (strings.Contains(path, "/./") || strings.Contains(path, "/../") ||
		strings.HasSuffix(path, "/.") || strings.HasSuffix(path, "/.."))
}

// resolveDots removes . and .. as RFC 3986 does. Unlike path.Clean, it keeps
// empty segments and a trailing slash.
func resolveDots(path string) string {
	if !hasDotSegment(path) {
		return path
	}
	b := make([]byte, 0, len(path))
	for rest, more := path[1:], true; more; {
		var segment string
		segment, rest, more = strings.Cut(rest, "/")
		if segment != "." && segment != ".." {
			b = append(append(b, '/'), segment...)
			continue
		}
		if segment == ".." {
			b = b[:max(0, bytes.LastIndexByte(b, '/'))]
		}
		if !more {
			b = append(b, '/')
		}
	}
	return string(b)
}
