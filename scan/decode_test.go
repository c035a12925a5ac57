package scan_test

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"postern/internal/fault"
	"postern/scan"
)

type encoder interface {
	io.WriteCloser
	Flush() error
}

var encoders = map[string]func(io.Writer) encoder{
	"gzip":        func(w io.Writer) encoder { return gzip.NewWriter(w) },
	"deflate":     func(w io.Writer) encoder { return zlib.NewWriter(w) },
	"raw deflate": func(w io.Writer) encoder { return must(flate.NewWriter(w, 5)) },
	"br":          func(w io.Writer) encoder { return brotli.NewWriterLevel(w, 2) },
	"zstd":        func(w io.Writer) encoder { return must(zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))) },
}

func encode(format, text string) string {
	var buf bytes.Buffer
	w := encoders[format](&buf)
	must(io.WriteString(w, text))
	w.Close()
	return buf.String()
}

func decode(r io.Reader, encoding string, limit int) (string, error) {
	d, err := scan.Decode(r, encoding, int64(limit))
	if err != nil {
		return "", err
	}
	defer d.Close()
	text, err := io.ReadAll(d)
	return string(text), err
}

func TestDecode(t *testing.T) {
	text := strings.Repeat(noise(3000), 60)
	for format := range encoders {
		t.Run(format, func(t *testing.T) {
			encoding, data := strings.TrimPrefix(format, "raw "), encode(format, text)
			// Each step leaves a used decoder in the pool for this to pick up.
			whole := func(r io.Reader) {
				t.Helper()
				if got, err := decode(r, encoding, len(text)); err != nil || got != text {
					t.Fatalf("got %d bytes and %v, want %d", len(got), err, len(text))
				}
			}
			whole(iotest.OneByteReader(strings.NewReader(data)))

			_, err := decode(strings.NewReader(data), encoding, len(text)-1)
			wantCode(t, err, fault.FileTooLarge)
			whole(iotest.DataErrReader(strings.NewReader(data)))

			for _, bad := range []string{data[:1], data[:len(data)/2], data[:len(data)-1], data + "x", data + "more after the end"} {
				_, err = decode(iotest.OneByteReader(strings.NewReader(bad)), encoding, len(text))
				wantCode(t, err, fault.UpstreamError)
				_, err = decode(strings.NewReader(bad), encoding, len(text))
				wantCode(t, err, fault.UpstreamError)
				whole(strings.NewReader(data))
			}

			broken := errors.New("connection lost")
			if _, err := decode(io.MultiReader(strings.NewReader(data[:100]), iotest.ErrReader(broken)), encoding, len(text)); !errors.Is(err, broken) {
				t.Errorf("got %v, want the source's error", err)
			}
			whole(strings.NewReader(data))

			head := must(scan.Decode(strings.NewReader(data), encoding, scan.NoLimit))
			must(head.Read(make([]byte, 10)))
			head.Close()
			whole(strings.NewReader(data))
			if n, err := head.Read(make([]byte, 10)); n != 0 || err == nil {
				t.Errorf("read %d bytes after Close", n)
			}

			if got, err := decode(strings.NewReader(""), encoding, 0); got != "" || err != nil {
				t.Errorf("an empty body gave %q and %v", got, err)
			}
		})
	}
}

// dry is a stream on which nothing more has come.
type dry struct {
	bytes.Buffer
	t *testing.T
}

func (d *dry) Read(p []byte) (int, error) {
	if d.Len() == 0 {
		d.t.Fatal("the decoder waited for input that it did not need")
	}
	return d.Buffer.Read(p)
}

func TestDecodeReturnsWhatWasFlushed(t *testing.T) {
	events := func(t *testing.T, encoding string, wire *dry, send func(string)) {
		d := must(scan.Decode(wire, encoding, scan.NoLimit))
		defer d.Close()
		buf := make([]byte, 4096)
		for _, event := range []string{"data: 1\n\n", "data: 2\n\n", "x"} {
			send(event)
			if n, err := d.Read(buf); err != nil || string(buf[:n]) != event {
				t.Fatalf("got %q and %v, want %q", buf[:n], err, event)
			}
		}
	}
	for format, newEncoder := range encoders {
		t.Run(format, func(t *testing.T) {
			wire := &dry{t: t}
			w := newEncoder(wire)
			events(t, strings.TrimPrefix(format, "raw "), wire, func(event string) {
				must(io.WriteString(w, event))
				w.Flush()
			})
		})
	}
	t.Run("a gzip member each", func(t *testing.T) {
		wire := &dry{t: t}
		events(t, "gzip", wire, func(event string) { wire.WriteString(encode("gzip", event)) })
	})
}

func TestDecodeHeader(t *testing.T) {
	if got, err := decode(strings.NewReader(encode("br", encode("gzip", "hi"))), " X-GZip ,identity,, br", 2); got != "hi" || err != nil {
		t.Errorf("stacked encodings gave %q and %v", got, err)
	}
	for _, encoding := range []string{"compress", "gzip, dcb", "gzip;q=1", "br,br,br,br"} {
		_, err := scan.Decode(strings.NewReader(""), encoding, 1)
		wantCode(t, err, fault.UpstreamError)
	}
}

func TestDecodeBoundsItsWork(t *testing.T) {
	_, err := decode(strings.NewReader("abc"), "", 2)
	wantCode(t, err, fault.FileTooLarge)

	emptyBlocks := strings.Repeat("\x00\x00\x00\xff\xff", 300_000)
	_, err = decode(strings.NewReader(encode("gzip", emptyBlocks)), "deflate, gzip", 100)
	wantCode(t, err, fault.FileTooLarge)

	frame := func(window string) io.Reader {
		return strings.NewReader("\x28\xb5\x2f\xfd\x00" + window + "\x09\x00\x00x")
	}
	if got, err := decode(frame("\x68"), "zstd", 1); got != "x" || err != nil {
		t.Errorf("a window of 8 MiB gave %q and %v", got, err)
	}
	_, err = decode(frame("\x70"), "zstd", 1)
	wantCode(t, err, fault.UpstreamError)
}

func FuzzDecode(f *testing.F) {
	for format := range encoders {
		f.Add(encode(format, "hello hello"), strings.TrimPrefix(format, "raw "))
	}
	f.Fuzz(func(t *testing.T, data, encoding string) {
		got, err := decode(strings.NewReader(data), encoding, 1000)
		if len(got) > 1000 || err != nil && fault.From(err).Code == fault.Internal {
			t.Errorf("got %d bytes and %v", len(got), err)
		}
	})
}

func BenchmarkDecodeHead(b *testing.B) {
	var page strings.Builder
	for _, c := range []byte(noise(4000)) {
		page.WriteString("<li>item " + strings.Repeat(string('a'+rune(c%26)), int(c%9)) + "</li>\n")
	}
	for _, format := range []string{"gzip", "br", "zstd"} {
		data, head := encode(format, page.String()), make([]byte, scan.SniffLen)
		b.Run(format, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				d := must(scan.Decode(strings.NewReader(data), format, scan.NoLimit))
				must(io.ReadFull(d, head))
				d.Close()
			}
		})
	}
}
