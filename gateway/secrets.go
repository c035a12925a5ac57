package gateway

import (
	"bytes"
	"io"
	"net/http"
	"strings"

	"postern/internal/fault"
	"postern/rules"
	"postern/scan"
	"postern/vault"
)

// addSecrets puts real values into out, each use on record before it leaves.
func (x *exchange) addSecrets(out *http.Request, u rules.URL) error {
	if x.peer.Secrets == nil && len(x.st.Secrets) == 0 {
		return nil
	}
	x.origin = u.Origin()
	swapped, err := x.peer.Secrets.Swap(out, x.origin, u.Path())
	if err != nil {
		return err
	}
	for _, name := range swapped {
		if err := x.useSecret(name, string(vault.FieldPassword)); err != nil {
			return err
		}
	}
	for _, secret := range x.st.secretsAt(x.peer.Scope, x.origin) {
		x.fillable = x.peer.Secrets != nil
		// In a browser any page could send a request to the origin, and spend
		// the secret as it would a cookie.
		if secret.Header == "" || x.peer.Browser || !u.Secure() {
			continue
		}
		if err := x.useSecret(secret.Name, "header"); err != nil {
			return err
		}
		value, scrubber, err := x.g.cfg.Vault.Header(x.ctx, secret)
		if err != nil {
			return err
		}
		out.Header.Set(secret.Header, value.Reveal())
		x.injected = x.injected.Join(scrubber)
	}

	// Ask for nothing that hides a secret from the scrubber: a slice of one is
	// not recognised, nor one that is compressed message by message.
	if x.scrubber() != nil {
		out.Header.Del("Range")
		out.Header.Del("If-Range")
	}
	if x.guarded() {
		out.Header.Del("Sec-Websocket-Extensions")
		out.Header.Del("Grpc-Accept-Encoding")
	}
	return nil
}

func (x *exchange) useSecret(name, field string) error {
	in := x.peer.input(rules.StageSecret)
	in.Secret = &rules.Secret{Name: name, Field: field, Origin: x.origin}
	_, err := x.g.decide(x.ctx, x.st, &in, x.peer.Secrets)
	return err
}

// scrubber returns what must now be kept out of the origin's replies, or nil.
func (x *exchange) scrubber() *vault.Scrubber {
	if x.origin == "" {
		return nil
	}
	return x.injected.Join(x.peer.Secrets.Scrubber(x.origin))
}

// guarded reports whether the origin has a secret of the client's, or may get
// one while a stream from it is open.
func (x *exchange) guarded() bool { return x.fillable || x.scrubber() != nil }

// scrubReply takes secrets out of resp's headers, and has them taken out of
// its body, which is then decoded and has no Content-Length header.
func (x *exchange) scrubReply(resp *http.Response, bodiless bool) error {
	scrubber := x.scrubber()
	scrubber.Header(resp.Header)
	mayLast := x.fillable && resp.ContentLength < 0 && resp.StatusCode != http.StatusPartialContent
	if bodiless || scrubber == nil && !mayLast {
		return nil
	}
	if why := unscrubbable(resp); why != "" && scrubber != nil {
		return fault.New(fault.SecretNotAllowed, "%s has a secret of this client's, and its reply cannot be checked for it: %s", x.origin, why)
	}
	decoded, err := scan.Decode(resp.Body, contentEncoding(resp.Header), scan.NoLimit)
	if err != nil {
		return err
	}
	resp.Body = &scrubbedBody{
		Reader: x.injected.Reader(decoded), wire: x.peer.Secrets, origin: x.origin,
		decoder: decoded, raw: resp.Body,
	}
	dropEncoding(resp.Header)
	resp.Header.Del("Content-Length")
	return nil
}

func unscrubbable(resp *http.Response) string {
	contentType := strings.ToLower(strings.Join(resp.Header["Content-Type"], ","))
	switch grpc := resp.Header.Get("Grpc-Encoding"); {
	case resp.StatusCode == http.StatusPartialContent:
		return "it is only a part"
	case grpc != "" && grpc != "identity":
		return "its messages are compressed"
	case strings.Contains(contentType, "utf-16"), strings.Contains(contentType, "utf-32"):
		return "its text is in UTF-16 or UTF-32"
	}
	return ""
}

// A scrubbedBody follows a session's fills, so that a stream opened before a
// password was typed cannot echo it afterwards.
type scrubbedBody struct {
	io.Reader
	wire         *vault.Wire
	origin       string
	applied      *vault.Scrubber
	decoder, raw io.Closer
}

func (b *scrubbedBody) Read(p []byte) (int, error) {
	var unchecked []byte
	for {
		if now := b.wire.Scrubber(b.origin); now != b.applied {
			b.Reader, b.applied = now.Reader(io.MultiReader(bytes.NewReader(unchecked), b.Reader)), now
		}
		n, err := b.Reader.Read(p)
		if b.wire.Scrubber(b.origin) == b.applied {
			return n, err
		}
		unchecked = bytes.Clone(p[:n]) // the fill came while we waited
	}
}

func (b *scrubbedBody) Close() error {
	b.decoder.Close()
	return b.raw.Close()
}
