package vault

import (
	"fmt"
	"io"
	"log/slog"
)

// placeholder is what people and agents see in place of a secret.
const placeholder = "[secret]"

// A Value is a secret that prints, marshals and logs as a placeholder. The
// zero Value is empty.
type Value struct {
	// A closure, because fmt skips methods when it walks unexported fields.
	reveal func() string
}

// NewValue wraps s.
func NewValue(s string) Value { return Value{func() string { return s }} }

// Reveal returns the secret itself.
func (v Value) Reveal() string {
	if v.reveal == nil {
		return ""
	}
	return v.reveal()
}

// Format writes the placeholder, whatever the verb.
func (Value) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, placeholder) }

// MarshalText returns the placeholder.
func (Value) MarshalText() ([]byte, error) { return []byte(placeholder), nil }

// LogValue returns the placeholder.
func (Value) LogValue() slog.Value { return slog.StringValue(placeholder) }
