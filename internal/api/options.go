package api

import (
	"bytes"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"postern/internal/session"
)

var optionsSchema = schemaOf[session.Options]()

// optionsOf reads a session's options from a query, for MCP and CDP clients,
// which have only a URL to put them in. The keys are those of the JSON form,
// with a dot for what is nested: viewport.width=800.
func optionsOf(query url.Values) (opts session.Options, err error) {
	for key := range query {
		if key == "token" {
			continue
		}
		text, ok := asJSON(optionsSchema, strings.Split(key, "."), query.Get(key))
		if !ok {
			return opts, invalid("%.80q=%.80q is not an option of a session", key, query.Get(key)).WithHint("the options are those of POST /v1/sessions")
		}
		dec := json.NewDecoder(bytes.NewReader(text))
		dec.DisallowUnknownFields()
		if err := dec.Decode(&opts); err != nil {
			return opts, invalid("option %.80q cannot be %.80q", key, query.Get(key))
		}
	}
	return opts, nil
}

// asJSON returns the JSON document that has only value, at path.
func asJSON(schema *jsonschema.Schema, path []string, value string) (_ json.RawMessage, ok bool) {
	var doc any
	switch {
	case schema == nil:
		return nil, false
	case len(path) > 0:
		inner, ok := asJSON(schema.Properties[path[0]], path[1:], value)
		if !ok {
			return nil, false
		}
		doc = map[string]json.RawMessage{path[0]: inner}
	case schema.Type == "string":
		doc = value
	default:
		doc = json.RawMessage(value)
	}
	text, err := json.Marshal(doc)
	return text, err == nil
}
