package audit

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
)

const readBlock = 64 << 10

var errLongLine = fmt.Errorf("a line is longer than the limit of %d bytes", maxRecordBytes)

// A line is one whole line of a file. What follows the last newline is not a
// line: it is being written, or a crash tore it.
type line struct {
	text []byte // without its newline; good until the next line is read
	end  int64  // the offset just past its newline
}

// linesForward yields the lines of a file that lie between two offsets.
func linesForward(path string, from, to int64) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		f, err := os.Open(path)
		if err != nil {
			yield(line{}, err)
			return
		}
		defer f.Close()
		s := bufio.NewScanner(io.NewSectionReader(f, from, to-from))
		s.Buffer(make([]byte, min(readBlock, max(to-from, 0)+1)), maxRecordBytes)
		s.Split(func(data []byte, _ bool) (int, []byte, error) {
			if i := bytes.IndexByte(data, '\n'); i >= 0 {
				return i + 1, data[:i], nil
			}
			return 0, nil, nil
		})
		for end := from; s.Scan(); {
			end += int64(len(s.Bytes())) + 1
			if !yield(line{s.Bytes(), end}, nil) {
				return
			}
		}
		if err := s.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(line{}, fmt.Errorf("%s: %w", path, errLongLine))
		} else if err != nil {
			yield(line{}, err)
		}
	}
}

// linesBackward yields the lines in the first size bytes of a file, last first.
func linesBackward(path string, size int64) iter.Seq2[line, error] {
	return func(yield func(line, error) bool) {
		f, err := os.Open(path)
		if err != nil {
			yield(line{}, err)
			return
		}
		defer f.Close()
		// rest holds the bytes from start that have not been yielded.
		var rest, spare []byte
		for start := size; start > 0; {
			if len(rest) > maxRecordBytes {
				yield(line{}, fmt.Errorf("%s: %w", path, errLongLine))
				return
			}
			n := min(start, int64(max(readBlock, len(rest))))
			start -= n
			block := append(append(spare[:0], make([]byte, n)...), rest...)
			// A torn end may have been cut off since size was taken.
			if _, err := f.ReadAt(block[:n], start); err != nil && err != io.EOF {
				yield(line{}, err)
				return
			}
			spare, rest = rest, block[:bytes.LastIndexByte(block, '\n')+1]
			for len(rest) > 0 {
				from := bytes.LastIndexByte(rest[:len(rest)-1], '\n') + 1
				if from == 0 && start > 0 {
					break // the line may begin in the block before
				}
				if !yield(line{rest[from : len(rest)-1], start + int64(len(rest))}, nil) {
					return
				}
				rest = rest[:from]
			}
		}
	}
}
