//go:build !linux

package scan

import (
	"os"
	"os/exec"
	"syscall"
)

// confine reports whether clamd will be root. Only Linux can tie its life to
// Postern's; here removeOrphan stops it at the next start.
func confine(cmd *exec.Cmd, _ *confValues) (asRoot bool) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return os.Geteuid() == 0
}
