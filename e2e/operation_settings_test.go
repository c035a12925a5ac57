package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"postern/e2e/rig"
)

func TestNewPolicyFolderIsWatched(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, "127.0.0.1")
	site.Page("/{name}", "hello")
	p := rig.Start(t, rig.Config{HCL: rig.Scope("", site)})
	bot, elsewhere := newProxyUser(t, p, "bot"), t.TempDir()
	write := func(rule string) {
		rig.Must(t, os.WriteFile(filepath.Join(elsewhere, "team.rego"), []byte("package postern\n"+rule), 0o600))
	}

	// The config names the folder before it is there, and then its first rule is bad.
	p.HCL += `policy { dir = "policies" }`
	awaitReload(t, p, badReloads, p.WriteConfig)
	awaitReload(t, p, badReloads, func() {
		write("deny contains")
		made := t.TempDir()
		rig.Must(t, os.Symlink(elsewhere, filepath.Join(made, "linked")))
		rig.Must(t, os.Symlink(made, filepath.Join(p.Dir, "policies")))
	})
	rig.WantText(t, bot.get(site.URL+"/a"), "200")

	awaitReload(t, p, goodReloads, func() { write(`deny contains "not there" if input.request.path == "/a"`) })
	rig.WantText(t, bot.get(site.URL+"/a"), "policy_denied")
	rig.WantText(t, bot.get(site.URL+"/b"), "200")
}

func TestEachScopeGetsAFreePort(t *testing.T) {
	t.Parallel()
	const second = "scope \"second\" {\nurl_patterns = [\"shop.test\"]\nproxy_port = 0\n}"
	p := rig.Start(t, rig.Config{HCL: rig.Scope("proxy_port = 0", rig.NewSite(t, "127.0.0.1")) + second})
	for _, scope := range []string{"site", "second"} {
		opened := regexp.MustCompile(`own port is open","scope":"` + scope + `"`)
		rig.Eventually(t, "the port of "+scope+" is open", func() bool { return opened.MatchString(p.Log()) })
	}
}

func TestWebhookIsOutOfReach(t *testing.T) {
	t.Parallel()
	site, hook := rig.NewSite(t, "127.0.0.1"), rig.NewSite(t, "127.0.0.1")
	site.Page("/", "hello")
	hook.Page("/", "private links")
	p := rig.Start(t, rig.Config{
		Env: []string{"HOOK=a-signing-key"},
		HCL: rig.Scope("", site, hook) + rig.JSON("webhook {\nurl = %s\nsecret = \"env:HOOK\"\n}", hook.URL),
	})
	bot := newProxyUser(t, p, "bot")
	rig.WantText(t, bot.get(site.URL), "200")
	rig.WantText(t, bot.get(hook.URL), "address_not_allowed")
	wantUnvisited(t, hook, "/")
}

func TestSameUploadRootsTakeNoRestart(t *testing.T) {
	t.Parallel()
	collector := rig.NewSite(t, "127.0.0.1")
	roots, _ := selfSigned(t, "collector")
	p := rig.Start(t, rig.Config{
		Files: map[string]string{"roots.pem": roots},
		HCL: rig.Scope("", rig.NewSite(t, "127.0.0.1")) +
			rig.JSON("decision_log {\nupload {\nurl = %s\nca_file = \"roots.pem\"\n}\n}", collector.URL),
	})
	rig.Must(t, p.Process().Signal(syscall.SIGHUP))
	rig.Eventually(t, "it has reloaded", func() bool { return strings.Contains(p.Log(), `"msg":"reloaded"`) })
	if strings.Contains(p.Log(), "takes a restart") {
		t.Error("a setting that stayed the same is said to take a restart")
	}
}
