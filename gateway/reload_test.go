package gateway_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"postern/gateway"
	"postern/internal/fault"
	"postern/rules"
)

var secondAgent = url.UserPassword("second", "the-second-token")

// withSecondAgent adds an agent with a scope of its own, which is like "main".
func withSecondAgent(s *setup) {
	scope := s.scope
	scope.Name, s.others = "second", append(s.others, &scope)
	s.Agents = append(s.Agents, gateway.Agent{Name: "second", TokenSHA256: sha256.Sum256([]byte("the-second-token")), Scopes: []string{"second"}})
}

func TestReloadEndsWhatItRevokes(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*setup)
		code   fault.Code
	}{
		"token":   {func(s *setup) { s.Agents[0].TokenSHA256 = sha256.Sum256([]byte("new")) }, fault.Unauthorized},
		"scope":   {func(s *setup) { s.Agents[0].Scopes = []string{"second"} }, fault.Forbidden},
		"pattern": {func(s *setup) { s.scope.URLPatterns = patterns("cdn.test:*") }, fault.URLNotAllowed},
		"policy":  {func(s *setup) { s.rego = `deny contains "no" if input.agent == "bot"` }, fault.PolicyDenied},
		"network": {func(s *setup) { s.scope.PrivateNetworks = nil }, fault.AddressNotAllowed},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, withSecondAgent)
			var streams []openReply
			for _, w := range ways {
				o := newOrigin(t, w, stream(nil, "Content-Type", "text/event-stream"))
				streams = append(streams, open(t, r.client(w.clientH2), request("GET", o.url("/"), nil)))
			}
			sockets, pieces := socketOrigin(t, http1, echoMessage), make(chan string, 1)
			socket, keptSocket := r.socket(t, sockets.url("/")), r.as(secondAgent).socket(t, sockets.url("/"))
			events := newOrigin(t, http2, stream(pieces, "Content-Type", "text/event-stream"))
			kept := open(t, r.as(secondAgent).client(true), request("GET", events.url("/"), nil))
			o, c := newOrigin(t, plain, hello), r.client(false)
			send(c, request("GET", o.url("/"), nil)).wantOK(t, page)

			r.reload(tc.change)
			for _, s := range streams {
				s.rest().wantCut(t)
			}
			eventually(t, "the WebSocket to end", func() bool { return socket.ask("a") == "closed" })
			r.refused(t, send(c, request("GET", o.url("/"), nil)), tc.code)
			o.wantHits(t, 1)

			pieces <- "data: 1\n\n"
			kept.wantNext(t, "data: 1\n\n")
			equal(t, "the other agent's WebSocket", keptSocket.ask("a"), "a")
		})
	}
}

// A lingeringDialer's connections stay open after Close, so that the origin's
// answer to the end of TLS always arrives.
type lingeringDialer struct {
	Dialer gateway.Dialer
	t      *testing.T
}

type lingeringConn struct{ net.Conn }

func (lingeringConn) Close() error { return nil }

func (d lingeringDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := d.Dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	d.t.Cleanup(func() { c.Close() })
	return lingeringConn{c}, nil
}

func TestRevokedStreamIsCutThoughItsOriginEndsIt(t *testing.T) {
	r := newRig(t, func(s *setup) { s.Dialer = lingeringDialer{s.Dialer, t} })
	pieces := make(chan string, 1)
	o := newOrigin(t, http1, stream(pieces, "Content-Type", "text/event-stream"))
	s := open(t, r.client(false), request("GET", o.url("/"), nil))
	pieces <- "data: 1\n\n"
	s.wantNext(t, "data: 1\n\n")
	r.reload(func(s *setup) { s.scope.URLPatterns = patterns("cdn.test:*") })
	s.rest().wantCut(t)
}

func TestReloadClosesIdleTunnelsThatItRevokes(t *testing.T) {
	r, o := newRig(t, withSecondAgent), newOrigin(t, http1, hello)
	revoked, kept := r.tunnel(o.hostPort(), "shop.test"), r.as(secondAgent).tunnel(o.hostPort(), "shop.test")
	r.reload(func(s *setup) { s.Agents = s.Agents[1:] })
	revoked.wantClosed(t)
	kept.printf("GET / HTTP/1.1\r\nHost: %s\r\n\r\n", o.hostPort())
	kept.reply().wantOK(t, page)
}

func TestBadSettingsKeepTheOld(t *testing.T) {
	r, o := newRig(t), newOrigin(t, plain, hello)
	for want, spoil := range map[string]func(*gateway.Settings){
		"reserved":       func(s *gateway.Settings) { s.Reserved = []string{"no port"} },
		"no credentials": func(s *gateway.Settings) { s.Upstream.Exits = []gateway.Exit{{URL: "http://a:b@exit.test"}} },
		"no exit":        func(s *gateway.Settings) { s.Upstream.ScopeExits = map[string]gateway.ExitRule{"main": {}} },
	} {
		bad := r.setup.Settings
		bad.Agents = nil
		spoil(&bad)
		contains(t, "error", fmt.Sprint(r.Reload(bad)), want)
		r.get(o.url("/")).wantOK(t, page)
	}
}

func TestReloadsLoseNoRequest(t *testing.T) {
	r := newRig(t)
	var (
		clients sync.WaitGroup
		sent    atomic.Int64
		done    atomic.Bool
	)
	for _, w := range ways {
		o, c := newOrigin(t, w, echoBody), r.client(w.clientH2)
		for range 3 {
			clients.Go(func() {
				for !done.Load() {
					if got := send(c, post(o.url("/"), "text/plain", page)); got.body != page {
						t.Errorf("%s: %+v", w.name, got)
					}
					sent.Add(1)
				}
			})
		}
	}
	for range 50 {
		before := sent.Load()
		check(r.Reload(r.setup.Settings))
		eventually(t, "more requests", func() bool { return sent.Load() > before+20 })
	}
	done.Store(true)
	clients.Wait()
	equal(t, "records of requests", len(r.log.at(rules.StageRequest)), int(sent.Load()))
	equal(t, "records of responses", len(r.log.at(rules.StageResponse)), int(sent.Load()))
}

func TestShutdownDrains(t *testing.T) {
	eachWay(t, func(t *testing.T, w way) {
		r, pieces := newRig(t), make(chan string, 1)
		o := newOrigin(t, w, stream(pieces, "Content-Type", "text/event-stream"))
		got := open(t, r.client(w.clientH2), request("GET", o.url("/"), nil))
		stopped := inBackground(func() error { return r.Shutdown(t.Context()) })
		eventually(t, "the listener to close", func() bool {
			c, err := net.Dial("tcp", r.addr)
			return err != nil || c.Close() != nil
		})
		pieces <- "data: last\n\n"
		close(pieces)
		got.rest().want(t, http.StatusOK, "data: last\n\n")
		check(receive(t, stopped))
	})
}

func TestShutdownCutsWhatOutlastsIt(t *testing.T) {
	r := newRig(t)
	got := open(t, r.client(true), request("GET", newOrigin(t, http2, stream(nil, "Content-Type", "text/event-stream")).url("/"), nil))
	socket := r.socket(t, socketOrigin(t, http1, echoMessage).url("/"))
	ctx, cancel := context.WithTimeout(t.Context(), brief)
	defer cancel()
	equal(t, "ran out of time", errors.Is(r.Shutdown(ctx), context.DeadlineExceeded), true)
	got.rest().wantCut(t)
	equal(t, "WebSocket", socket.ask("a"), "closed")
	eventually(t, "nothing open", func() bool { s := r.Stats(); return s.Connections+s.UpstreamConnections+s.InFlight == 0 })
}
