package vault

import (
	"bytes"
	"encoding/json"
	"iter"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// A bodyField is a field of a request body, and where its encoded value lies.
type bodyField struct {
	name, value string
	span
}

// A fieldFinder yields the fields of body whose whole value is wanted.
//
// The attack on each is a body that we and the origin read differently, so that
// our password field is part of the origin's comment. They therefore find
// nothing in a body that is not as plain as a browser would make it.
type fieldFinder func(body []byte, wanted func(value string) bool) iter.Seq[bodyField]

func formFields(body []byte, wanted func(string) bool) iter.Seq[bodyField] {
	return func(yield func(bodyField) bool) {
		if bytes.ContainsAny(body, "\"<\r\n") { // also readable as JSON, XML or multipart
			return
		}
		end := -1
		for pair := range strings.SplitSeq(string(body), "&") {
			end += len("&") + len(pair)
			rawName, rawValue, _ := strings.Cut(pair, "=")
			value, err := url.QueryUnescape(rawValue)
			if err != nil || !wanted(value) {
				continue
			}
			name, err := url.QueryUnescape(rawName)
			if err == nil && !yield(bodyField{name, value, span{end - len(rawValue), end}}) {
				return
			}
		}
	}
}

// plainPart is the whole header of a part that is neither a file nor encoded.
var plainPart = regexp.MustCompile(`(?i)^\r\ncontent-disposition: *form-data; *name="([^"\\\r\n]*)"$`)

func multipartFields(boundary string) fieldFinder {
	delimiter := "\r\n--" + boundary
	return func(body []byte, wanted func(string) bool) iter.Seq[bodyField] {
		return func(yield func(bodyField) bool) {
			rest, ok := strings.CutPrefix(string(body), delimiter[len("\r\n"):])
			for ok && strings.HasPrefix(rest, "\r\n") {
				var part string
				part, rest, ok = strings.Cut(rest, delimiter)
				if !strings.HasPrefix(rest, "\r\n") && !strings.HasPrefix(rest, "--") {
					return
				}
				header, value, _ := strings.Cut(part, "\r\n\r\n")
				if !wanted(value) {
					continue
				}
				end := len(body) - len(rest) - len(delimiter)
				if m := plainPart.FindStringSubmatch(header); m != nil && !yield(bodyField{m[1], value, span{end - len(value), end}}) {
					return
				}
			}
		}
	}
}

// A jsonLevel is an open object or array.
type jsonLevel struct {
	object bool
	key    string
	tokens int // keys and values begun
}

// jsonFields names each string by its path from the root, as in "user.password"
// or "params.1". The key alone would also admit {"comment":{"password":…}}.
func jsonFields(body []byte, wanted func(string) bool) iter.Seq[bodyField] {
	return func(yield func(bodyField) bool) {
		if !json.Valid(body) {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		var open []jsonLevel
		for {
			before := int(decoder.InputOffset())
			token, err := decoder.Token()
			if err != nil {
				return
			}
			if token == json.Delim('}') || token == json.Delim(']') {
				open = open[:len(open)-1]
				continue
			}
			if len(open) > 0 {
				level := &open[len(open)-1]
				if level.tokens++; level.object && level.tokens%2 == 1 {
					level.key, _ = token.(string)
					continue
				}
			}
			switch token := token.(type) {
			case json.Delim:
				open = append(open, jsonLevel{object: token == '{'})
			case string:
				at := span{before + bytes.IndexByte(body[before:], '"'), int(decoder.InputOffset())}
				if wanted(token) && !yield(bodyField{jsonPath(open), token, at}) {
					return
				}
			}
		}
	}
}

func jsonPath(open []jsonLevel) string {
	path := make([]string, len(open))
	for i, level := range open {
		path[i] = level.key
		if !level.object {
			path[i] = strconv.Itoa(level.tokens - 1)
		}
	}
	return strings.Join(path, ".")
}
