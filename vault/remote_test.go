package vault

import (
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"postern/internal/fault"
)

func TestServerValidate(t *testing.T) {
	const address = "https://vault.test"
	token := ref("env:T")
	for words, s := range map[string]Server{
		"must be a URL":    {Address: "vault.test:8200", Token: token},
		"in the clear":     {Address: "http://vault.test", Token: token},
		"exactly one":      {Address: address},
		"one of token":     {Address: address, Token: token, Kubernetes: &Kubernetes{Role: "r"}},
		"role_id":          {Address: address, AppRole: &AppRole{RoleID: token}},
		"needs role":       {Address: address, Kubernetes: &Kubernetes{}},
		"cannot come from": {Address: address, Token: ref("vault:kv/a#b")},
	} {
		if _, err := New(Config{Server: &s}); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

// The integration tests have a real server. This one gives the answers that
// a real one cannot be made to.
func TestRemote(t *testing.T) {
	var reads, strays atomic.Int32
	stray := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer stray.Close()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("X-Vault-Namespace") + " " + r.Header.Get("X-Vault-Token") + " " + r.URL.Path {
		case "team hunter2 /v1/kv/data/a b?":
			reads.Add(1)
			_, _ = io.WriteString(w, `{"data":{"data":{"user":"ana","pw":"pw","pin":1}}}`)
		case "team hunter2 /v1/kv/data/moved":
			http.Redirect(w, r, stray.URL, http.StatusTemporaryRedirect)
		case "team hunter2 /v1/kv/data/garbled":
			_, _ = io.WriteString(w, "hunter2")
		default:
			http.Error(w, `{"errors":["hunter2 is wrong"]}`, http.StatusBadRequest)
		}
	}))
	defer server.Close()

	for _, name := range []string{"VAULT_ADDR", "VAULT_AGENT_ADDR", "VAULT_PROXY_ADDR", "HTTPS_PROXY", "VAULT_TOKEN", "VAULT_NAMESPACE", "VAULT_CACERT"} {
		t.Setenv(name, stray.URL)
	}
	t.Setenv("VAULT_SKIP_VERIFY", "true")
	dir := t.TempDir()
	writeFile(t, dir, "token", "hunter2\n")
	writeFile(t, dir, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	settings := &Server{Address: server.URL + "/", Namespace: "team", Token: ref("file:token")}

	_, err := must(New(Config{Dir: dir, Server: settings})).Read(t.Context(), ref("vault:kv/a b?#pw"))
	wantFault(t, err, fault.SecretUnavailable, "certificate")

	settings.CAFile = "ca.pem"
	v := must(New(Config{Dir: dir, Server: settings}))
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() { _, _ = v.Read(t.Context(), ref("vault:kv/a b?#pw")) })
	}
	wg.Wait()
	wantValue(t, v, "vault:kv/a b?#user", "ana")
	if n := reads.Load(); n > 10 {
		t.Errorf("51 reads made %d requests", n)
	}

	for reference, words := range map[string]string{"kv/moved#a": "307", "kv/garbled#a": "not JSON", "kv/other#a": "400", "kv/a b?#pin": "no string"} {
		_, err := v.Read(t.Context(), ref("vault:"+reference))
		wantFault(t, err, fault.SecretUnavailable, words)
		if strings.Contains(errorText(err), "hunter2") {
			t.Errorf("the error quotes the server: %s", errorText(err))
		}
	}
	if strays.Load() != 0 {
		t.Error("a request went to another server")
	}
}
