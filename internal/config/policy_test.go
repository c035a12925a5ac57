package config_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	opa "github.com/open-policy-agent/opa/v1/bundle"

	"postern/internal/config"
	"postern/rules"
)

func loadPolicyBlock(t *testing.T, dir, body string) (*config.Config, error) {
	path := filepath.Join(dir, "postern.hcl")
	text := "policy {\n" + body + "\n}\nscope \"s\" { url_patterns = [\"a.test\"] }\n"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(path)
}

func TestBundleBlockMistakes(t *testing.T) {
	for body, want := range map[string]string{
		``:                                   "either file or url",
		`file = "b"; url = "https://b.test"`: "either file or url",
		`url = "http://b.test"`:              "use https",
		`file = "b"; token = "env:T"`:        "go with url",
		`url = "https://b.test"; username = "env:U"`:  "password is required",
		`file = "b"; algorithm = "RS256"`:             "public_key_file is required",
		`file = "b"; algorithm = "HS256"`:             "unknown algorithm",
		`file = "b"; public_key_file = "postern.hcl"`: "is not an RSA, ECDSA or Ed25519 public key",
	} {
		_, err := loadPolicyBlock(t, t.TempDir(), "bundle {\n"+strings.ReplaceAll(body, ";", "\n")+"\n}")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}

func TestOpenEngineFollowsTheBundle(t *testing.T) {
	dir := t.TempDir()
	publish := func(rule string) {
		var packed bytes.Buffer
		module := opa.ModuleFile{URL: "/team.rego", Raw: []byte("package postern\n" + rule)}
		err := opa.NewWriter(&packed).Write(opa.Bundle{Data: map[string]any{}, Modules: []opa.ModuleFile{module}})
		if err != nil || os.WriteFile(filepath.Join(dir, "b.tar.gz"), packed.Bytes(), 0o600) != nil {
			t.Fatal("cannot write the bundle", err)
		}
	}
	open := func(body string) (*rules.Engine, config.FollowPolicy) {
		cfg, err := loadPolicyBlock(t, dir, "timeout = \"1m\"\n"+body)
		if err != nil {
			t.Fatal(err)
		}
		engine, follow, err := cfg.OpenEngine(t.Context(), nil, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		return engine, follow
	}
	expect := func(e *rules.Engine, reason string) {
		t.Helper()
		res := e.Decide(t.Context(), &rules.Input{Stage: rules.StageAction, Scope: "s", Action: &rules.Action{Name: "click"}})
		if got := strings.Join(res.Reasons, ""); got != reason {
			t.Errorf("got %q, want %q", got, reason)
		}
	}
	const block = "bundle {\nfile = \"b.tar.gz\"\ninterval = \"1ms\"\n}"

	engine, follow := open("")
	follow(t.Context(), nil) // returns, as there is no bundle
	expect(engine, "")

	publish(`deny contains "first"`)
	engine, follow = open(block)
	expect(engine, "first")

	publish(`deny contains "second"`)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	follow(ctx, func(next *rules.Engine) error { engine = next; stop(); return nil })
	expect(engine, "second")

	publish(`deny contains "third" if input.misspelt`)
	engine, _ = open(block)
	expect(engine, "second")
}
