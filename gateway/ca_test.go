package gateway_test

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"postern/gateway"
)

func TestCAIsMadeOnce(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	var rivals []<-chan *gateway.CA
	for range 8 {
		rivals = append(rivals, inBackground(func() *gateway.CA { return must(gateway.OpenCA(dir)) }))
	}
	ca := must(gateway.OpenCA(dir))
	for _, rival := range rivals {
		other := receive(t, rival)
		equal(t, "certificate", string(other.PEM()), string(ca.PEM()))
		equal(t, "pin", other.LeafPin(), ca.LeafPin())
	}
	lacks(t, "another CA's pin", must(gateway.OpenCA(t.TempDir())).LeafPin(), ca.LeafPin())
	lacks(t, "what clients get", string(ca.PEM()), "PRIVATE")
	equal(t, "files", len(must(os.ReadDir(dir))), 1)
	file := filepath.Join(dir, "ca-key.pem")
	equal(t, "mode", must(os.Stat(file)).Mode(), 0o600)

	check(os.WriteFile(file, bytes.Replace(must(os.ReadFile(file)), []byte("format 1"), []byte("format 2"), 1), 0o600))
	_, err := gateway.OpenCA(dir)
	contains(t, "error", fmt.Sprint(err), "upgrade Postern")
}

func loadCA(t *testing.T, cert tls.Certificate) (*gateway.CA, error) {
	file := filepath.Join(t.TempDir(), "ca.pem")
	check(os.WriteFile(file, append(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Leaf.Raw}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(cert.PrivateKey))})...), 0o600))
	return gateway.LoadCA(file, file)
}

func TestOperatorsCA(t *testing.T) {
	root := certify(caTemplate, nil)
	r := newRig(t, func(s *setup) { s.CA = must(loadCA(t, certify(caTemplate, &root))) })
	r.roots = x509.NewCertPool()
	r.roots.AddCert(root.Leaf) // and not the intermediate that signs
	r.get(newOrigin(t, http1, hello).url("/")).wantOK(t, page)

	expired := caTemplate
	expired.NotAfter = time.Now().Add(-time.Hour)
	for want, template := range map[string]x509.Certificate{"may not sign": {}, "expired": expired} {
		_, err := loadCA(t, certify(template, nil))
		contains(t, "error", fmt.Sprint(err), want)
	}
}

func TestEveryLeafHasThePinnedKey(t *testing.T) {
	r := newRig(t)
	for _, host := range []string{"shop.test", "cdn.test", "127.0.0.1"} {
		leaf := r.tunnel(host+":443", host).Conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
		pin := sha256.Sum256(leaf.RawSubjectPublicKeyInfo)
		equal(t, host, base64.StdEncoding.EncodeToString(pin[:]), r.setup.CA.LeafPin())
	}
}

func TestProxyPortOverTLS(t *testing.T) {
	r := newRig(t)
	r.roots.AddCert(originCA().Leaf)
	l := tls.NewListener(listen(t), &tls.Config{Certificates: []tls.Certificate{originCert()}})
	go r.Serve(l) //nolint:errcheck // it ends with the rig
	eachWay(t, func(t *testing.T, w way) {
		c := r.client(w.clientH2)
		c.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "https", Host: l.Addr().String(), User: r.login})
		send(c, request("GET", newOrigin(t, w, hello).url("/"), nil)).wantOK(t, page)
	})
}
