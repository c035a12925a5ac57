package scan

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// formatVersion is the layout of a quarantine folder:
//
//	format        this number
//	files/ID      the content of each file that is scanning or clean
//	incoming/*/   one scratch folder for each running process
const formatVersion = 1

// prepareFolder creates the layout in dir, or checks that it is one we know.
func prepareFolder(dir string) error {
	name := filepath.Join(dir, "format")
	text, err := os.ReadFile(name)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// An empty file is one that another process is writing just now.
	found := strings.TrimSpace(string(text))
	if found != "" && found != strconv.Itoa(formatVersion) {
		return fmt.Errorf("%s has format %q and this Postern knows format %d: use a newer Postern, or another data folder",
			dir, shorten(found, 20), formatVersion)
	}
	for _, sub := range []string{"files", "incoming"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o700); err != nil {
			return err
		}
	}
	if found != "" {
		return nil
	}
	return os.WriteFile(name, fmt.Appendln(nil, formatVersion), 0o600)
}

// tryLock takes the exclusive lock on f unless someone has it. The kernel lets
// go when f is closed or its process dies, so a lock always has a live holder.
func tryLock(f *os.File) (bool, error) {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, os.NewSyscallError("flock", err)
}

// A scratch is a folder that lasts as long as the process that made it. The
// process keeps it locked, which tells sweepScratch to leave it alone.
type scratch struct {
	dir  string
	lock *os.File
}

func newScratch(parent, prefix string) (*scratch, error) {
	// Until the lock is taken another process may sweep the folder away.
	for {
		dir, err := os.MkdirTemp(parent, prefix)
		if err != nil {
			return nil, err
		}
		lock, err := os.Open(dir)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		locked, err := tryLock(lock)
		if _, gone := os.Lstat(dir); locked && gone == nil {
			return &scratch{dir, lock}, nil
		}
		lock.Close()
		if err != nil {
			return nil, err
		}
	}
}

func (s *scratch) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scratch) remove() error { return errors.Join(os.RemoveAll(s.dir), s.lock.Close()) }

// sweepScratch calls remove for each of this user's scratch folders whose
// process has died. What it cannot remove it leaves for the next sweep.
func sweepScratch(parent, prefix string, remove func(*scratch) error) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		lock, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
		if err != nil {
			continue
		}
		if info, err := lock.Stat(); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() {
			if locked, _ := tryLock(lock); locked {
				_ = remove(&scratch{dir, lock})
			}
		}
		lock.Close()
	}
}
