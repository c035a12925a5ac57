package scan

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
)

// nobody is the user and group that clamd runs as when Postern is root. The
// clamav user would be the worse choice: it may rewrite the signatures.
const nobody = 65534

// confine ties clamd's life to Postern's, and keeps it from parsing hostile
// files as root. It reports whether clamd has to be root all the same.
func confine(cmd *exec.Cmd, values *confValues) (asRoot bool) {
	// In a group of its own, clamd outlives a Ctrl-C until Postern has drained.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if os.Geteuid() != 0 {
		return false
	}
	// Chown fails in a container that has no user but root.
	if !readableByAll(values.DatabaseDir) || os.Chown(values.WorkDir, nobody, nobody) != nil {
		return true
	}
	// clamd's own User option would do this too, but it would clear Pdeathsig.
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	// By way of the open folder, those above it may stay closed to nobody.
	values.DatabaseDir = fmt.Sprintf("/proc/self/fd/%d", signaturesFD)
	return false
}

func readableByAll(dir string) bool {
	allows := func(name string, perm os.FileMode) bool {
		info, err := os.Stat(name)
		return err == nil && info.Mode()&perm == perm
	}
	entries, _ := os.ReadDir(dir)
	return allows(dir, 0o005) && !slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		return slices.Contains(signatureTypes, filepath.Ext(e.Name())) && !allows(filepath.Join(dir, e.Name()), 0o004)
	})
}
