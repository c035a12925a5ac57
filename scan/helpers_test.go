package scan_test

import (
	"archive/zip"
	"bytes"
	"context"
	"io"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"postern/internal/fault"
	"postern/scan"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func wantCode(t *testing.T, err error, code fault.Code) {
	t.Helper()
	if !fault.Is(err, code) {
		t.Fatalf("got error %v, want %s", err, code)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// noise returns n bytes that do not compress, the same each time.
func noise(n int) string {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return string(b)
}

// zipOf returns an archive of names and contents, given in turn.
func zipOf(members ...string) string {
	var buf bytes.Buffer
	w := zip.NewWriter(&buf)
	for i := 0; i < len(members); i += 2 {
		must(io.WriteString(must(w.Create(members[i])), members[i+1]))
	}
	w.Close()
	return buf.String()
}

type scannerFunc func(context.Context, io.Reader) (scan.Verdict, error)

func (f scannerFunc) Scan(ctx context.Context, r io.Reader) (scan.Verdict, error) { return f(ctx, r) }

// lenient stands in for clamd where a test is about something else.
var lenient = scannerFunc(func(context.Context, io.Reader) (scan.Verdict, error) {
	return scan.Verdict{Status: scan.Clean}, nil
})

func intake(session string) scan.Intake {
	return scan.Intake{Owner: scan.Owner{Agent: "restock", Scope: "supplier", Session: session}, Name: "a.txt", MaxBytes: 1 << 20}
}

func put(t *testing.T, q *scan.Quarantine, in scan.Intake, content string) scan.File {
	t.Helper()
	f, err := q.Put(t.Context(), in, strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// settled puts a file and waits for its verdict.
func settled(t *testing.T, q *scan.Quarantine, in scan.Intake, content string) scan.File {
	t.Helper()
	f, err := q.Wait(t.Context(), put(t, q, in, content).ID)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func read(t *testing.T, q *scan.Quarantine, id string) (string, error) {
	t.Helper()
	r, err := q.Content(t.Context(), id)
	if err != nil {
		return "", err
	}
	defer r.Close()
	return string(must(io.ReadAll(r))), nil
}

// onDisk lists all content in a quarantine folder, whole or arriving.
func onDisk(dir string) []string {
	return append(must(filepath.Glob(dir+"/files/*")), must(filepath.Glob(dir+"/incoming/*/*"))...)
}

func isPrivate(info fs.FileInfo) bool { return info.Mode().Perm()&0o077 == 0 }
