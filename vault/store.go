package vault

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"filippo.io/age"

	"postern/internal/fault"
)

const storeSuffix = ".sealed"

var errNoStore = errors.New("the secret store has no folder")

// A store is a folder with one sealed file for each secret. Every change is
// one rename, link or unlink, so processes share it without a lock.
type store struct {
	dir     string
	keyFile string // "" for the store's own
	key     atomic.Pointer[age.X25519Identity]
}

// Set stores value under name, in place of any before it.
func (v *Vault) Set(name string, value Value) error {
	path, err := v.store.path(name)
	if err != nil {
		return err
	}
	if n := len(value.Reveal()); n == 0 || n > MaxValueBytes {
		return fault.New(fault.InvalidRequest, "a secret holds 1 to %d bytes", MaxValueBytes)
	}
	sealed, err := v.store.seal(storeLabel(name), []byte(value.Reveal()))
	if err != nil {
		return err
	}
	return publish(path, sealed, os.Rename)
}

// Delete removes a stored secret. Its error is not_found if there is none.
func (v *Vault) Delete(name string) error {
	path, err := v.store.path(name)
	if err != nil {
		return err
	}
	err = os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.NotFound, "no secret named %q is stored", name)
	}
	if err != nil {
		return err
	}
	return syncDir(v.store.dir)
}

// List returns the names of the stored secrets, sorted.
func (v *Vault) List() ([]string, error) {
	entries, err := os.ReadDir(v.store.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := []string{}
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), storeSuffix); ok && storeName.MatchString(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}

func storeLabel(name string) string { return "store:" + name }

func (s *store) path(name string) (string, error) {
	if s.dir == "" {
		return "", errNoStore
	}
	if !storeName.MatchString(name) {
		return "", fault.New(fault.InvalidRequest, storeNameRule)
	}
	return filepath.Join(s.dir, name+storeSuffix), nil
}

func (s *store) get(name string) (string, error) {
	path, err := s.path(name)
	if err != nil {
		return "", err
	}
	sealed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("it is not stored; run `postern secret set %s`", name)
	}
	if err != nil {
		return "", err
	}
	plain, err := s.open(storeLabel(name), sealed)
	return string(plain), err
}

// publish makes data appear at path whole or not at all, with mode 0600. The
// last step is os.Rename to replace a file, or os.Link to fail if there is one.
func publish(path string, data []byte, place func(from, to string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := place(f.Name(), path); err != nil {
		return err
	}
	return syncDir(dir)
}

func syncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
