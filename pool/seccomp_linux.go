package pool

import (
	"encoding/binary"
	"os"
	"runtime"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in the kernel's struct seccomp_data, on a little-endian machine.
const (
	offsetCall     = 0
	offsetArch     = 4
	offsetFirstArg = 16
)

// x32Calls is the bit that marks a second numbering of system calls on amd64.
const x32Calls = 0x40000000

var auditArch = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// deniedCalls reach past namespaces, and Chromium needs none of them. io_uring
// would make sockets without the call that is filtered here.
var deniedCalls = []uint32{
	unix.SYS_IO_URING_SETUP,
	unix.SYS_ADD_KEY, unix.SYS_KEYCTL, unix.SYS_REQUEST_KEY,
	unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
}

// seccompProgram allows only sockets that a network namespace holds in: vsock,
// for one, would reach the hypervisor. Leaving out netlink has a second use.
// Chromium cannot then see that it has only loopback, which would make
// navigator.onLine false.
func seccompProgram(arch uint32) []bpf.Instruction {
	allow := bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	fail := func(errno unix.Errno) bpf.Instruction {
		return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	var program []bpf.Instruction
	load := func(offset uint32) { program = append(program, bpf.LoadAbsolute{Off: offset, Size: 4}) }
	when := func(test bpf.JumpTest, value uint32, verdict bpf.Instruction) {
		program = append(program, bpf.JumpIf{Cond: test, Val: value, SkipFalse: 1}, verdict)
	}

	load(offsetArch)
	when(bpf.JumpNotEqual, arch, fail(unix.ENOSYS))
	load(offsetCall)
	when(bpf.JumpGreaterOrEqual, x32Calls, fail(unix.ENOSYS))
	for _, call := range deniedCalls {
		when(bpf.JumpEqual, call, fail(unix.ENOSYS))
	}
	when(bpf.JumpNotEqual, unix.SYS_SOCKET, allow)
	load(offsetFirstArg)
	for _, family := range []uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6} {
		when(bpf.JumpEqual, family, allow)
	}
	return append(program, fail(unix.EAFNOSUPPORT))
}

// seccompFilter returns a pipe from which bubblewrap reads the compiled program.
func seccompFilter() (*os.File, error) {
	arch, ok := auditArch[runtime.GOARCH]
	if !ok {
		return nil, unavailable("the jail runs on amd64 and arm64, not on %s", runtime.GOARCH).
			WithHint("use such a machine" + orFlags)
	}
	compiled, err := bpf.Assemble(seccompProgram(arch))
	if err != nil {
		return nil, err
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	if err := binary.Write(w, binary.NativeEndian, compiled); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}
