package rules

import (
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"postern/internal/fault"
)

// MaxURLBytes is the length of the longest URL, as given and as made canonical.
const MaxURLBytes = 32 << 10

// A URL is a canonical http, https, ws or wss URL: the one value that is
// judged, dialled, cached and logged. It has no user, password or fragment.
// URLs can be compared with ==. The zero URL matches no pattern.
type URL struct {
	text, scheme, host string
	pathAt, queryAt    int32 // where in text the path starts and ends
	port               uint16
	literal            bool // the host is an IP address
	ambiguous          bool // the path may have more than one reading
}

// ParseURL makes raw canonical. It reads raw as a browser does (the WHATWG
// URL standard), drops the user, password, fragment and the host's trailing
// dot, and decodes needless escapes in the path. The query stays byte for
// byte, but for spaces and control characters, which HTTP cannot carry.
//
// An error has the code invalid_request, and does not repeat raw, which may
// hold a password.
func ParseURL(raw string) (URL, error) {
	if len(raw) > MaxURLBytes {
		return URL{}, errLongURL
	}
	u, ok := parseCanonical(raw)
	if !ok {
		var err error
		if u, err = canonicalize(raw); err != nil {
			return URL{}, err
		}
	}
	if u.ambiguous = ambiguous(u.Path()); u.ambiguous && len(readings(u.Path())) > maxReadings {
		return URL{}, fault.New(fault.InvalidRequest, "the URL's path can be read in more than %d ways", maxReadings).
			WithHint("do not mix %%2F, %%5C, //, ; and .. in one path")
	}
	return u, nil
}

var errLongURL = fault.New(fault.InvalidRequest, "the URL is longer than the limit of %d bytes", MaxURLBytes)

func (u URL) String() string { return u.text }

// Scheme returns "http", "https", "ws" or "wss".
func (u URL) Scheme() string { return u.scheme }

// Secure reports whether the scheme is https or wss.
func (u URL) Secure() bool { return u.scheme == "https" || u.scheme == "wss" }

// Host returns the lower-case ASCII name or the IP address, without brackets.
func (u URL) Host() string { return u.host }

// Port returns the port, which is the scheme's own if the URL names none.
func (u URL) Port() int { return int(u.port) }

// Addr returns the host as an address, if it is a literal one.
func (u URL) Addr() (netip.Addr, bool) {
	if !u.literal {
		return netip.Addr{}, false
	}
	addr, err := netip.ParseAddr(u.host)
	return addr, err == nil
}

// Authority returns the value for a Host header: the host, and the port
// unless it is the scheme's own.
func (u URL) Authority() string {
	if u.text == "" {
		return ""
	}
	return u.text[len(u.scheme)+len("://") : u.pathAt]
}

// HostPort returns the host and port in the form that net.Dial takes.
func (u URL) HostPort() string { return net.JoinHostPort(u.host, strconv.Itoa(u.Port())) }

// Origin returns scheme://authority. A WebSocket URL has the origin of the
// HTTP URL that its handshake goes to.
func (u URL) Origin() string {
	if strings.HasPrefix(u.scheme, "ws") {
		return u.httpScheme() + "://" + u.Authority()
	}
	return u.text[:u.pathAt]
}

// Path returns the path as it is sent, escapes and all. It starts with a slash.
func (u URL) Path() string { return u.text[u.pathAt:u.queryAt] }

// Query returns the query as it is sent, without the question mark.
func (u URL) Query() string { return strings.TrimPrefix(u.text[u.queryAt:], "?") }

// RequestURI returns the path and query as they are sent.
func (u URL) RequestURI() string { return u.text[u.pathAt:] }

// HTTP returns the URL for an outgoing net/http request, which will send
// exactly the bytes of RequestURI. Its scheme is http or https.
func (u URL) HTTP() *url.URL {
	path, _ := url.PathUnescape(u.Path()) // a canonical path has no bad escape
	return &url.URL{
		Scheme:     u.httpScheme(),
		Host:       u.Authority(),
		Path:       path,
		RawPath:    u.Path(),
		RawQuery:   u.Query(),
		ForceQuery: u.text[u.queryAt:] == "?",
	}
}

// MarshalText implements encoding.TextMarshaler.
func (u URL) MarshalText() ([]byte, error) { return []byte(u.text), nil }

// UnmarshalText implements encoding.TextUnmarshaler. No text is the zero URL.
func (u *URL) UnmarshalText(text []byte) (err error) {
	if len(text) == 0 {
		*u = URL{}
		return nil
	}
	*u, err = ParseURL(string(text))
	return err
}

func (u URL) httpScheme() string {
	if u.Secure() {
		return "https"
	}
	return "http"
}

// withPath returns u as an origin that reads its path as path would see it.
func (u URL) withPath(path string) URL {
	u.text = u.text[:u.pathAt] + path + u.text[u.queryAt:]
	u.queryAt = u.pathAt + int32(len(path))
	return u
}

// defaultPort returns the port of a scheme, or 0 if Postern does not carry it.
func defaultPort(scheme string) uint16 {
	switch scheme {
	case "http", "ws":
		return 80
	case "https", "wss":
		return 443
	default:
		return 0
	}
}
