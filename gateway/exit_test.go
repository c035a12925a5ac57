package gateway_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"postern/gateway"
	"postern/internal/fault"
	"postern/vault"
)

// An exit is an upstream proxy on loopback. Whatever host it is asked for, it
// connects to that port of 127.0.0.1.
type exit struct {
	gateway.Exit
	asked list[string] // "user:password@host"
}

const refusedPassword = "lapsed"

func newExit(t *testing.T, scheme, name, pool, country string) *exit {
	e := &exit{Exit: gateway.Exit{Name: name, Pool: pool, Country: country}}
	if scheme != "socks5" {
		e.URL = newOrigin(t, way{secure: scheme == "https"}, e.serveConnect).at("cdn.test", "")
		return e
	}
	l := listen(t)
	e.URL = "socks5://" + l.Addr().String()
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			go e.serveSOCKS(c)
		}
	}()
	return e
}

func (e *exit) serveConnect(w http.ResponseWriter, req *http.Request) {
	user, password, _ := (&http.Request{Header: http.Header{"Authorization": req.Header["Proxy-Authorization"]}}).BasicAuth()
	if req.Method != http.MethodConnect || password == refusedPassword {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	c, _, err := http.NewResponseController(w).Hijack()
	check(err)
	defer c.Close()
	e.carry(c, user+":"+password, req.Host, "HTTP/1.1 200 OK\r\n\r\n")
}

// serveSOCKS speaks as much of RFC 1928 and RFC 1929 as a CONNECT takes.
func (e *exit) serveSOCKS(c net.Conn) {
	defer c.Close()
	take := func(n int) []byte {
		b := make([]byte, n)
		_, _ = io.ReadFull(c, b)
		return b
	}
	counted := func() string { return string(take(int(take(1)[0]))) }
	var user, password, host string
	if take(1); strings.Contains(counted(), "\x02") {
		fmt.Fprint(c, "\x05\x02")
		take(1)
		if user, password = counted(), counted(); password == refusedPassword {
			fmt.Fprint(c, "\x01\x01")
			return
		}
		fmt.Fprint(c, "\x01\x00")
	} else {
		fmt.Fprint(c, "\x05\x00")
	}
	if byName := take(4)[3] == 3; byName {
		host = counted()
	} else {
		host = net.IP(take(4)).String()
	}
	port := take(2)
	e.carry(c, user+":"+password, fmt.Sprint(host, ":", int(port[0])<<8|int(port[1])), "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")
}

func (e *exit) carry(c net.Conn, login, target, granted string) {
	host, port, _ := net.SplitHostPort(target)
	e.asked.add(login + "@" + host)
	origin, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		return
	}
	fmt.Fprint(c, granted)
	go func() {
		_, _ = io.Copy(origin, c)
		origin.Close()
	}()
	_, _ = io.Copy(c, origin)
}

func withExits(rule gateway.ExitRule, exits ...*exit) func(*setup) {
	return func(s *setup) {
		s.Upstream.Exits, s.Upstream.ScopeExits = nil, map[string]gateway.ExitRule{"main": rule}
		for _, e := range exits {
			s.Upstream.Exits = append(s.Upstream.Exits, e.Exit)
		}
	}
}

// once answers on a connection that is not used again, so that an exit is asked
// for each request.
var once = serve(page, "Content-Type", "text/html", "Connection", "close")

func TestExitProtocols(t *testing.T) {
	for _, scheme := range []string{"http", "https", "socks5"} {
		t.Run(scheme, func(t *testing.T) {
			t.Setenv("EXIT_USER", "ana")
			t.Setenv("EXIT_PASSWORD", "quartz")
			e := newExit(t, scheme, "one", "", "")
			e.Username, e.Password = must(vault.ParseRef("env:EXIT_USER")), must(vault.ParseRef("env:EXIT_PASSWORD"))
			r := newRig(t, withExits(gateway.ExitRule{}, e))
			eachWay(t, func(t *testing.T, w way) {
				send(r.client(w.clientH2), request("GET", newOrigin(t, w, hello).url("/"), nil)).wantOK(t, page)
			})
			equal(t, "asked of the exit", fmt.Sprint(e.asked.all()), fmt.Sprint(slices.Repeat([]string{"ana:quartz@127.0.0.1"}, len(ways))))

			o := newOrigin(t, plain, hello)
			t.Setenv("EXIT_PASSWORD", refusedPassword)
			got := r.get(o.url("/"))
			contains(t, "message", r.refused(t, got, fault.UpstreamError).Message, `the exit "one"`)
			lacks(t, "the reply and the log", fmt.Sprint(got, r.log.all()), refusedPassword)
			t.Setenv("EXIT_PASSWORD", "")
			r.refused(t, r.get(o.url("/")), fault.SecretUnavailable)
			o.wantHits(t, 0) // it did not go direct instead
		})
	}
}

func TestGuardAppliesBehindAnExit(t *testing.T) {
	for _, scheme := range []string{"http", "socks5"} {
		e, o := newExit(t, scheme, "one", "", ""), newOrigin(t, plain, once)
		r, resolver, _ := newMovingRig(t, []netip.Addr{public}, []netip.Addr{private})
		r.reload(withExits(gateway.ExitRule{}, e))
		r.get(o.at("moving.test", "/")).wantOK(t, page)
		r.refused(t, r.get(o.at("moving.test", "/")), fault.AddressNotAllowed)

		e.RemoteDNS = true
		r.reload(withExits(gateway.ExitRule{}, e), func(s *setup) { s.scope.URLPatterns = patterns("moving.test:*", "shop.test:*", "127.0.0.1:*") })
		r.get(o.at("moving.test", "/")).wantOK(t, page)
		r.refused(t, r.get(o.url("/")), fault.AddressNotAllowed) // a fixed answer is still checked
		itself := "http://127.0.0.1" + e.URL[strings.LastIndex(e.URL, ":"):]
		r.refused(t, r.get(itself), fault.AddressNotAllowed)
		equal(t, "asked of the exit", fmt.Sprint(e.asked.all()), "[:@11.0.0.1 :@moving.test]")
		equal(t, "lookups", len(resolver.asked.all()), 2)
	}
}

func TestExitChoice(t *testing.T) {
	exits := []*exit{
		newExit(t, "http", "a", "office", "DE"), newExit(t, "http", "b", "office", "DE"),
		newExit(t, "http", "c", "office", "FR"), newExit(t, "http", "d", "home", "DE"),
	}
	r, o := newRig(t, withExits(gateway.ExitRule{Pools: []string{"office"}}, exits...)), newOrigin(t, plain, once)
	// used returns, in the order of their names, the exits that six requests took.
	used := func(choice gateway.ExitChoice) (names string) {
		session, _ := r.attach(gateway.Client{Session: "s1", Exit: choice})
		var before []int
		for _, e := range exits {
			before = append(before, len(e.asked.all()))
		}
		for range 6 {
			session.get(o.url("/")).wantOK(t, page)
		}
		for i, e := range exits {
			names += strings.Repeat(e.Name, len(e.asked.all())-before[i])
		}
		return names
	}
	equal(t, "rotating", used(gateway.ExitChoice{Rotate: true}), "aabbcc")
	equal(t, "rotating in a country", used(gateway.ExitChoice{Rotate: true, Country: "de"}), "aaabbb")
	equal(t, "by country", used(gateway.ExitChoice{Country: "FR"}), "cccccc")
	sticky := used(gateway.ExitChoice{})
	equal(t, "sticky", sticky, strings.Repeat(sticky[:1], 6))
	r.reload(withExits(gateway.ExitRule{Pools: []string{"office"}}, exits[2], exits[1], exits[0]))
	equal(t, "sticky after a reload", used(gateway.ExitChoice{}), sticky)

	_, err := r.Attach(listen(t), gateway.Client{Scope: "main", Exit: gateway.ExitChoice{Pool: "home"}})
	equal(t, "a pool that the scope lacks", fault.From(err).Code, fault.Forbidden)
}
