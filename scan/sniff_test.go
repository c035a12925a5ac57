package scan_test

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"postern/scan"
)

const (
	pdf    = "%PDF-1.7\n%\xe2\xe3\xcf\xd3\n1 0 obj\n<< /Type /Catalog >>\nendobj\n"
	png    = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	octets = "application/octet-stream"
)

func tarOf(name string) string {
	var buf bytes.Buffer
	w := tar.NewWriter(&buf)
	_ = w.WriteHeader(&tar.Header{Name: name})
	w.Close()
	return buf.String()
}

var samples = []struct {
	name, head, mime string
	kind             scan.Kind
}{
	{"empty", "", "text/plain", ""},
	{"page", "\ufeff\n<!doctype html><title>x</title>", "text/html", ""},
	{"page after a comment", "<!-- hi -->\n<html>", "text/html", ""},
	{"page that shows a PDF", "<html><pre>\n" + pdf, "text/html", ""},
	{"page with a NUL", "<html>\x00 about %PDF-1.7 files", "text/html", ""},
	{"script", "(function(a,b){\nreturn a,b\n})()\n", "text/plain", ""},
	{"script that writes a PDF", "const head = `" + pdf + "`", "text/plain", ""},
	{"script that begins with MZ", "MZ.init();", "text/plain", ""},
	{"text that begins with BZh", "BZh is a magic number", "text/plain", ""},
	{"text that begins as cpio does", "070701,42\n070702,43\n", "text/plain", ""},
	{"text that mentions PDF", "Files begin with %PDF-1.7\nand end with %%EOF", "text/plain", ""},
	{"UTF-16", "\xff\xfeh\x00i\x00", octets, ""},
	{"JSON", `{ "magic": "%PDF-1.4" }`, "application/json", ""},
	{"JSON list", "[\n  {\"a\": 1},\n{\"a\": 2}]", "application/json", ""},
	{"NDJSON", "{\"a\":1}\n{\"a\":2}\n", "application/x-ndjson", ""},
	{"events", "data: MZ\n\n", "text/plain", ""},
	{"SVG", "<?xml version=\"1.0\"?>\n<!-- x --><svg/>", "image/svg+xml", ""},
	{"XML", `<?xml version="1.0"?><a/>`, "text/xml", ""},
	{"shell", "#!/bin/sh\necho\n", "text/x-shellscript", ""},
	{"PNG", png, "image/png", ""},
	{"JPEG that embeds a PDF", "\xff\xd8\xff\xe0\x00\x10JFIF\x00" + pdf, "image/jpeg", ""},
	{"WOFF2", "wOF2\x00\x01\x00\x00", "font/woff2", ""},
	{"MP4", "\x00\x00\x00\x18ftypmp42\x00\x00\x00\x00mp42isom", "video/mp4", ""},
	{"wasm", "\x00asm\x01\x00\x00\x00", "application/wasm", ""},
	{"git pack", "PACK\x00\x00\x00\x02\x00\x00\x00\x03\x90x\x01" + pdf, octets, ""},
	{"git reply", "0008NAK\n2005\x01PACK\x00\x00\x00\x02" + pdf, octets, ""},
	{"gRPC", "\x00\x00\x00\x00\x3a\x0a\x38" + pdf, octets, ""},
	{"gRPC, compressed", "\x01\x00\x00\x00\x20\x1f\x8b\x08\x00", octets, ""},

	{"PDF", pdf, "application/pdf", scan.PDF},
	{"PDF with a stream", pdf + "stream\n\x00\x01", "application/pdf", scan.PDF},
	{"PDF after text", "Notice: junk\n" + pdf, "application/pdf", scan.PDF},
	{"PDF after bytes", "\x02\x03\x04" + pdf, "application/pdf", scan.PDF},
	{"PE", "MZ\x90\x00\x03\x00", "application/vnd.microsoft.portable-executable", scan.Executable},
	{"PE that embeds a PDF", "MZ\x90\x00" + pdf, "application/vnd.microsoft.portable-executable", scan.Executable},
	{"ELF", "\x7fELF\x02\x01\x01" + strings.Repeat("\x00", 9) + "\x02\x00\x3e\x00", "application/x-executable", scan.Executable},
	{"Mach-O", "\xcf\xfa\xed\xfe\x0c\x00\x00\x01", "application/x-mach-binary", scan.Executable},
	{"jar", zipOf("META-INF/MANIFEST.MF", "x"), "application/java-archive", scan.Executable},
	{"zip", zipOf("a", "b"), "application/zip", scan.Archive},
	{"gzip", encode("gzip", "x"), "application/gzip", scan.Archive},
	{"7z", "7z\xbc\xaf\x27\x1c\x00\x04", "application/x-7z-compressed", scan.Archive},
	{"deb", "!<arch>\ndebian-binary   0", "application/vnd.debian.binary-package", scan.Archive},
	{"tar named like a picture", tarOf("GIF89a"), "application/x-tar", scan.Archive},
	{"docx", zipOf("[Content_Types].xml", "x", "word/document.xml", "y"), "application/vnd.openxmlformats-officedocument.wordprocessingml.document", scan.Office},
	{"OLE", "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00", "application/x-ole-storage", scan.Office},
	{"RTF", `{\rtf1\ansi}`, "text/rtf", scan.Office},
}

func TestSniff(t *testing.T) {
	for _, s := range samples {
		if got, want := scan.Sniff([]byte(s.head)), (scan.Type{MIME: s.mime, Kind: s.kind}); got != want {
			t.Errorf("%s: got %v, want %v", s.name, got, want)
		}
	}
}

// The gateway sniffs a stream again as it grows, so no start of one may raise an alarm.
func TestSniffPartOfAStream(t *testing.T) {
	for _, s := range samples {
		for n := range len(s.head) {
			if got := scan.Sniff([]byte(s.head[:n])); s.kind == "" && got.IsFile() {
				t.Errorf("%s: the first %d bytes are %v", s.name, n, got)
			}
		}
	}
}

func FuzzSniff(f *testing.F) {
	for _, s := range samples {
		f.Add([]byte(s.head))
	}
	f.Fuzz(func(t *testing.T, head []byte) {
		if got := scan.Sniff(head).MIME; got != strings.ToLower(got) || strings.Count(got, "/") != 1 || strings.ContainsAny(got, "; ") {
			t.Errorf("got the type %q", got)
		}
	})
}

func BenchmarkSniff(b *testing.B) {
	text := strings.Repeat("some words, and more of them; ", 200)
	for _, s := range [][2]string{
		{"html", "<!doctype html>" + text}, {"script", "(()=>{" + text}, {"json", `{"a":"` + text}, {"svg", "<svg>" + text},
		{"png", png + noise(4000)}, {"jpeg", "\xff\xd8\xff\xe0\x00" + noise(4000)}, {"woff2", "wOF2\x00\x01\x00\x00" + noise(4000)},
		{"unknown", noise(4000)},
	} {
		head := []byte(s[1])
		b.Run(s[0], func(b *testing.B) {
			for b.Loop() {
				scan.Sniff(head)
			}
		})
	}
}

var names = map[string]string{
	"Rechnung für März.pdf":           "Rechnung für März.pdf",
	"../../etc/passwd":                "passwd",
	`C:\Users\x\a.txt`:                "a.txt",
	"photo\u202egpj.exe":              "photogpj.exe",
	"a\r\n\x1b[2J\x00b":               "a[2Jb",
	"\"a\".txt:stream":                "_a_.txt_stream",
	".bashrc":                         "bashrc",
	"-rf":                             "rf",
	"a.exe. ":                         "a.exe",
	"..":                              "file",
	"":                                "file",
	strings.Repeat("é", 300) + ".exe": strings.Repeat("é", 96) + "….exe",
}

func TestCleanName(t *testing.T) {
	for name, want := range names {
		if got := scan.CleanName(name); got != want {
			t.Errorf("CleanName(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzCleanName(f *testing.F) {
	for name := range names {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		got := scan.CleanName(name)
		hidden := strings.ContainsFunc(got, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) })
		if got == "" || len(got) > 200 || hidden || !utf8.ValidString(got) || strings.ContainsAny(got, `/\`) || scan.CleanName(got) != got {
			t.Errorf("CleanName(%q) = %q", name, got)
		}
	})
}
