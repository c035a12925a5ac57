package gateway

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	leafCacheSize = 4096
	leafLifetime  = 7 * 24 * time.Hour
	leafRenewal   = 24 * time.Hour // a leaf with less time left is made anew
	clockSkew     = time.Hour      // certificates are dated back by this much
)

// A CA signs the certificates that the gateway shows to its clients. All of
// them are over one P-256 key, which is derived from the CA's own.
type CA struct {
	cert    *x509.Certificate
	chain   [][]byte // cert, and the intermediates above it
	key     crypto.Signer
	leafKey *ecdsa.PrivateKey
	leafPin [sha256.Size]byte
	leaves  *lru.Cache[string, *tls.Certificate]
}

// LoadCA reads the operator's own CA from two PEM files. Intermediates may
// follow the signing certificate in certFile.
func LoadCA(certFile, keyFile string) (*CA, error) {
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	if err == nil {
		var ca *CA
		if ca, err = newCA(pair); err == nil {
			return ca, nil
		}
	}
	return nil, fmt.Errorf("load the CA %s: %w", certFile, err)
}

func newCA(pair tls.Certificate) (*CA, error) {
	cert := pair.Leaf
	key, signs := pair.PrivateKey.(crypto.Signer)
	switch {
	case !signs, !cert.IsCA, cert.KeyUsage != 0 && cert.KeyUsage&x509.KeyUsageCertSign == 0:
		return nil, errors.New("the certificate may not sign others: it needs CA:TRUE and keyCertSign")
	case time.Now().After(cert.NotAfter):
		return nil, fmt.Errorf("the certificate expired on %s", cert.NotAfter.Format(time.DateOnly))
	}
	leafKey, err := deriveLeafKey(key)
	if err != nil {
		return nil, err
	}
	spki, err := x509.MarshalPKIXPublicKey(leafKey.Public())
	if err != nil {
		return nil, err
	}
	leaves, err := lru.New[string, *tls.Certificate](leafCacheSize)
	if err != nil {
		return nil, err
	}
	ca := &CA{cert: cert, chain: pair.Certificate, key: key, leafKey: leafKey, leafPin: sha256.Sum256(spki), leaves: leaves}
	if len(ca.chain) == 1 && cert.CheckSignatureFrom(cert) == nil {
		ca.chain = nil // a client that trusts this root has it already
	}
	return ca, nil
}

// deriveLeafKey gives all processes that share a CA the same key, so that a pin
// from one replica holds at the others.
func deriveLeafKey(caKey crypto.Signer) (*ecdsa.PrivateKey, error) {
	secret, err := x509.MarshalPKCS8PrivateKey(caKey)
	if err != nil {
		return nil, err
	}
	scalar, err := hkdf.Key(sha256.New, secret, nil, "postern leaf key v1", 32)
	if err != nil {
		return nil, err
	}
	scalar[0] &= 0x7f // below the curve's order
	return ecdsa.ParseRawPrivateKey(elliptic.P256(), scalar)
}

// PEM returns the certificate that clients must trust.
func (ca *CA) PEM() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.cert.Raw})
}

// LeafPin returns the base64 SHA-256 of the leaves' public key, as Chromium's
// --ignore-certificate-errors-spki-list takes it. It lasts as long as the
// CA's key.
func (ca *CA) LeafPin() string { return base64.StdEncoding.EncodeToString(ca.leafPin[:]) }

// leaf returns a certificate for host, a name or a bare IP address.
func (ca *CA) leaf(host string) (*tls.Certificate, error) {
	now := time.Now()
	if c, ok := ca.leaves.Get(host); ok && c.Leaf.NotAfter.Sub(now) > leafRenewal {
		return c, nil
	}
	// Strict verifiers, such as Python's, want both key identifiers. x509 takes
	// the authority's from the parent.
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"Postern"}},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(leafLifetime),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		BasicConstraintsValid: true,
		SubjectKeyId:          ca.leafPin[:20],
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.cert, ca.leafKey.Public(), ca.key)
	if err != nil {
		return nil, err
	}
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	c := &tls.Certificate{Certificate: append([][]byte{der}, ca.chain...), PrivateKey: ca.leafKey, Leaf: parsed}
	ca.leaves.Add(host, c)
	return c, nil
}
