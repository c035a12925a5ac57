package rules

import (
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	whatwg "github.com/nlnwa/whatwg-url/url"

	"postern/internal/fault"
)

// maxHostBytes is the length of the longest name that DNS can carry.
const maxHostBytes = 253

// canonicalize defines the canonical form of a URL.
func canonicalize(raw string) (URL, error) {
	raw = strings.TrimFunc(raw, func(r rune) bool { return r <= ' ' })
	raw, _, _ = strings.Cut(raw, "#")
	// The query is kept from the parser, which would re-encode it.
	raw, query, hasQuery := strings.Cut(raw, "?")
	if hasQuery {
		raw += "?" // or spaces before it would be trimmed as trailing ones
	}
	parsed, err := whatwg.Parse(escapeInvalidUTF8(raw))
	if err != nil {
		return URL{}, fault.New(fault.InvalidRequest, "the URL cannot be read: it needs a scheme, a valid host and a valid port").
			WithHint("write it as https://host/path")
	}
	u := URL{scheme: parsed.Scheme(), port: defaultPort(parsed.Scheme())}
	if u.port == 0 {
		return URL{}, fault.New(fault.InvalidRequest, "the URL's scheme is %.32q, and only http, https, ws and wss can be reached", u.scheme).
			WithHint("write it as https://host/path")
	}

	authority := strings.TrimSuffix(parsed.Hostname(), ".")
	u.host = strings.Trim(authority, "[]")
	_, err = netip.ParseAddr(u.host)
	if u.literal = err == nil; !u.literal && !validName(u.host) {
		return URL{}, fault.New(fault.InvalidRequest,
			"the URL's host is not an IP address or a name of up to %d letters, digits, hyphens, underscores and dots", maxHostBytes)
	}
	if port := parsed.Port(); port != "" {
		var ok bool
		if u.port, ok = parsePort(port); !ok {
			return URL{}, fault.New(fault.InvalidRequest, "the URL's port is not between 1 and 65535")
		}
		authority += ":" + port
	}

	u.text = u.scheme + "://" + authority
	u.pathAt = int32(len(u.text))
	u.text += resolveDots(canonicalPath(parsed.Pathname()))
	u.queryAt = int32(len(u.text))
	if hasQuery {
		u.text += "?" + canonicalQuery(query)
	}
	if len(u.text) > MaxURLBytes {
		return URL{}, errLongURL
	}
	return u, nil
}

// parseCanonical is the fast path of ParseURL. It accepts only URLs that
// canonicalize would leave as they are, and allocates nothing.
func parseCanonical(raw string) (u URL, ok bool) {
	scheme, rest, _ := strings.Cut(raw, "://")
	slash := strings.IndexByte(rest, '/')
	u = URL{text: raw, scheme: scheme, port: defaultPort(scheme)}
	if u.port == 0 || slash < 0 {
		return URL{}, false
	}
	host, port, hasPort := strings.Cut(rest[:slash], ":")
	if hasPort {
		if u.port, ok = parsePort(port); !ok || u.port == defaultPort(scheme) {
			return URL{}, false
		}
	}
	if !validName(host) || strings.Contains(host, "xn--") {
		return URL{}, false
	}
	u.host = host
	// A last label that starts with a digit may be one of IPv4's many spellings.
	if c := host[strings.LastIndexByte(host, '.')+1]; c < 'a' {
		if _, err := netip.ParseAddr(host); err != nil {
			return URL{}, false
		}
		u.literal = true
	}
	path, query, _ := strings.Cut(rest[slash:], "?")
	if !isCanonicalPath(path) || !isCanonicalQuery(query) {
		return URL{}, false
	}
	u.pathAt = int32(len(raw) - len(rest) + slash)
	u.queryAt = u.pathAt + int32(len(path))
	return u, true
}

func validName(host string) bool {
	last := byte('.')
	for i := range len(host) {
		c := host[i]
		if !nameBytes[c] || c == '.' && last == '.' {
			return false
		}
		last = c
	}
	return last != '.' && len(host) <= maxHostBytes
}

// parsePort reads a port from 1 to 65535 that has no leading zero.
func parsePort(s string) (uint16, bool) {
	n, err := strconv.ParseUint(s, 10, 16)
	return uint16(n), err == nil && s[0] != '0'
}

// canonicalPath decodes the escapes that no origin tells from the character
// itself, and escapes what net/url would not send unchanged. Other escapes
// keep their bytes.
func canonicalPath(path string) string {
	b := make([]byte, 0, len(path))
	for i := 0; i < len(path); i++ {
		if c, ok := escapeAt(path, i); ok {
			if unreservedBytes[c] {
				b = append(b, c)
			} else {
				b = append(b, path[i:i+3]...)
			}
			i += 2
		} else if pathBytes[path[i]] {
			b = append(b, path[i])
		} else {
			// This takes in a stray %, which decoding could turn into an escape.
			b = appendEscape(b, path[i])
		}
	}
	return string(b)
}

func isCanonicalPath(path string) bool {
	for i := range len(path) {
		if pathBytes[path[i]] {
			continue
		}
		if c, ok := escapeAt(path, i); !ok || unreservedBytes[c] {
			return false
		}
	}
	return !hasDotSegment(path)
}

func canonicalQuery(query string) string {
	b := make([]byte, 0, len(query))
	for i := range len(query) {
		if c := query[i]; queryByte(c) {
			b = append(b, c)
		} else {
			b = appendEscape(b, c)
		}
	}
	return string(b)
}

func isCanonicalQuery(query string) bool {
	for i := range len(query) {
		if !queryByte(query[i]) {
			return false
		}
	}
	return true
}

// escapeInvalidUTF8 saves the bytes that the parser would replace with U+FFFD.
func escapeInvalidUTF8(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var b []byte
	for len(s) > 0 {
		r, n := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && n == 1 {
			b = appendEscape(b, s[0])
		} else {
			b = append(b, s[:n]...)
		}
		s = s[n:]
	}
	return string(b)
}
