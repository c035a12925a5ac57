package vault

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"filippo.io/age"

	"postern/internal/fault"
)

// Sealed data is one line that gives the format's version, and then an age
// file whose plaintext is the SHA-256 of the label followed by the data.
const (
	sealHeader  = "postern-sealed/v%d\n"
	sealVersion = 1
	ownKeyName  = "key.txt"
)

// Seal encrypts data under the store's key. The label says what the data is
// and whose, such as "login/ana/shop". [Vault.Open] needs the same label, so
// one row of a database cannot be passed off as another.
func (v *Vault) Seal(label string, data []byte) ([]byte, error) {
	sealed, err := v.store.seal("data:"+label, data)
	if err != nil {
		return nil, fault.New(fault.SecretUnavailable, "the data could not be encrypted").WithCause(err)
	}
	return sealed, nil
}

// Open returns the data that was sealed under label.
func (v *Vault) Open(label string, sealed []byte) ([]byte, error) {
	data, err := v.store.open("data:"+label, sealed)
	if err != nil {
		return nil, fault.New(fault.SecretUnavailable, "saved data could not be decrypted").WithCause(err)
	}
	return data, nil
}

func (s *store) seal(label string, data []byte) ([]byte, error) {
	key, err := s.loadKey()
	if errors.Is(err, fs.ErrNotExist) && s.keyFile == "" {
		key, err = s.makeKey()
	}
	if err != nil {
		return nil, err
	}
	out := bytes.NewBuffer(fmt.Appendf(nil, sealHeader, sealVersion))
	w, err := age.Encrypt(out, key.Recipient())
	if err != nil {
		return nil, err
	}
	digest := sha256.Sum256([]byte(label))
	_, err = io.Copy(w, io.MultiReader(bytes.NewReader(digest[:]), bytes.NewReader(data)))
	if err := errors.Join(err, w.Close()); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func (s *store) open(label string, sealed []byte) ([]byte, error) {
	in := bytes.NewReader(sealed)
	var version int
	if _, err := fmt.Fscanf(in, sealHeader, &version); err != nil {
		return nil, errors.New("the data was not sealed by Postern")
	}
	if version != sealVersion {
		return nil, fmt.Errorf("the data has format version %d and this Postern reads version %d; upgrade it", version, sealVersion)
	}
	key, err := s.loadKey()
	if err != nil {
		return nil, err
	}
	var plain []byte
	r, err := age.Decrypt(in, key)
	if err == nil {
		plain, err = io.ReadAll(r)
	}
	if err != nil {
		return nil, fmt.Errorf("the data is damaged, or was sealed under another key: %w", err)
	}
	digest := sha256.Sum256([]byte(label))
	data, ok := bytes.CutPrefix(plain, digest[:])
	if !ok {
		return nil, errors.New("the data was sealed under another name")
	}
	return data, nil
}

func (s *store) loadKey() (*age.X25519Identity, error) {
	if key := s.key.Load(); key != nil {
		return key, nil
	}
	path := s.keyFile
	if path == "" {
		if s.dir == "" {
			return nil, errNoStore
		}
		path = filepath.Join(s.dir, ownKeyName)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the store's key: %w", err)
	}
	// age's own error may quote the file.
	if ids, err := age.ParseIdentities(bytes.NewReader(text)); err == nil && len(ids) == 1 {
		if key, ok := ids[0].(*age.X25519Identity); ok {
			s.key.Store(key)
			return key, nil
		}
	}
	return nil, fmt.Errorf("%s must hold one X25519 identity, as age-keygen writes it", path)
}

// makeKey returns the key of whichever process makes one first.
func (s *store) makeKey() (*age.X25519Identity, error) {
	key, err := age.GenerateX25519Identity()
	if err != nil {
		return nil, err
	}
	err = publish(filepath.Join(s.dir, ownKeyName), []byte(key.String()+"\n"), os.Link)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("making the store's key: %w", err)
	}
	return s.loadKey()
}
