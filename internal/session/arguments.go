package session

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
)

const (
	defaultTimeout = 10 * time.Second
	loadTimeout    = 30 * time.Second // for an action that may load a page
	maxTimeout     = time.Hour        // a session's max_duration is the tighter bound
)

// Strings with a fixed set of values. [SchemaOf] lists those.
type (
	button      string
	modifier    string
	fieldKind   string
	imageType   string
	imageScale  string
	tabVerb     string
	property    string
	logLevel    string
	direction   string
	secretField string
)

func enum(values ...any) *jsonschema.Schema { return &jsonschema.Schema{Type: "string", Enum: values} }

var typeSchemas = map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[button]():      enum("left", "right", "middle"),
	reflect.TypeFor[modifier]():    enum("Alt", "Control", "ControlOrMeta", "Meta", "Shift"),
	reflect.TypeFor[fieldKind]():   enum("textbox", "checkbox", "radio", "combobox", "slider"),
	reflect.TypeFor[imageType]():   enum("png", "jpeg"),
	reflect.TypeFor[imageScale]():  enum("css", "device"),
	reflect.TypeFor[tabVerb]():     enum("list", "new", "select", "close"),
	reflect.TypeFor[property]():    enum("text", "html", "value", "attribute"),
	reflect.TypeFor[logLevel]():    enum("error", "warning", "info", "debug"),
	reflect.TypeFor[direction]():   enum("up", "down", "left", "right"),
	reflect.TypeFor[secretField](): enum("username", "password", "totp"),
	reflect.TypeFor[Mode]():        enum("visual", "text"),
	reflect.TypeFor[Format]():      enum("markdown", "text", "html", "snapshot"),

	reflect.TypeFor[json.RawMessage](): {},
	reflect.TypeFor[[]byte]():          {Type: "string", ContentEncoding: "base64"},
}

// SchemaOf returns the JSON Schema of one of the API's types.
func SchemaOf(t reflect.Type) *jsonschema.Schema {
	schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: typeSchemas})
	if err != nil {
		panic(err) // a mistake in a declaration, which any test finds
	}
	return schema
}

// common holds the arguments that every action takes.
type common struct {
	TimeoutMS  int    `json:"timeout_ms,omitempty" jsonschema:"The time limit."`
	ApprovalID string `json:"approval_id,omitempty" jsonschema:"From confirmation_required, once a person has approved."`
}

// argumentSchema returns the schema that clients are shown, and the one that
// checks their arguments once the aliases are undone.
func argumentSchema[A any]() (*jsonschema.Schema, *jsonschema.Resolved) {
	schema, shared := SchemaOf(reflect.TypeFor[A]()), SchemaOf(reflect.TypeFor[common]())
	maps.Copy(shared.Properties, schema.Properties)
	schema.Properties, schema.PropertyOrder = shared.Properties, append(schema.PropertyOrder, shared.PropertyOrder...)
	schema.AdditionalProperties = nil // a client that checks must let the aliases through
	check, err := schema.Resolve(nil)
	if err != nil {
		panic(err)
	}
	return schema, check
}

// aliases are other names for arguments, as Playwright MCP has or had them.
// Those that lead nowhere only describe an element in the agent's words.
var aliases = map[string]string{
	"ref": "target", "startRef": "startTarget", "endRef": "endTarget", "paths": "file_ids",
	"element": "", "startElement": "", "endElement": "",
}

// arguments are those of one call, checked.
type arguments struct {
	common
	own json.RawMessage // without the common ones; equal for equal arguments
}

func (a *Action) parse(raw json.RawMessage) (arguments, error) {
	var args arguments
	var fields map[string]json.RawMessage
	if len(bytes.TrimSpace(raw)) > 0 && json.Unmarshal(raw, &fields) != nil {
		return args, invalid("the arguments of %s must be a JSON object", a.Name)
	}
	named := map[string]json.RawMessage{}
	for _, given := range slices.Sorted(maps.Keys(fields)) {
		name, isAlias := aliases[given]
		if !isAlias {
			name = given
		}
		switch {
		case isAlias && name == "", string(fields[given]) == "null":
		case a.Schema.Properties[name] == nil:
			return args, invalid("%s has no argument %.80q", a.Name, given).WithHint("it takes %s", strings.Join(a.Schema.PropertyOrder, ", "))
		default:
			named[name] = fields[given]
		}
	}
	for _, name := range a.Schema.Required {
		if named[name] == nil {
			return args, invalid("%s needs the argument %s", a.Name, name)
		}
	}

	all, _ := json.Marshal(named) // cannot fail: each value has just been parsed
	var doc any
	if err := json.Unmarshal(all, &doc); err != nil {
		return args, invalid("the arguments of %s: %v", a.Name, err)
	}
	if err := a.check.Validate(doc); err != nil {
		return args, invalid("the arguments of %s: %s", a.Name, clip(strings.TrimPrefix(err.Error(), "validating root: validating /properties/"), 400))
	}
	if json.Unmarshal(all, &args.common) != nil || args.TimeoutMS < 0 || int64(args.TimeoutMS) > maxTimeout.Milliseconds() {
		return args, invalid("timeout_ms must be between 1 and %d", maxTimeout.Milliseconds())
	}
	delete(named, "timeout_ms")
	delete(named, "approval_id")
	args.own, _ = json.Marshal(named)
	return args, nil
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func asStrings[S ~string](values []S) []string {
	var out []string
	for _, v := range values {
		out = append(out, string(v))
	}
	return out
}
