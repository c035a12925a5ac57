package pool

import (
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path"
	"regexp"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"postern/internal/fault"
)

// maxFileName is the longest name that file systems take, in bytes.
const maxFileName = 255

var guidPattern = regexp.MustCompile(`^[0-9a-fA-F-]{36}$`)

// files are the two folders that a browser shares with us. The browser may be
// in an attacker's hands, so they are reached only by descriptor, one name at a
// time, and no link is followed.
type files struct {
	downloads, uploads *os.File
	root               string // their parent, as the browser sees it
	space              int64
	uploaded           atomic.Int64
	// asOwner runs a function with the browser's file-system identity.
	asOwner func(func() error) error
}

func (f *files) close() {
	f.downloads.Close()
	f.uploads.Close()
}

// DownloadDir returns the folder, as the browser sees it, to give to
// Browser.setDownloadBehavior with the behavior allowAndName.
func (b *Browser) DownloadDir() string { return path.Join(b.files.root, "downloads") }

// TakeDownload removes the finished download with this GUID from the browser's
// folder and returns its content. Its space is free once that is closed.
func (b *Browser) TakeDownload(guid string) (io.ReadCloser, error) {
	if !guidPattern.MatchString(guid) {
		return nil, fault.New(fault.InvalidRequest, "a download's id is not a GUID")
	}
	// Without O_NONBLOCK, a FIFO under that name would hang the open.
	f, err := openAt(b.files.downloads, guid, unix.O_RDONLY|unix.O_NONBLOCK)
	_ = inFolder(b.files.downloads, func(dir int) error { return unix.Unlinkat(dir, guid, 0) }) // the open has the error
	if err != nil {
		return nil, fault.New(fault.NotFound, "the browser saved no such file").WithCause(err)
	}
	info, err := f.Stat()
	switch {
	case err != nil || !info.Mode().IsRegular():
		f.Close()
		return nil, fault.New(fault.NotFound, "what the browser saved is not a file").WithCause(err)
	case info.Size() > b.files.space: // a sparse file can be larger than its folder
		f.Close()
		return nil, b.files.tooLarge("downloads")
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(f, info.Size()), f}, nil
}

// PutUpload copies content to where the browser can read it, for as long as the
// browser lives, and returns the path to give to DOM.setFileInputFiles. A page
// sees the file under name, less what a file's name cannot hold.
func (b *Browser) PutUpload(name string, content io.Reader) (string, error) {
	folder, name := rand.Text(), fileName(name)
	var f *os.File
	err := b.files.asOwner(func() error {
		if err := inFolder(b.files.uploads, func(dir int) error { return unix.Mkdirat(dir, folder, 0o700) }); err != nil {
			return err
		}
		dir, err := openAt(b.files.uploads, folder, unix.O_RDONLY|unix.O_DIRECTORY)
		if err != nil {
			return err
		}
		defer dir.Close()
		f, err = openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
		return err
	})
	if err != nil {
		return "", fault.New(fault.SessionLost, "the browser takes no more files").WithCause(err)
	}
	defer f.Close()

	n, err := io.Copy(f, io.LimitReader(content, b.files.space-b.files.uploaded.Load()+1))
	if total := b.files.uploaded.Add(n); total > b.files.space || errors.Is(err, unix.ENOSPC) {
		err = b.files.tooLarge("uploads")
	}
	if err != nil {
		b.files.uploaded.Add(-n)
		return "", errors.Join(err, f.Truncate(0))
	}
	return path.Join(b.files.root, "uploads", folder, name), nil
}

func (f *files) tooLarge(what string) error {
	return fault.New(fault.FileTooLarge, "a browser has room for %d bytes of %s", f.space, what)
}

// fileName makes one path element of a label. A long one keeps its end, where
// the extension is.
func fileName(label string) string {
	name := strings.Map(func(r rune) rune {
		if r == '/' || r == '\\' || r < ' ' {
			return '_'
		}
		return r
	}, label)
	name = strings.ToValidUTF8(name[max(0, len(name)-maxFileName):], "")
	if name == "" || name == "." || name == ".." {
		return "file"
	}
	return name
}

func openAt(folder *os.File, name string, flags int) (f *os.File, err error) {
	err = inFolder(folder, func(dir int) error {
		fd, err := unix.Openat(dir, name, flags|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600)
		if err == nil {
			f = os.NewFile(uintptr(fd), name)
		}
		return err
	})
	return f, err
}

// inFolder calls do with a descriptor that stays open until it returns, even if
// the browser ends meanwhile.
func inFolder(folder *os.File, do func(dir int) error) error {
	raw, err := folder.SyscallConn()
	if err != nil {
		return err
	}
	if closed := raw.Control(func(fd uintptr) { err = do(int(fd)) }); closed != nil {
		return closed
	}
	return err
}
