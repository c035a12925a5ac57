package vault

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"

	"postern/internal/fault"
)

func TestStore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	writer, reader := must(New(Config{StoreDir: dir})), must(New(Config{StoreDir: dir}))
	if names := must(reader.List()); len(names) != 0 {
		t.Errorf("a new store lists %v", names)
	}
	for _, value := range []string{"hunter1", "hunter2"} {
		check(t, writer.Set("shop", NewValue(value)))
		wantValue(t, reader, "store:shop", value)
	}
	check(t, writer.Set("key.txt", NewValue("hunter3")))
	if names := must(reader.List()); !slices.Equal(names, []string{"key.txt", "shop"}) {
		t.Errorf("listed %v", names)
	}
	for _, entry := range must(os.ReadDir(dir)) {
		content := must(os.ReadFile(filepath.Join(dir, entry.Name())))
		if mode := must(entry.Info()).Mode(); mode != 0o600 || bytes.Contains(content, []byte("hunter")) {
			t.Errorf("%s has mode %v and holds %q", entry.Name(), mode, content)
		}
	}

	check(t, os.Rename(filepath.Join(dir, "key.txt.sealed"), filepath.Join(dir, "shop.sealed")))
	_, err := reader.Read(t.Context(), ref("store:shop"))
	wantFault(t, err, fault.SecretUnavailable, "another name")

	check(t, writer.Delete("shop"))
	wantFault(t, writer.Delete("shop"), fault.NotFound, "shop")
	wantFault(t, writer.Set("../shop", NewValue("x")), fault.InvalidRequest, "name")
	wantFault(t, writer.Set("shop", Value{}), fault.InvalidRequest, "1 to")
}

// Each Vault stands for a process: they share nothing but the folder.
func TestStoreWithRivalWriters(t *testing.T) {
	cfg := Config{StoreDir: t.TempDir()}
	const writers = 8
	var wg sync.WaitGroup
	for i := range writers {
		wg.Go(func() {
			v := must(New(cfg))
			for _, name := range []string{fmt.Sprint("own", i), "shared"} {
				if err := v.Set(name, NewValue("value of "+name)); err != nil {
					t.Error(err)
				}
				if _, err := v.Read(t.Context(), ref("store:"+name)); err != nil {
					t.Error(errorText(err))
				}
			}
		})
	}
	wg.Wait()
	v := must(New(cfg))
	names := must(v.List())
	if len(names) != writers+1 {
		t.Errorf("listed %v", names)
	}
	for _, name := range names {
		wantValue(t, v, "store:"+name, "value of "+name)
	}
}

func TestSeal(t *testing.T) {
	v, other := must(New(Config{StoreDir: t.TempDir()})), must(New(Config{StoreDir: t.TempDir()}))
	data := bytes.Repeat([]byte("cookie\x00"), 30_000)
	sealed := must(v.Seal("login/ana", data))
	if !bytes.Equal(must(v.Open("login/ana", sealed)), data) || bytes.Contains(sealed, []byte("cookie")) {
		t.Error("the data did not make the trip, or made it in the clear")
	}
	_, err := v.Open("login/bob", sealed)
	wantFault(t, err, fault.SecretUnavailable, "another name")
	for words, bad := range map[string][]byte{
		"damaged":          sealed[:len(sealed)-1],
		"another key":      must(other.Seal("login/ana", data)),
		"format version 2": bytes.Replace(sealed, []byte("sealed/v1"), []byte("sealed/v2"), 1),
		"not sealed":       nil,
	} {
		_, err := v.Open("login/ana", bad)
		wantFault(t, err, fault.SecretUnavailable, words)
	}
}

func TestNamedKeyIsNeverMade(t *testing.T) {
	dir := t.TempDir()
	v := must(New(Config{Dir: dir, StoreDir: "store", KeyFile: "key"}))
	_, err := v.Seal("a", nil)
	wantFault(t, err, fault.SecretUnavailable, "no such file")

	writeFile(t, dir, "key", "hunter2")
	_, err = v.Seal("a", nil)
	wantFault(t, err, fault.SecretUnavailable, "age-keygen")
	if strings.Contains(errorText(err), "hunter2") {
		t.Error("the error quotes the key file")
	}

	writeFile(t, dir, "key", "# a comment\r\n"+must(age.GenerateX25519Identity()).String()+"\r\n")
	check(t, v.Set("shop", NewValue("pw")))
	wantValue(t, v, "store:shop", "pw")
}
