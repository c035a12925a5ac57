package e2e

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"testing"
	"time"

	"postern/e2e/rig"
)

// A proxyUser sends plain HTTP through the proxy port, as one agent.
type proxyUser struct {
	t      *testing.T
	client *http.Client
}

func newProxyUser(t *testing.T, p *rig.Postern, agent string) proxyUser {
	proxy, err := url.Parse(p.Proxy)
	rig.Must(t, err)
	proxy.User = url.UserPassword("site", rig.Token(agent))
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), MaxIdleConnsPerHost: 16}
	t.Cleanup(transport.CloseIdleConnections)
	return proxyUser{t, &http.Client{Transport: transport, Timeout: rig.Patience}}
}

// get returns the status and the body, or the error, as one text.
func (u proxyUser) get(url string) string {
	resp, err := u.client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err.Error()
	}
	return resp.Status + " " + string(body)
}

// stream returns a stream of serveHeldStream, once its first event has come.
func (u proxyUser) stream(url string) io.Reader {
	u.t.Helper()
	resp, err := u.client.Get(url)
	rig.Must(u.t, err)
	u.t.Cleanup(func() { _ = resp.Body.Close() })
	body := bufio.NewReader(resp.Body)
	line, err := body.ReadString('\n')
	rig.Must(u.t, err)
	rig.WantText(u.t, line, "data: first")
	return body
}

// serveHeldStream serves /stream, whose last event waits until release is closed.
func serveHeldStream(site *rig.Site) (release chan struct{}) {
	release = make(chan struct{})
	site.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: first\n\n")
		w.(http.Flusher).Flush()
		select {
		case <-release:
			fmt.Fprint(w, "data: last\n\n")
		case <-r.Context().Done():
		}
	})
	return release
}

func wantStreamCut(t *testing.T, stream io.Reader) {
	t.Helper()
	if rest, err := io.ReadAll(stream); err != io.ErrUnexpectedEOF { //nolint:errorlint // a time-out must not pass
		t.Errorf("the stream ended with %q and %v", rest, err)
	}
}

func wantStreamWhole(t *testing.T, stream io.Reader) {
	t.Helper()
	rest, err := io.ReadAll(stream)
	rig.Must(t, err)
	rig.WantText(t, string(rest), "data: last")
}

// metricOf returns the value of a series, such as `postern_reloads_total{result="ok"}`.
func metricOf(t *testing.T, p *rig.Postern, series string) float64 {
	t.Helper()
	text, err := p.Admin.Fetch("/metrics")
	rig.Must(t, err)
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (.*)$`).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("no %s in:\n%s", series, text)
	}
	value, err := strconv.ParseFloat(match[1], 64)
	rig.Must(t, err)
	return value
}

// selfSigned returns a certificate for 127.0.0.1 that can also sign others, and its key.
func selfSigned(t *testing.T, name string) (certPEM, keyPEM string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(30 * 24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	rig.Must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	rig.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}
