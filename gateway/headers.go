package gateway

import (
	"iter"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// hopByHop reports whether a header, by its canonical name, is about one
// connection and so goes no further.
func hopByHop(name string) bool {
	switch name {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
		"Proxy-Authenticate", "Proxy-Authorization", "Http2-Settings", "Host":
		return true
	}
	return false
}

// dropNamed removes the headers that Connection names. It runs before anything
// is judged: a sender could otherwise show the policy a header, or the sniffer
// an encoding, that the other side never gets.
func dropNamed(h http.Header) {
	for name := range listItems(h["Connection"]) {
		if name == "keep-alive" { // nearly always, and not worth an allocation
			continue
		}
		if name = http.CanonicalHeaderKey(name); !hopByHop(name) {
			delete(h, name)
		}
	}
}

// copyEndToEnd copies all but the hop-by-hop headers, from a header that has
// been through dropNamed. It shares their values.
func copyEndToEnd(dst, src http.Header) {
	for name, values := range src {
		if !hopByHop(name) {
			dst[name] = values
		}
	}
}

// stripReply removes what an origin may not say: Proxy-Status would forge a
// refusal, and Alt-Svc sends the client where the gateway is not.
func stripReply(h http.Header) {
	delete(h, "Proxy-Status")
	delete(h, "Alt-Svc")
}

// requestedUpgrade returns the protocol that r asks for, in lower case. An
// offer of h2c, which some clients make with every request, is just declined.
func requestedUpgrade(r *http.Request) string {
	if !httpguts.HeaderValuesContainsToken(r.Header["Connection"], "upgrade") {
		return ""
	}
	if protocol := strings.ToLower(r.Header.Get("Upgrade")); protocol != "h2c" {
		return protocol
	}
	return ""
}

// narrowEncodings keeps the origin from choosing a coding that we could not
// look into.
func narrowEncodings(h http.Header) {
	var kept []string
	narrowed := false
	for offer := range listItems(h["Accept-Encoding"]) {
		coding, _, _ := strings.Cut(offer, ";")
		switch strings.ToLower(strings.TrimSpace(coding)) {
		case "gzip", "deflate", "br", "zstd", "identity":
			kept = append(kept, offer)
		default:
			narrowed = true
		}
	}
	if !narrowed {
		return
	}
	if len(kept) == 0 {
		kept = []string{"identity"}
	}
	h.Set("Accept-Encoding", strings.Join(kept, ", "))
}

// contentEncoding returns all the codings of a body, or "" if it has none.
func contentEncoding(h http.Header) string {
	if codings := strings.Join(h["Content-Encoding"], ","); !strings.EqualFold(codings, "identity") {
		return codings
	}
	return ""
}

func listItems(values []string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, value := range values {
			for item := range strings.SplitSeq(value, ",") {
				if item = strings.TrimSpace(item); item != "" && !yield(item) {
					return
				}
			}
		}
	}
}

// cutListItem cuts list at its first comma outside quotes.
func cutListItem(list string) (item, rest string) {
	quoted := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return list[:i], list[i+1:]
		}
	}
	return list, ""
}

func headerSize(h http.Header) (size int) {
	for name, values := range h {
		for _, value := range values {
			size += len(name) + len(value) + len(": \r\n")
		}
	}
	return size
}
