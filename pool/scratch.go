package pool

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

const scratchPattern = "postern-browser-*"

// A scratch is the temporary folder of an unjailed browser. Its owner holds a
// lock on it, which the kernel drops when the owner dies; that is how sweep
// tells an abandoned folder from one of another running Postern.
type scratch struct {
	path string
	lock *os.File
}

func newScratch() (*scratch, error) {
	for {
		path, err := os.MkdirTemp("", scratchPattern)
		if err != nil {
			return nil, err
		}
		s, err := lockScratch(path)
		if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, fs.ErrNotExist) {
			continue // a sweep came between the two steps
		}
		return s, err
	}
}

// lockScratch takes a folder that is this user's and that nobody holds.
func lockScratch(path string) (*scratch, error) {
	lock, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err = unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		err = unix.Lstat(path, &stat)
	}
	if err == nil && int(stat.Uid) != os.Geteuid() {
		err = fs.ErrPermission
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return &scratch{path, lock}, nil
}

func (s *scratch) folder(name string) (*os.File, error) {
	path := filepath.Join(s.path, name)
	if err := os.Mkdir(path, 0o700); err != nil {
		return nil, err
	}
	return os.Open(path)
}

// size adds up the files in s, passing over those that vanish as it counts.
func (s *scratch) size() (bytes int64) {
	_ = filepath.Walk(s.path, func(_ string, info fs.FileInfo, _ error) error {
		if info != nil {
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

func (s *scratch) remove() {
	_ = os.RemoveAll(s.path) // what stays is swept at the next start
	s.lock.Close()
}

// sweep removes the folders that a killed Postern left.
func sweep(log *slog.Logger) {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if ours, _ := filepath.Match(scratchPattern, entry.Name()); !ours {
			continue
		}
		if s, err := lockScratch(filepath.Join(os.TempDir(), entry.Name())); err == nil {
			log.Info("removing an abandoned browser folder", "path", s.path)
			s.remove()
		}
	}
}
