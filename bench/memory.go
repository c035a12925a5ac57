package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// tunnels measures each proxy with many tunnels open, each after one request.
func (b *bench) tunnels(ctx context.Context, t *table) error {
	p, err := b.startPostern(ctx, "Postern", settings{})
	if err != nil {
		return err
	}
	squid, err := b.startSquid(ctx)
	if err != nil {
		return err
	}
	mitmdump, err := b.startMitmdump(ctx)
	if err != nil {
		return err
	}
	t.say("%s", heading("Proxy", "PSS before", "With the tunnels"))
	for _, proxy := range []*process{p.process, squid, mitmdump} {
		before, during, err := b.holdTunnels(ctx, proxy)
		if proxy == p.process {
			if err != nil {
				return err
			}
			t.check(fmt.Sprintf("Memory with %d idle tunnels", b.idle), "≤ 500 MB", during.pss <= 500*mb, "%.0f MB", during.pss/mb)
		}
		if err != nil {
			t.say("| %s | %.0f MB | failed: %.100q |", proxy, before.pss/mb, err)
		} else {
			t.say("| %s | %.0f MB | %.0f MB |", proxy, before.pss/mb, during.pss/mb)
		}
		proxy.remove()
	}
	return nil
}

func (b *bench) holdTunnels(ctx context.Context, proxy *process) (before, during usage, err error) {
	if before, err = proxy.usage(); err != nil {
		return before, during, err
	}
	var open []*tunnel
	for range b.idle {
		t, err := b.origin.dial(proxy.address)
		if err != nil {
			return before, during, err
		}
		defer t.Close()
		if err := errors.Join(t.get("/small/", smallBytes), ctx.Err()); err != nil {
			return before, during, err
		}
		open = append(open, t)
	}
	if during, err = proxy.usage(); err != nil {
		return before, during, err
	}
	for _, t := range open { // a proxy that had closed some would look lighter
		if err := t.get("/small/", smallBytes); err != nil {
			return before, during, fmt.Errorf("a tunnel was lost: %w", err)
		}
	}
	return before, during, nil
}

// download measures Postern's own process while it holds, scans and hands over a file.
func (b *bench) download(ctx context.Context, t *table) error {
	p, err := b.startPostern(ctx, "Postern", settings{Downloads: true})
	if err != nil {
		return err
	}
	client, err := b.origin.dial(p.address)
	if err != nil {
		return err
	}
	defer client.Close()
	defer context.AfterFunc(ctx, func() { client.Close() })()
	peak, err := watchPeak(p.cmd.Process.Pid)
	if err != nil {
		return err
	}
	began := time.Now()
	if err := client.get(fmt.Sprintf("/file/%d/", b.fileMiB), int64(b.fileMiB)*mib); err != nil {
		return err
	}
	took := time.Since(began)
	if held, err := p.metric(ctx, "postern_held_responses_total"); err != nil || held != 1 {
		return errors.Join(err, errors.New("the file was not held"))
	}
	added, err := peak()
	t.check(fmt.Sprintf("Peak memory added by a download of %d MiB", b.fileMiB), "< 50 MB", added < 50*mb, "%.1f MB", added/mb)
	t.say("It was fetched, scanned and handed to a proxy client in %.1f s. clamd, which had one signature, is not counted.", took.Seconds())
	return err
}
