package pool

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// A handover is what the shim passes out of the jail, before any of Chromium
// has run. A socket stays in the network namespace where it was made, so we
// accept on the jail's loopback while the jail has no route to ours.
type handover struct {
	browser  *os.Process
	listener net.Listener
	folders  []*os.File // scratchMounts, in order
}

func handoverPair() (ours *net.UnixConn, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	near, theirs := os.NewFile(uintptr(fds[0]), "handover"), os.NewFile(uintptr(fds[1]), "handover")
	defer near.Close()
	// With this the kernel tells us the sender's pid, as we would name it.
	if err = unix.SetsockoptInt(fds[0], unix.SOL_SOCKET, unix.SO_PASSCRED, 1); err == nil {
		var conn net.Conn
		if conn, err = net.FileConn(near); err == nil {
			return conn.(*net.UnixConn), theirs, nil
		}
	}
	theirs.Close()
	return nil, nil, err
}

// sendHandover runs in the jail. What it opens is closed by the exec that follows.
func sendHandover(socket int) error {
	listener, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		err = errors.Join(
			unix.Bind(listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: jailPort}),
			unix.Listen(listener, unix.SOMAXCONN))
	}
	if err != nil {
		return fmt.Errorf("opening the listener: %w", err)
	}
	fds := []int{listener}
	for _, path := range scratchMounts {
		fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		if err != nil {
			return fmt.Errorf("opening %s: %w", path, err)
		}
		fds = append(fds, fd)
	}
	return unix.Sendmsg(socket, []byte{0}, unix.UnixRights(fds...), nil, 0)
}

func receiveHandover(ctx context.Context, conn *net.UnixConn) (*handover, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.SetReadDeadline(time.Now()) })()
	const descriptors = 1 + len(scratchMounts)
	control := make([]byte, unix.CmsgSpace(unix.SizeofUcred)+unix.CmsgSpace(4*descriptors))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, errors.Join(ctx.Err(), err)
	}
	messages, err := unix.ParseSocketControlMessage(control[:n])
	if err != nil {
		return nil, err
	}
	var pid int
	var received []*os.File
	for _, m := range messages {
		if sender, err := unix.ParseUnixCredentials(&m); err == nil {
			pid = int(sender.Pid)
		}
		fds, _ := unix.ParseUnixRights(&m) // none in the message with the pid
		for _, fd := range fds {
			received = append(received, os.NewFile(uintptr(fd), "jail"))
		}
	}
	if pid == 0 || len(received) != descriptors {
		closeAll(received)
		return nil, errors.New("the jail handed over too little")
	}
	defer received[0].Close()
	h := &handover{folders: received[1:]}
	if h.listener, err = net.FileListener(received[0]); err != nil {
		closeAll(h.folders)
		return nil, err
	}
	h.browser, _ = os.FindProcess(pid) // never fails on Unix
	return h, nil
}

// stored returns the memory that the jail's files take.
func (h *handover) stored() (bytes int64) {
	const perFile = 1 << 10 // of kernel memory, which an empty file costs too
	for _, folder := range h.folders {
		var fs unix.Statfs_t
		if inFolder(folder, func(dir int) error { return unix.Fstatfs(dir, &fs) }) == nil {
			bytes += int64(fs.Blocks-fs.Bfree)*fs.Bsize + int64(fs.Files-fs.Ffree)*perFile
		}
	}
	return bytes
}

func (h *handover) close() {
	closeAll(h.folders)
	_ = h.browser.Release()
}

func closeAll(files []*os.File) {
	for _, f := range files {
		f.Close()
	}
}
