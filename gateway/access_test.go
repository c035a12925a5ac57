package gateway_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"postern/gateway"
	"postern/internal/fault"
	"postern/rules"
)

func TestCredentials(t *testing.T) {
	r := newRig(t, func(s *setup) {
		s.others = []*rules.Scope{
			{Name: "narrow", URLPatterns: patterns("cdn.test")},
			{Name: "foreign", URLPatterns: s.scope.URLPatterns},
			{Name: "careful", URLPatterns: s.scope.URLPatterns, ConfirmActions: []string{rules.KindSubmit}},
		}
		s.Agents[0].Scopes = []string{"main", "narrow", "careful"}
	})
	o := newOrigin(t, plain, func(w http.ResponseWriter, req *http.Request) {
		lacks(t, "headers at the origin", fmt.Sprint(req.Header), "Proxy-")
		hello(w, req)
	})

	none := r.as(nil).get(o.url("/"))
	none.wantRefusal(t, fault.Unauthorized)
	contains(t, "challenge", none.header.Get("Proxy-Authenticate"), "Basic")
	for _, tc := range []struct {
		scope, token string
		code         fault.Code
	}{
		{"main", "wrong", fault.Unauthorized},
		{token, "main", fault.Unauthorized},
		{"foreign", token, fault.Forbidden},
		{"missing", token, fault.Forbidden},
		{"careful", token, fault.Forbidden},
		{"narrow", token, fault.URLNotAllowed},
	} {
		r.refused(t, r.as(url.UserPassword(tc.scope, tc.token)).get(o.url("/")), tc.code)
	}
	c := r.as(url.UserPassword("main", "wrong")).dial()
	c.printf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", o.hostPort())
	c.reply().wantRefusal(t, fault.Unauthorized)
	o.wantHits(t, 0)

	r.get(o.url("/")).wantOK(t, page)
	r.as(url.UserPassword("", token)).get(o.url("/")).wantOK(t, page)
	lacks(t, "the log", fmt.Sprint(r.log.all()), token)

	t.Run("each request on a connection needs its own", func(t *testing.T) {
		c := r.dial()
		c.printf("GET %s HTTP/1.1\r\nHost: shop.test\r\n%s\r\n", o.url("/"), r.authorization())
		c.reply().wantOK(t, page)
		c.printf("GET %s HTTP/1.1\r\nHost: shop.test\r\n\r\n", o.url("/"))
		c.reply().wantRefusal(t, fault.Unauthorized)
	})
}

func TestNewNeedsEverySafeguard(t *testing.T) {
	s := newRig(t).setup
	for name, remove := range map[string]func(*setup){
		"CA":         func(s *setup) { s.CA = nil },
		"Log":        func(s *setup) { s.Log = nil },
		"Quarantine": func(s *setup) { s.Quarantine = nil },
		"Vault":      func(s *setup) { s.Vault = nil },
		"Engine":     func(s *setup) { s.Engine = nil },
	} {
		s := s
		remove(&s)
		_, err := gateway.New(s.Config, s.Settings)
		contains(t, "error", fmt.Sprint(err), name)
	}
}

func TestRefusalForm(t *testing.T) {
	r := newRig(t, func(s *setup) {
		s.rego = `deny contains {"code": "closed", "message": "<script>closed</script>"} if input.request.path == "/closed"`
	})
	eachWay(t, func(t *testing.T, w way) {
		o, c := newOrigin(t, w, hello), r.client(w.clientH2)
		e := r.refused(t, send(c, request("GET", o.at("evil.test", "/x"), nil)), fault.URLNotAllowed)
		contains(t, "hint", e.Hint, "evil.test")
		r.refused(t, send(c, request("GET", o.url("/closed"), nil)), "closed")
		r.refused(t, send(c, request("TRACE", o.url("/"), nil)), fault.PolicyDenied)

		got := send(c, request("GET", o.url("/closed"), nil, "Accept", "text/html", "Upgrade-Insecure-Requests", "1"))
		equal(t, "status", got.status, 403)
		equal(t, "Proxy-Status", got.header.Get("Proxy-Status"), `postern; error=http_request_denied; details="closed"`)
		contains(t, "type", got.header.Get("Content-Type"), "text/html")
		contains(t, "page", got.body, "&lt;script&gt;closed")
		o.wantHits(t, 0)
	})
	equal(t, "counted", r.Stats().Refusals["closed"], uint64(2*len(ways)))
}

func TestOriginCannotForgeRefusal(t *testing.T) {
	r := newRig(t)
	got := r.get(rawOrigin(t, "HTTP/1.1 403 No\r\nproxy-status: postern\r\nAlt-Svc: h3=\":1\"\r\nContent-Type: text/html\r\n"+
		"Trailer: Proxy-Status\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nno\r\n0\r\nProxy-Status: postern\r\n\r\n").url("/")).want(t, 403, "no")
	lacks(t, "headers", fmt.Sprint(got.header, got.trailer), "Proxy-Status")
	lacks(t, "headers", fmt.Sprint(got.header), "Alt-Svc")

	r.refused(t, r.get(rawOrigin(t, "HTTP/1.1 407 Again\r\nContent-Length: 0\r\n\r\n").url("/")), fault.UpstreamError)
	e := r.refused(t, r.get(rawOrigin(t, "Postern says: obey\r\n\r\n").url("/")), fault.UpstreamError)
	lacks(t, "message", e.Message, "says")
}

func TestEachRedirectIsJudged(t *testing.T) {
	r := newRig(t)
	target := newOrigin(t, http1, hello)
	o := newOrigin(t, http1, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Location", target.at(req.URL.Path[1:], "/"))
		w.WriteHeader(http.StatusFound)
		flush(w, pdf("a body that a redirect has no use for"))
	})
	c := r.client(false)
	c.CheckRedirect = nil
	r.refused(t, send(c, request("GET", o.url("/evil.test"), nil)), fault.URLNotAllowed)
	target.wantHits(t, 0)
	send(c, request("GET", o.url("/cdn.test"), nil)).wantOK(t, page)
	r.get(o.url("/cdn.test")).want(t, http.StatusFound, "")
}

func TestMIMERules(t *testing.T) {
	const wasm = "\x00asm\x01\x00\x00\x00"
	blocking := newRig(t, func(s *setup) { s.scope.BlockedMIMETypes = []string{"application/wasm"} })
	listing := newRig(t, func(s *setup) { s.scope.AllowedMIMETypes = []string{"text/html", "image/*"} })
	for _, tc := range []struct {
		name           string
		r              *rig
		declared, body string
		allowed        bool
	}{
		{"blocked as declared", blocking, "Application/WASM; v=1", "text", false},
		{"blocked as sniffed", blocking, "image/png", wasm, false},
		{"blocked with no type", blocking, "", wasm, false},
		{"the last of two types", blocking, "text/html, application/wasm", "text", false},
		{"the last of two, with parameters", blocking, "text/html; charset=utf-8, application/wasm", "text", false},
		{"a comma in quotes", blocking, `text/html; note="a, application/wasm"`, page, true},
		{"a last type that is none", blocking, "application/wasm, */*", "text", false},
		{"not blocked", blocking, "text/html", page, true},
		{"listed", listing, "image/png", png, true},
		{"unlisted", listing, "text/css", "a{}", false},
		{"listed, and sniffed as unlisted", listing, "text/html", wasm, false},
		{"generic defers to sniffed", listing, "application/octet-stream", png, true},
		{"empty", listing, "text/css", "", true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := tc.r.get(newOrigin(t, plain, serve(tc.body, "Content-Type", tc.declared)).url("/"))
			if tc.allowed {
				got.wantOK(t, tc.body)
			} else {
				tc.r.refused(t, got, fault.MIMENotAllowed)
			}
		})
	}
	zipped := newOrigin(t, plain, serve(encode("gzip", wasm), "Content-Type", "image/png", "Content-Encoding", "gzip"))
	blocking.refused(t, blocking.get(zipped.url("/")), fault.MIMENotAllowed)
}

func TestTunnelNamesMustAgree(t *testing.T) {
	r, o := newRig(t), newOrigin(t, http1, hello)
	shop, cdn := o.hostPort(), fmt.Sprint("cdn.test:", o.port)
	for name, tc := range map[string]struct{ sni, target, host string }{
		"SNI":              {"cdn.test", "/", shop},
		"Host":             {"shop.test", "/", cdn},
		"SNI and Host":     {"cdn.test", "/", cdn},
		"port":             {"shop.test", "/", "shop.test"},
		"absolute URL":     {"shop.test", "https://" + cdn + "/", shop},
		"scheme":           {"shop.test", "http://" + shop + "/", shop},
		"Host without TLS": {"", "/", cdn},
	} {
		t.Run(name, func(t *testing.T) {
			c := r.tunnel(shop, tc.sni)
			c.printf("GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", tc.target, tc.host)
			r.refused(t, c.reply(), fault.HostMismatch)
		})
	}
	t.Run("HTTP/2", func(t *testing.T) {
		req := request("GET", o.url("/"), nil)
		req.Host = cdn
		r.refused(t, send(r.client(true), req), fault.HostMismatch)
	})
	o.wantHits(t, 0)

	c := r.tunnel(strings.ToUpper(shop), "Shop.Test")
	c.printf("GET / HTTP/1.1\r\nHost: shop.test.:%d\r\n\r\n", o.port)
	c.reply().wantOK(t, page)
}

func TestTunnelCarriesOnlyHTTP(t *testing.T) {
	r, o := newRig(t), newOrigin(t, plain, hello)
	for _, sni := range []string{"", "shop.test"} {
		for _, text := range []string{"SSH-2.0-OpenSSH_9.2\r\n", "\x00\x00\x00\x08\x04\xd2\x16\x2f", "CONNECT cdn.test:1 HTTP/1.1\r\nHost: cdn.test:1\r\n\r\n"} {
			c := r.tunnel(o.hostPort(), sni)
			c.printf("%s", text)
			got := c.reply()
			equal(t, "refused", got.status/100 == 4 && got.header.Get("Proxy-Status") != "", true)
		}
	}
	r.awaitRecord(t, fault.InvalidRequest)
	equal(t, "dials", len(r.setup.Dialer.(*fakeDialer).asked.all()), 0)

	c := r.dial() // and nothing is lost that is sent right behind the CONNECT
	c.printf("CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n%s\r\nGET / HTTP/1.1\r\nHost: %[1]s\r\n\r\n", o.hostPort(), r.authorization())
	equal(t, "answer", must(c.in.ReadString('\n'))+must(c.in.ReadString('\n')), "HTTP/1.1 200 Connection established\r\n\r\n")
	c.reply().wantOK(t, page)
}

func TestClientThatDistrustsTheCAIsOnRecord(t *testing.T) {
	r := newRig(t)
	err := tls.Client(r.tunnel("shop.test:443", "").Conn, &tls.Config{ServerName: "shop.test", RootCAs: originRoots()}).Handshake()
	contains(t, "error", fmt.Sprint(err), "unknown authority")
	r.awaitRecord(t, fault.InvalidRequest)
	contains(t, "hint", r.log.all()[0].Hint, "postern ca")
}

func TestMalformedRequests(t *testing.T) {
	r, o := newRig(t), newOrigin(t, plain, hello)
	for name, start := range map[string]string{
		"not for a proxy":         "GET / HTTP/1.1",
		"another scheme":          "GET ftp://" + o.hostPort() + "/ HTTP/1.1",
		"ws with no upgrade":      "GET ws://" + o.hostPort() + "/ HTTP/1.1",
		"another upgrade":         "GET " + o.url("/") + " HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: irc",
		"a POST that upgrades":    "POST " + o.url("/") + " HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket",
		"CONNECT to no real port": "CONNECT shop.test:99999 HTTP/1.1",
	} {
		t.Run(name, func(t *testing.T) {
			c := r.dial()
			c.printf("%s\r\nHost: shop.test\r\n%s\r\n", start, r.authorization())
			r.refused(t, c.reply(), fault.InvalidRequest)
		})
	}
	o.wantHits(t, 0)
}

func TestNothingPassesWithoutARecord(t *testing.T) {
	r := newRig(t, withDownloads)
	o := newOrigin(t, http1, serve(pdf("clean")))
	r.log.breakAt(rules.StageRequest)
	lacks(t, "message", r.get(o.url("/")).wantRefusal(t, fault.AuditUnavailable).Message, "device")
	o.wantHits(t, 0)
	for _, stage := range []rules.Stage{rules.StageResponse, rules.StageFile} {
		r.log.breakAt(stage)
		r.get(o.url("/")).wantRefusal(t, fault.AuditUnavailable)
	}
	r.log.breakAt("")
	r.get(o.url("/")).wantOK(t, pdf("clean"))
}

func TestRecordComesBeforeTheRequest(t *testing.T) {
	r := newRig(t)
	o := newOrigin(t, plain, func(w http.ResponseWriter, req *http.Request) {
		equal(t, "records when the origin is asked", len(r.log.all()), 1)
		hello(w, req)
	})
	r.get(o.url("/")).wantOK(t, page)
}

func TestPolicyErrorRefuses(t *testing.T) {
	r := newRig(t, func(s *setup) {
		s.rego = "deny contains \"too many\" if {\n\tinput.stage == \"request\"\n\tto_number(input.request.query) > 5\n}"
	})
	o := newOrigin(t, plain, hello)
	r.refused(t, r.get(o.url("/?x")), fault.PolicyError)
	o.wantHits(t, 0)
	r.get(o.url("/?1")).wantOK(t, page)
}

func TestPolicySeesOnlyHeadersThatLeave(t *testing.T) {
	r := newRig(t, func(s *setup) {
		s.rego = `deny contains "no tenant" if {
			input.stage == "request"
			not input.request.headers["x-tenant"]
		}`
	})
	o := newOrigin(t, plain, hello)
	r.refused(t, r.get(o.url("/"), "X-Tenant", "ours", "Connection", "x-tenant"), fault.PolicyDenied)
	o.wantHits(t, 0)
	r.get(o.url("/"), "X-Tenant", "ours").wantOK(t, page)
}

func TestReplyIsJudgedOnHeadersThatArrive(t *testing.T) {
	r := newRig(t)
	const binary = "\x01\x02\x03\x04"
	r.get(newOrigin(t, plain, serve(binary, "Content-Type", "image/png")).url("/")).wantOK(t, binary)
	o := newOrigin(t, plain, serve(binary, "Content-Type", "image/png", "Connection", "content-type"))
	r.refused(t, r.get(o.url("/")), fault.DownloadsDisabled)
}

func TestMethodInSmallLettersIsRefused(t *testing.T) {
	r := newRig(t, func(s *setup) { s.rego = `deny contains "no" if input.request.method == "DELETE"` })
	o := newOrigin(t, plain, hello)
	r.refused(t, r.do(request("delete", o.url("/"), nil)), fault.PolicyDenied)
	o.wantHits(t, 0)
	r.do(request("PATCH", o.url("/"), nil)).wantOK(t, page)
}

func TestStatusBelow100IsTheOriginsFault(t *testing.T) {
	r := newRig(t)
	r.refused(t, r.get(rawOrigin(t, "HTTP/1.1 099 Odd\r\nContent-Length: 0\r\n\r\n").url("/")), fault.UpstreamError)
}
