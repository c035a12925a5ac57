package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

const (
	moreSessions = 6
	// quiet is how long what has ended gets to go away.
	quiet = 3 * time.Second
)

func (b *bench) sessions(ctx context.Context, t *table) error {
	p, servers, err := b.startBrowserServers(ctx)
	if err != nil {
		return err
	}
	// Playwright's goes first and ends, since PSS falls when others map the same files.
	theirs, err := sessionCost(ctx, p, servers[1])
	if err != nil {
		return err
	}
	servers[1].remove()
	ours, err := sessionCost(ctx, p, servers[0])
	if err != nil {
		return err
	}
	t.check("One more session (PSS)", "≤ 100 MB", ours <= 100*mb, "%.0f MB", ours/mb)
	t.say("The mean of %d sessions after the first, each on a small page. For Playwright MCP, whose sessions share one browser, it is %.0f MB.", moreSessions, theirs/mb)

	before, err := p.census(ctx)
	if err != nil {
		return err
	}
	for range b.churn {
		a, err := servers[0].open(ctx)
		if err != nil {
			return err
		}
		if err := a.Close(); err != nil {
			return err
		}
	}
	after, err := p.census(ctx)
	if err != nil {
		return err
	}
	checkLeft(t, fmt.Sprintf("Left after %d sessions", b.churn), before, after)

	orphans, err := p.killAndRestart(ctx, servers[0])
	if err != nil {
		return err
	}
	after, err = p.census(ctx)
	after.processes += orphans
	checkLeft(t, "Left after `kill -9` and a restart", before, after)
	return err
}

func sessionCost(ctx context.Context, p *postern, s browserServer) (float64, error) {
	var pss []float64
	for i := range 1 + moreSessions {
		a, err := s.open(ctx)
		if err != nil {
			return 0, err
		}
		defer a.Close()
		if i == 0 || i == moreSessions {
			settling := errors.Join(p.awaitWarm(ctx), pause(ctx, quiet))
			u, err := s.usage()
			if err := errors.Join(settling, err); err != nil {
				return 0, err
			}
			pss = append(pss, u.pss)
		}
	}
	return (pss[1] - pss[0]) / moreSessions, nil
}

// A census counts what Postern has with no session open.
type census struct{ processes, folders, goroutines, files int }

func (p *postern) census(ctx context.Context) (c census, err error) {
	p.api.HTTP.CloseIdleConnections()
	if err := errors.Join(pause(ctx, quiet), p.awaitWarm(ctx), pause(ctx, quiet)); err != nil {
		return c, err
	}
	u, usageErr := p.usage()
	c.processes = len(u.processes)
	walkErr := filepath.WalkDir(p.dir, func(_ string, entry fs.DirEntry, err error) error { // TMPDIR is in there too
		if err == nil && entry.IsDir() {
			c.folders++
		}
		return err
	})
	if c.goroutines, err = p.metric(ctx, "go_goroutines"); err == nil {
		c.files, err = p.metric(ctx, "process_open_fds")
	}
	return c, errors.Join(usageErr, walkErr, err)
}

func checkLeft(t *table, figure string, before, after census) {
	left := census{after.processes - before.processes, after.folders - before.folders, after.goroutines - before.goroutines, after.files - before.files}
	t.check(figure, "nothing", max(left.processes, left.folders, left.goroutines, left.files) <= 0,
		"%+d processes, %+d folders, %+d goroutines, %+d open files", left.processes, left.folders, left.goroutines, left.files)
}

// killAndRestart kills p with sessions open, and counts its processes that outlive the restart.
func (p *postern) killAndRestart(ctx context.Context, s browserServer) (orphans int, _ error) {
	var agents []*agent
	for range 3 {
		a, err := s.open(ctx)
		if err != nil {
			return 0, err
		}
		agents = append(agents, a)
	}
	alive, err := p.usage()
	if err != nil {
		return 0, err
	}
	p.stop(syscall.SIGKILL)
	for _, a := range agents {
		_ = a.Close() // its server is gone
	}
	err = p.serve(ctx)
	return alive.survivors(), err
}
