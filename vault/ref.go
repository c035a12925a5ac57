package vault

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A Ref says where a secret is kept. It is not itself secret. The zero Ref
// names nothing.
type Ref struct {
	source string // env, file, store or vault
	name   string // the variable, the file, the stored name, or MOUNT/PATH
	key    string // vault only
}

var (
	envName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	storeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)
)

const storeNameRule = "a stored secret's name is 1 to 128 letters, digits, dots, dashes and underscores, and starts with a letter or digit"

// ParseRef reads env:NAME, file:PATH, store:NAME or vault:MOUNT/PATH#KEY. Its
// errors never quote s, which may be a password pasted in the wrong place.
func ParseRef(s string) (Ref, error) {
	source, name, _ := strings.Cut(strings.TrimSpace(s), ":")
	var key string
	switch source {
	case "env":
		if !envName.MatchString(name) {
			return Ref{}, errors.New("env: needs the name of a variable, as in env:SHOP_PASSWORD")
		}
	case "file":
		if name == "" {
			return Ref{}, errors.New("file: needs a path, as in file:./shop-password")
		}
	case "store":
		if !storeName.MatchString(name) {
			return Ref{}, errors.New(storeNameRule)
		}
	case "vault":
		name, key, _ = strings.Cut(name, "#")
		if key == "" || !strings.Contains(name, "/") || !isCleanPath(name) {
			return Ref{}, errors.New("vault: needs MOUNT/PATH#KEY, as in vault:kv/shop#password")
		}
	default:
		return Ref{}, errors.New("a secret is given by reference, never by value: use env:NAME, file:PATH, store:NAME or vault:MOUNT/PATH#KEY")
	}
	return Ref{source, name, key}, nil
}

func isCleanPath(p string) bool {
	return !slices.ContainsFunc(strings.Split(p, "/"), func(segment string) bool {
		return segment == "" || segment == "." || segment == ".."
	})
}

// IsZero reports whether r names nothing.
func (r Ref) IsZero() bool { return r == Ref{} }

// Source returns "env", "file", "store" or "vault", or "" for the zero Ref.
func (r Ref) Source() string { return r.source }

// String returns r as [ParseRef] reads it.
func (r Ref) String() string {
	switch {
	case r.IsZero():
		return ""
	case r.key != "":
		return r.source + ":" + r.name + "#" + r.key
	}
	return r.source + ":" + r.name
}

// EnvNames returns the environment variables that refs name, sorted and
// without repeats.
func EnvNames(refs ...Ref) []string {
	var names []string
	for _, r := range refs {
		if r.source == "env" {
			names = append(names, r.name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
