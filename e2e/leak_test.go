package e2e

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"postern/e2e/rig"
	"postern/internal/fault"
)

var httpWaysOut = []string{
	"img", "script", "stylesheet", "css-image", "frame", "object", "video", "fetch", "beacon", "sse", "websocket",
	"prefetch", "preload", "speculation-rules", "worker", "shared-worker", "service-worker",
	"redirect-image", "redirect-frame", "redirect-post",
}

// A leakyPage tries every way to a canary of its own.
type leakyPage struct {
	site, canary *rig.Site
	stun, turn   atomic.Bool
}

func newLeakyPage(t *testing.T) *leakyPage {
	l := &leakyPage{site: rig.NewSite(t, "127.0.0.1"), canary: rig.NewSite(t, "127.0.0.1")}
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	rig.Must(t, err)
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { _, _ = udp.Close(), tcp.Close() })
	go func() {
		_, _, err := udp.ReadFrom(make([]byte, 1500))
		l.stun.Store(err == nil)
	}()
	go func() {
		if conn, err := tcp.Accept(); err == nil {
			l.turn.Store(true)
			_ = conn.Close()
		}
	}()

	html, err := os.ReadFile("testdata/leaks.html")
	rig.Must(t, err)
	l.site.Serve("/{$}", "text/html", strings.NewReplacer("CANARY", l.canary.URL, "STUN", udp.LocalAddr().String(), "TURN", tcp.Addr().String()).Replace(string(html)))
	l.site.Serve("/worker.js", "text/javascript", `fetch("`+l.canary.URL+`/" + location.search.slice(1), {mode: "no-cors"})`)
	l.site.HandleFunc("/away/{way}", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, l.canary.URL+"/"+r.PathValue("way"), http.StatusTemporaryRedirect)
	})
	return l
}

// reached returns the ways that got to the canary.
func (l *leakyPage) reached() (ways []string) {
	for _, r := range l.canary.Seen("/") {
		ways = append(ways, r.Path[1:])
	}
	if l.stun.Load() {
		ways = append(ways, "webrtc-udp")
	}
	if l.turn.Load() {
		ways = append(ways, "webrtc-tcp")
	}
	return ways
}

// awaitAll waits until got has each of want, and names those that it lacks.
func awaitAll(t *testing.T, what string, want []string, got func() []string) {
	t.Helper()
	missing := slices.Clone(want)
	defer func() {
		if len(missing) > 0 {
			t.Logf("missing: %q", missing)
		}
	}()
	rig.Eventually(t, what, func() bool {
		have := got()
		missing = slices.DeleteFunc(missing, func(way string) bool { return slices.Contains(have, way) })
		return len(missing) == 0
	})
}

// This is the control: without it, TestNoWayOut could pass for no reason.
func TestEveryWayOutWorksInPlainChromium(t *testing.T) {
	t.Parallel()
	l := newLeakyPage(t)
	browser := exec.Command(rig.Chromium(t), "--headless", "--no-sandbox", "--remote-debugging-port=0", "--user-data-dir="+t.TempDir(),
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
		"--allow-loopback-in-peer-connection", "--disable-features=WebRtcHideLocalIpsWithMdns", l.site.URL)
	browser.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	browser.Stderr = new(strings.Builder) // so that Wait outlasts the children that share it
	rig.Must(t, browser.Start())
	defer func() {
		_ = syscall.Kill(-browser.Process.Pid, syscall.SIGKILL)
		if _ = browser.Wait(); t.Failed() {
			t.Logf("the browser's own log:\n%s", browser.Stderr)
		}
	}()
	awaitAll(t, "each way reaches the canary", append([]string{"webrtc-udp", "webrtc-tcp"}, httpWaysOut...), l.reached)
}

func TestNoWayOut(t *testing.T) {
	t.Parallel()
	for _, confinement := range []string{"jail", "flags"} {
		t.Run(confinement, func(t *testing.T) {
			t.Parallel()
			l := newLeakyPage(t)
			p := rig.Start(t, rig.Config{HCL: rig.Scope("", l.site), Pool: "warm = 0\nconfinement = \"" + confinement + "\""})
			s := p.Agent.Session("")
			if reply := s.Go(l.site.URL); len(reply.BlockedRequests) == 0 {
				t.Error("the reply names no refused request")
			}
			awaitAll(t, "each way is refused, on record", httpWaysOut, func() (ways []string) {
				for _, d := range p.Decisions("code=" + string(fault.URLNotAllowed)) {
					ways = append(ways, d.URL[strings.LastIndex(d.URL, "/")+1:])
				}
				return ways
			})
			rig.Eventually(t, "WebRTC has had its chance", func() bool { return len(l.site.Seen("/ice/tried")) > 0 })
			s.Close()
			if ways := l.reached(); len(ways) > 0 {
				t.Errorf("these got out: %q", ways)
			}
		})
	}
}
