package servertest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"filippo.io/age"
)

// A Cluster is what a set of replicas has in common.
type Cluster struct {
	Database, Key, StoreKey string
	CACert, CAKey           string // PEM
	Bucket                  Bucket
}

// NewCluster returns an empty database, an empty bucket and new keys.
func NewCluster(t testing.TB) Cluster {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	storeKey, err := age.GenerateX25519Identity()
	check(err)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Test CA"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	return Cluster{
		Database: Postgres(t), Bucket: S3(t), Key: rand.Text() + rand.Text(), StoreKey: storeKey.String(),
		CACert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		CAKey:  string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})),
	}
}

// HCL returns the ca, store and cluster blocks of a replica that takes any free port.
func (c Cluster) HCL(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	file := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	return fmt.Sprintf(clusterBlocks, file("ca.crt", c.CACert), file("ca.key", c.CAKey), file("store.key", c.StoreKey),
		file("database", c.Database), file("key", c.Key), c.Bucket.Endpoint, c.Bucket.Name,
		file("access", c.Bucket.AccessKey), file("secret", c.Bucket.SecretKey))
}

const clusterBlocks = `
ca {
  cert_file = "%s"
  key_file  = "%s"
}
store { key_file = "%s" }
cluster {
  database = "file:%s"
  key      = "file:%s"
  address  = "127.0.0.1:0"
  s3 {
    endpoint   = "%s"
    bucket     = "%s"
    access_key = "file:%s"
    secret_key = "file:%s"
  }
}
`
