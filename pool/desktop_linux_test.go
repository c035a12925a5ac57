//go:build desktop

// These tests need Xvfb and a full Chromium: go test -tags desktop -run Desktop ./pool

package pool

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"postern/internal/fault"
)

func startDisplay(t *testing.T) {
	server := exec.CommandContext(t.Context(), "Xvfb", "-displayfd", "1", "-nolisten", "tcp")
	server.Cancel = func() error { return server.Process.Signal(syscall.SIGTERM) } // so that it removes its socket
	out, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() })
	var number int
	_, err = fmt.Fscanln(out, &number)
	must(t, err)
	t.Setenv("DISPLAY", fmt.Sprint(":", number))
}

func TestDesktopBrowserKeepsItsProfile(t *testing.T) {
	startDisplay(t)
	t.Setenv("HOME", t.TempDir())
	cfg := Config{Confinement: Flags, Visible: true, Profile: t.TempDir()}
	p := newPool(t, cfg)
	for _, want := range []string{`""`, `"visited=yes"`} {
		b, tab := acquire(t, p)
		serve(b, "<title>through the listener</title>")
		tab.open(t, "http://site.test/")
		if got := tab.eval(t, `[document.title, navigator.userAgent.includes("Headless")]`); got != `["through the listener",false]` {
			t.Errorf("title and headless: %s", got)
		}
		if got := tab.eval(t, "document.cookie"); got != want {
			t.Errorf("cookies: %s, want %s", got, want)
		}
		tab.eval(t, `document.cookie = "visited=yes; max-age=3600"`)

		_, _, err := newPool(t, cfg).Acquire(testContext(t))
		wantFault(t, err, fault.BrowserUnavailable, "another browser is using the profile")

		pids := family(t, b)
		b.Close()
		eventually(t, "its processes are gone", func() bool { return !slices.ContainsFunc(pids, running) })
	}
}

func TestDesktopWithoutDisplay(t *testing.T) {
	for _, name := range []string{"DISPLAY", "WAYLAND_DISPLAY"} {
		t.Setenv(name, "") // restores it afterwards
		must(t, os.Unsetenv(name))
	}
	t.Setenv("HOME", t.TempDir())
	_, _, err := newPool(t, Config{Confinement: Flags, Visible: true}).Acquire(testContext(t))
	wantFault(t, err, fault.BrowserUnavailable, "no display")
}

func TestDesktopBrowserRunsInTheJail(t *testing.T) {
	program, err := findBrowser("", true)
	must(t, err)
	b, tab := acquire(t, newPool(t, Config{Browser: program}))
	serve(b, "<title>through the listener</title>")
	tab.open(t, "http://site.test/")
	if got := tab.eval(t, "document.title"); !strings.Contains(got, "through the listener") {
		t.Errorf("title: %s", got)
	}
}
