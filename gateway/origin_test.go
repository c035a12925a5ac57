package gateway_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// certify signs template with parent, or with its own key if parent is nil.
func certify(template x509.Certificate, parent *tls.Certificate) tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.Subject, template.BasicConstraintsValid = pkix.Name{CommonName: rand.Text()}, true
	template.NotBefore = time.Now().Add(-48 * time.Hour)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(48 * time.Hour)
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: &template, PrivateKey: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, parent.Leaf, key.Public(), parent.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: must(x509.ParseCertificate(der))}
}

var (
	caTemplate = x509.Certificate{IsCA: true, KeyUsage: x509.KeyUsageCertSign}
	originCA   = sync.OnceValue(func() *tls.Certificate { return new(certify(caTemplate, nil)) })
	originCert = sync.OnceValue(func() tls.Certificate {
		return certify(x509.Certificate{DNSNames: []string{"shop.test", "cdn.test", "evil.test", "moving.test"}, IPAddresses: []net.IP{loopback.AsSlice()}}, originCA())
	})
)

func originRoots() *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(originCA().Leaf)
	return roots
}

// An origin is a server on loopback that counts what reaches it.
type origin struct {
	scheme string
	port   int
	hits   atomic.Int64
}

// A way is the protocols on the two sides of the gateway.
type way struct {
	name                       string
	secure, clientH2, originH2 bool
}

var (
	plain = way{name: "http"}
	http1 = way{name: "h1-h1", secure: true}
	http2 = way{name: "h2-h2", secure: true, clientH2: true, originH2: true}
	ways  = []way{plain, http1, http2, {name: "h1-h2", secure: true, originH2: true}, {name: "h2-h1", secure: true, clientH2: true}}
)

func eachWay(t *testing.T, test func(*testing.T, way)) {
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) { test(t, w) })
	}
}

func newOrigin(t testing.TB, w way, handler http.HandlerFunc) *origin {
	return newOriginWith(t, w, originCert(), handler)
}

func newOriginWith(t testing.TB, w way, cert tls.Certificate, handler http.HandlerFunc) *origin {
	o := &origin{scheme: "http"}
	s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.hits.Add(1)
		handler(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	if w.secure {
		o.scheme, s.EnableHTTP2, s.TLS = "https", w.originH2, &tls.Config{Certificates: []tls.Certificate{cert}}
		s.StartTLS()
	} else {
		s.Config.Protocols = new(http.Protocols)
		s.Config.Protocols.SetHTTP1(true)
		s.Config.Protocols.SetUnencryptedHTTP2(true)
		s.Start()
	}
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	o.port = s.Listener.Addr().(*net.TCPAddr).Port
	return o
}

func (o *origin) hostPort() string       { return fmt.Sprint("shop.test:", o.port) }
func (o *origin) url(path string) string { return o.at("shop.test", path) }

func (o *origin) at(host, path string) string {
	return fmt.Sprintf("%s://%s:%d%s", o.scheme, host, o.port, path)
}

func (o *origin) wantHits(t testing.TB, want int) {
	t.Helper()
	equal(t, "requests that reached the origin", int(o.hits.Load()), want)
}

const page = "<!doctype html><title>Shop</title>"

var hello = serve(page, "Content-Type", "text/html")

// serve answers with body, its length, and headers given as name and value.
func serve(body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		addHeaders(w.Header(), headers)
		_, _ = io.WriteString(w, body)
	}
}

// stream answers with each piece as it comes, until pieces is closed.
func stream(pieces <-chan string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header()["Content-Type"] = nil
		addHeaders(w.Header(), headers)
		for flush(w, ""); ; {
			select {
			case piece, more := <-pieces:
				if !more {
					return
				}
				flush(w, piece)
			case <-r.Context().Done():
				return
			}
		}
	}
}

func flush(w http.ResponseWriter, piece string) {
	_, _ = io.WriteString(w, piece)
	w.(http.Flusher).Flush()
}

// rawOrigin answers each request with the given bytes, and hangs up.
func rawOrigin(t testing.TB, answer string) *origin {
	return newOrigin(t, plain, func(w http.ResponseWriter, _ *http.Request) {
		c, _, err := http.NewResponseController(w).Hijack()
		check(err)
		defer c.Close()
		_, _ = io.WriteString(c, answer)
	})
}
