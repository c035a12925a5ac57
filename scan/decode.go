package scan

import (
	"errors"
	"io"
	"math"
	"slices"
	"strings"
	"sync"

	"postern/internal/fault"
)

// NoLimit is the limit to give Decode for a stream that is never held.
const NoLimit = math.MaxInt64

// maxEncodings is how many encodings may be stacked on one body.
const maxEncodings = 3

// Decode returns what r holds once contentEncoding, the comma-separated values
// of that header, is undone. An unknown encoding is an upstream_error.
//
// Decode itself reads nothing, and each Read returns what the sender has
// flushed without waiting for more. Reading fails with file_too_large once
// there are more than limit decoded bytes, with upstream_error if the data is
// damaged, cut short or followed by anything else, and with r's own errors as
// they are. An empty r is an empty body.
//
// Close recycles the decoders and leaves r open.
func Decode(r io.Reader, contentEncoding string, limit int64) (io.ReadCloser, error) {
	var names []string
	for name := range strings.SplitSeq(strings.ToLower(contentEncoding), ",") {
		name = strings.TrimSpace(name)
		switch {
		case name == "" || name == "identity":
			continue
		case codecs[name] == nil:
			return nil, fault.New(fault.UpstreamError, "the reply has the unknown Content-Encoding %q", shorten(name, 40)).
				WithHint("Postern can look inside gzip, deflate, br and zstd")
		case len(names) == maxEncodings:
			return nil, fault.New(fault.UpstreamError, "the reply is encoded more than %d times over", maxEncodings)
		}
		names = append(names, name)
	}

	// Every layer's input is bounded too, or gigabytes of empty blocks would
	// be worked through without ever yielding a byte to count.
	encodedLimit := 2*min(limit, NoLimit/4) + 1<<20
	d := &decoder{}
	for _, name := range slices.Backward(names) {
		l := &layer{name: name, src: limited{r: r, left: encodedLimit, limit: limit}}
		d.layers = append(d.layers, l)
		r = l
	}
	d.out = limited{r: r, left: max(limit, 0), limit: limit}
	return d, nil
}

type decoder struct {
	mu     sync.Mutex // held while a Read uses the layers
	out    limited
	layers []*layer
}

func (d *decoder) Read(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.out.Read(p)
}

func (d *decoder) Close() error {
	// net/http may close a body while it is being read. A decoder in use must
	// not pass to another reply, so that one is left to the collector.
	if !d.mu.TryLock() {
		return nil
	}
	defer d.mu.Unlock()
	for _, l := range d.layers {
		l.recycle()
	}
	d.out.err = io.ErrClosedPipe
	return nil
}

// limited is an io.LimitedReader that fails where that one would end.
type limited struct {
	r           io.Reader
	left, limit int64
	err         error
}

func (l *limited) Read(p []byte) (n int, err error) {
	if l.err != nil || len(p) == 0 {
		return 0, l.err
	}
	n, l.err = l.r.Read(p)
	if int64(n) > l.left {
		n, l.err = int(l.left), errTooLarge(l.limit)
	}
	l.left -= int64(n)
	return n, l.err
}

// A layer undoes one encoding.
type layer struct {
	name string
	src  limited
	*workspace
	out io.Reader
}

func (l *layer) Read(p []byte) (n int, err error) {
	if l.workspace == nil {
		l.workspace = workspaces[l.name].Get().(*workspace)
		l.in.Reset(&l.src)
		if _, err := l.in.Peek(1); err != nil {
			return 0, err
		}
		if l.out, err = codecs[l.name](l.workspace); err != nil {
			return 0, l.explain(err)
		}
	}
	n, err = l.out.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		err = l.explain(err)
	}
	return n, err
}

// explain blames the source if it failed, and otherwise the data.
func (l *layer) explain(err error) error {
	if l.src.err != nil && l.src.err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return l.src.err
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return fault.New(fault.UpstreamError, "the reply is not valid %s: %v", l.name, err).WithCause(err)
}

func (l *layer) recycle() {
	if l.workspace != nil {
		l.in.Reset(nil)
		workspaces[l.name].Put(l.workspace)
		l.workspace, l.out = nil, nil
	}
}
