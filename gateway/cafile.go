package gateway

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// The CA's file is a line that names its format, then the certificate and the
// key as PEM. They share a file so that both appear in one step.
const (
	caFile     = "ca-key.pem"
	caHeading  = "Postern CA, format %d\n"
	caFormat   = 1
	caLifetime = 10 * 365 * 24 * time.Hour
)

// OpenCA returns the CA kept in dir, and makes it if there is none. Processes
// that start at the same moment all get the same one.
func OpenCA(dir string) (*CA, error) {
	path := filepath.Join(dir, caFile)
	ca, err := readCA(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createCA(path); err == nil {
			ca, err = readCA(path)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("open the CA %s: %w", path, err)
	}
	return ca, nil
}

func readCA(path string) (*CA, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var format int
	if _, err := fmt.Fscanf(bytes.NewReader(data), caHeading, &format); err != nil {
		return nil, errors.New("its first line names no format, so Postern did not write it")
	}
	if format > caFormat {
		return nil, fmt.Errorf("it has format %d, and this Postern knows only %d: upgrade Postern", format, caFormat)
	}
	pair, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, err
	}
	return newCA(pair)
}

// createCA leaves a CA at path: its own, or that of a process that was quicker.
func createCA(path string) error {
	data, err := generateCA()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".ca-*") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	// A link, unlike a rename, never replaces a CA that clients may trust by now.
	if err := os.Link(f.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func generateCA() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	template := &x509.Certificate{
		Subject:               pkix.Name{Organization: []string{"Postern"}, CommonName: "Postern CA " + rand.Text()[:8]},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(caLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	data := fmt.Appendf(nil, caHeading, caFormat)
	data = append(data, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})...)
	return append(data, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})...), nil
}
