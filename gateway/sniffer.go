package gateway

import (
	"errors"
	"io"
	"iter"

	"postern/internal/fault"
	"postern/scan"
)

// maxEncodedHead is how much of an encoded body may go by before its first
// scan.SniffLen bytes are known. A zstd block, the largest unit, is 128 KiB.
const maxEncodedHead = 1 << 20

// A sniffer collects the decoded start of a body from its bytes as they are on
// the wire. Decoders pull their input, so one runs as a coroutine that is
// suspended whenever it has used up what was fed.
type sniffer struct {
	head []byte // its capacity is scan.SniffLen
	done bool   // head will grow no more
	err  error

	input  []byte
	ended  bool
	fed    int
	resume func() (struct{}, bool) // nil if the body is not encoded
	stop   func()
	yield  func(struct{}) bool
}

// decode puts a decoder for a Content-Encoding ahead of s.
func (s *sniffer) decode(encoding string) error {
	decoded, err := scan.Decode(s, encoding, scan.NoLimit)
	if err != nil {
		return err
	}
	s.resume, s.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer decoded.Close()
		s.yield = yield
		for s.err == nil && len(s.head) < cap(s.head) {
			var n int
			n, s.err = decoded.Read(s.head[len(s.head):cap(s.head)])
			s.head = s.head[:len(s.head)+n]
		}
		if errors.Is(s.err, io.EOF) {
			s.err = nil
		}
	})
	return nil
}

// Read gives the decoder its input.
func (s *sniffer) Read(p []byte) (int, error) {
	for len(s.input) == 0 {
		if s.ended || !s.yield(struct{}{}) {
			return 0, io.EOF
		}
	}
	n := copy(p, s.input)
	s.input = s.input[n:]
	return n, nil
}

// feed takes the body's next bytes, which are its last if ended is set.
func (s *sniffer) feed(p []byte, ended bool) error {
	switch {
	case s.done:
		return nil
	case s.resume == nil:
		s.head = append(s.head, p[:min(len(p), cap(s.head)-len(s.head))]...)
		s.done = ended || len(s.head) == cap(s.head)
		return nil
	}
	s.input, s.ended = p, ended
	_, hungry := s.resume()
	s.done = !hungry
	if s.fed += len(p); hungry && s.fed > maxEncodedHead {
		return fault.New(fault.UpstreamError, "the first %d bytes of the encoded reply hold too little to tell its type", maxEncodedHead)
	}
	return s.err
}

func (s *sniffer) close() {
	if s.stop != nil {
		s.stop()
	}
}
