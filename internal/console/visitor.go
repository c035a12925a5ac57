package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	"postern/internal/config"
)

const signInCookie = "postern_console"

// SignIns keeps who is signed in, for all replicas.
type SignIns interface {
	AddSignIn(ctx context.Context, id string, sealed []byte, expires time.Time) error
	// SignIn returns nil if there is none with this id.
	SignIn(ctx context.Context, id string) (sealed []byte, err error)
	DeleteSignIn(ctx context.Context, id string) error
}

// A signIn is how a person proved who they are. Their roles are not in it: those
// follow from the config in force.
type signIn struct {
	User   string    `json:"user"`
	Since  time.Time `json:"since"`
	Token  string    `json:"token_sha256,omitempty"`
	Issuer string    `json:"issuer,omitempty"`
	Groups []string  `json:"groups,omitempty"`
}

// A cookie is a random key. The database has its hash, and a signIn that is sealed
// under that, so neither reading nor writing the database signs anyone in.
func signInID(key string) string   { return fmt.Sprintf("%x", sha256.Sum256([]byte(key))) }
func signInLabel(id string) string { return "console/v1/sign-in/" + id }

// Visitor returns the user whom r's cookie names, or nil. A reload that takes
// away their token or a role takes it from the cookie too.
func (c *Console) Visitor(r *http.Request) *config.User {
	cfg := c.Sessions.Config()
	key := readCookie(r, cfg, signInCookie)
	if key == "" {
		return nil
	}
	id := signInID(key)
	sealed, err := c.SignIns.SignIn(r.Context(), id)
	var s signIn
	if sealed != nil {
		err = c.unseal(signInLabel(id), sealed, &s)
	}
	if err != nil && r.Context().Err() == nil {
		c.log.Error("cannot read a sign-in to the console", "error", err)
	}
	if sealed == nil || err != nil {
		return nil
	}
	return s.user(cfg)
}

func (s signIn) user(cfg *config.Config) *config.User {
	if time.Since(s.Since) > cfg.Console.SignInLifetime {
		return nil
	}
	if o := cfg.Console.OIDC; o != nil && o.Issuer == s.Issuer {
		u, _ := cfg.Vouched(s.User, s.Groups)
		return u
	}
	if u, ok := cfg.User(s.User); ok && fmt.Sprintf("%x", u.TokenSHA256) == s.Token {
		return u
	}
	return nil
}

// admit puts a sign-in on record, and only then gives the browser its cookie.
func (c *Console) admit(v *visit, s signIn, how, next string) error {
	if err := c.recordVisit(v, "console_sign_in", s.User, how); err != nil {
		return err
	}
	key, lifetime := rand.Text(), v.cfg.Console.SignInLifetime
	id := signInID(key)
	s.Since = time.Now()
	sealed, err := c.seal(signInLabel(id), s)
	if err != nil {
		return err
	}
	if err := c.SignIns.AddSignIn(v.ctx(), id, sealed, s.Since.Add(lifetime)); err != nil {
		return err
	}
	v.setCookie(signInCookie, key, lifetime)
	return v.redirect(localPath(next))
}

func (c *Console) seal(label string, value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return c.Vault.Seal(label, text)
}

func (c *Console) unseal(label string, sealed []byte, value any) error {
	text, err := c.Vault.Open(label, sealed)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, value)
}

func secure(cfg *config.Config) bool {
	return cfg.Listen.Certificate != nil || strings.HasPrefix(cfg.Listen.PublicURL, "https:")
}

// cookieName adds, under TLS, the prefix that keeps a sibling host from setting one.
func cookieName(cfg *config.Config, name string) string {
	if secure(cfg) {
		return "__Host-" + name
	}
	return name
}

func readCookie(r *http.Request, cfg *config.Config, name string) string {
	cookie, err := r.Cookie(cookieName(cfg, name))
	if err != nil {
		return ""
	}
	return cookie.Value
}

// setCookie deletes the cookie if life is negative. It is Lax so that a link in a
// chat message works. A browser sends it to every port of this host.
func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName(v.cfg, name), Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: secure(v.cfg), SameSite: http.SameSiteLaxMode,
	})
}
