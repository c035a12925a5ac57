// Package rig runs the real postern binary for a test, with sites on loopback
// that keep count of what reaches them.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// Binary is the path of the program, once Main has built it.
var Binary string

// Main is the TestMain of a package that uses a rig. It builds the program, with
// the race detector if the tests have it.
func Main(m *testing.M) {
	dir, err := os.MkdirTemp("", "postern-rig-")
	if err == nil {
		Binary = filepath.Join(dir, "postern")
		err = build(dir)
	}
	status := 1
	if err != nil {
		fmt.Fprintln(os.Stderr, "cannot build postern:", err)
	} else {
		status = m.Run()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func build(dir string) error {
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", Binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if out, err := exec.Command("go", append(args, "postern/cmd/postern")...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, out)
	}
	return os.Chmod(dir, 0o755) // a jail runs the program as another user
}
