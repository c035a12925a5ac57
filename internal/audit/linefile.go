package audit

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// A file is what the log needs of an *os.File.
type file interface {
	io.Writer
	Truncate(size int64) error
	Sync() error
	Close() error
}

// createFile makes a new file whose name will outlast a power cut.
func createFile(path string) (file, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := dir.Sync(); err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(path))
	}
	return f, nil
}

// A lineFile grows by whole lines only. Sync may be called at any time; the
// other methods need a lock.
type lineFile struct {
	file
	path string
	size int64 // up to the end of the last whole line
	torn bool  // part of a line lies past size
}

// append writes lines and returns how many bytes of them are kept. After a
// short write the whole lines stay, as a reader may have seen them, and the
// rest is cut off before anything else is written.
func (f *lineFile) append(lines []byte) (int, error) {
	if err := f.mend(); err != nil {
		return 0, err
	}
	n, err := f.Write(lines)
	if err != nil {
		n = bytes.LastIndexByte(lines[:n], '\n') + 1
		f.torn = true
	}
	f.size += int64(n)
	return n, errors.Join(err, f.mend())
}

func (f *lineFile) mend() error {
	if !f.torn {
		return nil
	}
	err := f.Truncate(f.size)
	f.torn = err != nil
	return err
}
