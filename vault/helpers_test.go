package vault

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"postern/internal/fault"
)

// awkward has something for every encoding to escape.
const awkward = `pä"s'&w=<r>d +/\€%41😀`

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err, errors.Unwrap(err))
	}
}

func ref(s string) Ref { return must(ParseRef(s)) }

func readAll(r io.Reader) string { return string(must(io.ReadAll(r))) }

func writeFile(t testing.TB, dir, name, text string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

// wantFault requires a code, and some words in the message or its cause.
func wantFault(t testing.TB, err error, code fault.Code, words string) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Fatalf("got error %v, want %s", err, code)
	}
	if text := errorText(err); !strings.Contains(text, words) {
		t.Errorf("error %q does not say %q", text, words)
	}
}

func errorText(err error) string {
	if cause := errors.Unwrap(err); cause != nil {
		return err.Error() + ": " + cause.Error()
	}
	return err.Error()
}

func wantValue(t testing.TB, v *Vault, reference, want string) {
	t.Helper()
	got, err := v.Read(t.Context(), ref(reference))
	check(t, err)
	if got.Reveal() != want {
		t.Errorf("%s is %q, want %q", reference, got.Reveal(), want)
	}
}
