package pool

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	cgroupMount = "/sys/fs/cgroup"
	// ownLeaf is where Postern moves itself: a cgroup whose children have a
	// controller may hold no process.
	ownLeaf = "postern"

	cpuPeriod = 100_000 // microseconds
	cpuWeight = "30"    // against Postern's 100
)

// A cgroup is the folder of a version 2 cgroup that was delegated to us, in
// which each browser gets a child. It is empty when there is none.
type cgroup string

func delegatedCgroup(log *slog.Logger) cgroup {
	membership, _ := os.ReadFile("/proc/self/cgroup")
	c, err := adoptCgroup(cgroupMount, string(membership))
	if err != nil {
		log.Warn("the delegated cgroup cannot be used, so browsers get a low priority and no CPU cap", "error", err)
	}
	return c
}

// adoptCgroup prepares the cgroup that this process is in, if its manager has
// marked it as delegated, as systemd does for Delegate=yes. That root could
// write to a cgroup does not make it ours.
func adoptCgroup(mount, membership string) (cgroup, error) {
	path, unified := strings.CutPrefix(strings.TrimSpace(membership), "0::")
	if !unified {
		return "", nil
	}
	dir := filepath.Join(mount, path)
	if filepath.Base(dir) == ownLeaf {
		dir = filepath.Dir(dir)
	}
	mark := make([]byte, 1)
	if _, err := unix.Getxattr(dir, "user.delegate", mark); err != nil || mark[0] != '1' {
		return "", nil //nolint:nilerr // no mark means no delegation
	}
	if !slices.Contains(readWords(dir, "cgroup.controllers"), "cpu") {
		return "", errors.New("it has no cpu controller")
	}
	leaf := filepath.Join(dir, ownLeaf)
	if err := os.MkdirAll(leaf, 0o755); err != nil {
		return "", err
	}
	for _, pid := range readWords(dir, "cgroup.procs") {
		if err := writeSetting(leaf, "cgroup.procs", pid); err != nil && !errors.Is(err, unix.ESRCH) {
			return "", err
		}
	}
	if err := writeSetting(dir, "cgroup.subtree_control", "+cpu"); err != nil {
		return "", err
	}
	return cgroup(dir), nil
}

// place makes cmd start in a cgroup of its own, capped at half of the cores.
// Call leave when it has ended.
func (c cgroup) place(cmd *exec.Cmd) (leave func(), err error) {
	if c == "" {
		return func() {}, nil
	}
	dir, err := os.MkdirTemp(string(c), "browser-")
	if err != nil {
		return nil, err
	}
	handle, err := os.Open(dir)
	leave = func() {
		handle.Close()
		os.Remove(dir)
	}
	quota := max(1, runtime.GOMAXPROCS(0)/2) * cpuPeriod
	err = errors.Join(err,
		writeSetting(dir, "cpu.max", fmt.Sprint(quota, cpuPeriod)),
		writeSetting(dir, "cpu.weight", cpuWeight))
	if err != nil {
		leave()
		return nil, err
	}
	cmd.SysProcAttr.UseCgroupFD, cmd.SysProcAttr.CgroupFD = true, int(handle.Fd())
	return leave, nil
}

func readWords(dir, name string) []string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.Fields(string(text))
}

func writeSetting(dir, name, value string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(value), 0o644)
}
