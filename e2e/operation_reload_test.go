package e2e

import (
	"context"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"postern/e2e/rig"
	"postern/internal/fault"
)

const (
	goodReloads = `postern_reloads_total{result="ok"}`
	badReloads  = `postern_reloads_total{result="failed"}`
)

// awaitReload makes a change, and waits until a series has counted it.
func awaitReload(t *testing.T, p *rig.Postern, series string, change func()) {
	t.Helper()
	before := metricOf(t, p, series)
	change()
	rig.Eventually(t, series+" goes up", func() bool { return metricOf(t, p, series) > before })
}

func TestReloadKeepsTheOldUntilTheNewIsGood(t *testing.T) {
	t.Parallel()
	site, later := rig.NewSite(t, "127.0.0.1"), rig.NewSite(t, "127.0.0.1")
	site.Page("/{name}", "hello")
	later.Page("/{name}", "hello")
	release := serveHeldStream(site)
	const policy = `policy { dir = "policies" }`
	denying := func(path string) map[string]string {
		return map[string]string{"policies/team.rego": rig.JSON(`package postern
			deny contains "not there" if input.request.path == %s`, path)}
	}
	p := rig.Start(t, rig.Config{HCL: rig.Scope("", site) + policy, Files: denying("/a")})
	bot, s := newProxyUser(t, p, "bot"), p.Agent.Session("")
	stream := bot.stream(site.URL + "/stream")
	wantOld := func() {
		t.Helper()
		rig.WantText(t, bot.get(site.URL+"/a"), "policy_denied")
		rig.WantText(t, bot.get(site.URL+"/b"), "200")
		rig.WantText(t, bot.get(later.URL+"/c"), "url_not_allowed")
	}
	hangUp := func() { rig.Must(t, p.Process().Signal(syscall.SIGHUP)) }

	awaitReload(t, p, goodReloads, hangUp)
	wantOld()

	p.HCL = rig.Scope("colour = 1", site, later) + policy
	awaitReload(t, p, badReloads, p.WriteConfig)
	awaitReload(t, p, badReloads, hangUp)
	wantOld()

	p.HCL, p.Files["policies/team.rego"] = rig.Scope("", site, later)+policy, "package postern\ndeny contains"
	awaitReload(t, p, badReloads, p.WriteConfig)
	wantOld()
	wantUnvisited(t, later, "/")

	p.Files = denying("/b")
	awaitReload(t, p, goodReloads, p.WriteConfig)
	rig.WantText(t, bot.get(site.URL+"/a"), "200")
	rig.WantText(t, bot.get(site.URL+"/b"), "policy_denied")
	s.Go(later.URL + "/c")
	close(release)
	wantStreamWhole(t, stream)

	var events []string
	for _, e := range p.Decisions("event=reload*") {
		events = append(events, e.Subject+" by "+e.By)
	}
	rig.WantText(t, strings.Join(events, "\n"), "reload by SIGHUP", "reload_failed by SIGHUP", "reload_failed by file change", "reload by file change")
	rig.WantText(t, p.Log(), "colour", "team.rego")
	if strings.Contains(p.Log(), "takes a restart") {
		t.Error("a setting that stayed the same is said to take a restart")
	}
}

func TestReloadEndsWhatItRevokes(t *testing.T) {
	t.Parallel()
	kept, dropped := rig.NewSite(t, "127.0.0.1"), rig.NewSite(t, "127.0.0.1")
	kept.Page("/", "kept")
	dropped.Page("/", "dropped")
	release := serveHeldStream(kept)
	serveHeldStream(dropped)
	const scripts = "allow_scripts = true"
	p := rig.Start(t, rig.Config{Agents: twoAgents, HCL: rig.Scope(scripts, kept, dropped)})
	bot, other := newProxyUser(t, p, "bot"), newProxyUser(t, p, "other")
	untouched, toDropped, ofOther := bot.stream(kept.URL+"/stream"), bot.stream(dropped.URL+"/stream"), other.stream(kept.URL+"/stream")
	onDropped, sessionOfOther := p.Agent.Session(`{"start_url": %s}`, dropped.URL), p.As("other").Session(`{"start_url": %s}`, kept.URL)
	ctx, cancel := context.WithTimeout(t.Context(), 2*rig.Patience)
	defer cancel()
	devTools, _, err := websocket.Dial(ctx, sessionOfOther.CDPURL, nil) //nolint:bodyclose // the socket has it
	rig.Must(t, err)
	defer func() { _ = devTools.CloseNow() }()

	p.Agents = strings.Replace(twoAgents, "TOKEN(other)", "TOKEN(renewed)", 1)
	awaitReload(t, p, goodReloads, p.WriteConfig)
	wantStreamCut(t, ofOther)
	rig.WantText(t, other.get(kept.URL), "407")
	sessionOfOther.Fails(fault.Unauthorized, "snapshot", "")
	rig.WantCode(t, p.As("renewed").Try("POST", "/v1/sessions/"+sessionOfOther.ID+"/actions/snapshot", "", nil), fault.SessionLost)
	if _, _, err := devTools.Read(ctx); err == nil || ctx.Err() != nil {
		t.Errorf("the CDP client got %v", err)
	}
	onDropped.Do("snapshot", "")

	p.HCL = rig.Scope(scripts, kept)
	awaitReload(t, p, goodReloads, p.WriteConfig)
	wantStreamCut(t, toDropped)
	rig.WantText(t, bot.get(dropped.URL), "url_not_allowed")
	onDropped.Fails(fault.SessionLost, "snapshot", "")

	close(release)
	wantStreamWhole(t, untouched)
}
