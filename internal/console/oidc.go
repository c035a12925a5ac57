package console

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"postern/internal/config"
	"postern/internal/fault"
)

const (
	flowCookie = "postern_oidc"
	flowLabel  = "console/v1/oidc-flow"
	flowLife   = 10 * time.Minute
	// maxNextBytes keeps the flow within the size of a cookie.
	maxNextBytes = 1500

	providerTimeout = 15 * time.Second
)

// A flow is a sign-in that has gone to the provider. It waits in a sealed cookie,
// which ties the answer to the browser that asked, on whichever replica it lands.
type flow struct {
	State    string    `json:"state"`
	Nonce    string    `json:"nonce"`
	Verifier string    `json:"verifier"`
	Next     string    `json:"next"`
	Expires  time.Time `json:"expires"`
}

// provider remembers what discovery found, until the config is reloaded.
type provider struct {
	mu    sync.Mutex
	of    *config.OIDC
	found *oidc.Provider
}

// discover also returns the context for further calls to the provider.
func (p *provider) discover(ctx context.Context, o *config.OIDC) (context.Context, *oidc.Provider, error) {
	ctx = oidc.ClientContext(ctx, &http.Client{
		Timeout:   providerTimeout,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: o.Roots}, DisableKeepAlives: true},
	})
	p.mu.Lock()
	of, found := p.of, p.found
	p.mu.Unlock()
	if of == o {
		return ctx, found, nil
	}
	found, err := oidc.NewProvider(ctx, o.Issuer)
	if err != nil {
		return nil, nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.of, p.found = o, found
	return ctx, found, nil
}

func (c *Console) oauthClient(o *config.OIDC, p *oidc.Provider) *oauth2.Config {
	return &oauth2.Config{
		ClientID: o.ClientID, Endpoint: p.Endpoint(), Scopes: append([]string{oidc.ScopeOpenID}, o.Scopes...),
		RedirectURL: c.Sessions.BaseURL() + "/console/oidc/callback",
	}
}

var errNoOIDC = fault.New(fault.NotFound, "single sign-on is not set up")

func (c *Console) startOIDC(v *visit) error {
	o, next := v.cfg.Console.OIDC, v.r.URL.Query().Get("next")
	if o == nil {
		return errNoOIDC
	}
	_, p, err := c.provider.discover(v.ctx(), o)
	if err != nil {
		c.log.Error("cannot reach the identity provider", "error", err)
		return c.showSignIn(v, next, fault.New(fault.UpstreamError, "the identity provider does not answer; Postern's own log has the cause"))
	}
	if len(next) > maxNextBytes {
		next = ""
	}
	f := flow{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Next: next, Expires: time.Now().Add(flowLife)}
	sealed, err := c.seal(flowLabel, f)
	if err != nil {
		return err
	}
	v.setCookie(flowCookie, base64.RawURLEncoding.EncodeToString(sealed), flowLife)
	return v.redirect(c.oauthClient(o, p).AuthCodeURL(f.State, oidc.Nonce(f.Nonce), oauth2.S256ChallengeOption(f.Verifier)))
}

func (c *Console) finishOIDC(v *visit) error {
	o, query := v.cfg.Console.OIDC, v.r.URL.Query()
	if o == nil {
		return errNoOIDC
	}
	var f flow
	sealed, err := base64.RawURLEncoding.DecodeString(readCookie(v.r, v.cfg, flowCookie))
	if err != nil || c.unseal(flowLabel, sealed, &f) != nil || f.State != query.Get("state") || time.Now().After(f.Expires) {
		return c.turnAway(v, "", "", fault.New(fault.Unauthorized, "this sign-in was not started in this browser, or took too long"))
	}
	v.setCookie(flowCookie, "", -time.Second)
	if query.Has("error") {
		return c.turnAway(v, f.Next, "", fault.New(fault.Unauthorized, "the identity provider refused: %.60q", query.Get("error")))
	}
	token, err := c.redeem(v.ctx(), o, f, query.Get("code"))
	if err != nil {
		c.log.Warn("a single sign-on failed", "error", err)
		return c.turnAway(v, f.Next, "", fault.New(fault.Unauthorized, "the identity provider's answer could not be verified; Postern's own log has the cause"))
	}
	s, err := vouchedFor(token, o)
	if err != nil {
		return c.turnAway(v, f.Next, "", fault.From(err))
	}
	if _, ok := v.cfg.Vouched(s.User, s.Groups); !ok {
		return c.turnAway(v, f.Next, fmt.Sprintf("%.128s", s.User), fault.New(fault.Forbidden, "%.128q is not a user here, and is in no group that has a role", s.User))
	}
	return c.admit(v, s, fmt.Sprintf("by single sign-on as subject %.255q", token.Subject), f.Next)
}

// redeem trades a code for an ID token, and verifies that.
func (c *Console) redeem(ctx context.Context, o *config.OIDC, f flow, code string) (*oidc.IDToken, error) {
	ctx, p, err := c.provider.discover(ctx, o)
	if err != nil {
		return nil, err
	}
	client := c.oauthClient(o, p)
	if !o.ClientSecret.IsZero() {
		secret, err := c.Vault.Read(ctx, o.ClientSecret)
		if err != nil {
			return nil, err
		}
		client.ClientSecret = secret.Reveal()
	}
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(f.Verifier))
	if err != nil {
		return nil, err
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := p.Verifier(&oidc.Config{ClientID: o.ClientID}).Verify(ctx, raw)
	if err == nil && token.Nonce != f.Nonce {
		return nil, errors.New("the ID token is for another sign-in: its nonce differs")
	}
	return token, err
}

// vouchedFor reads from a verified token whom it is about.
func vouchedFor(token *oidc.IDToken, o *config.OIDC) (signIn, error) {
	s := signIn{Issuer: o.Issuer}
	var claims map[string]json.RawMessage
	if token.Claims(&claims) != nil || json.Unmarshal(claims[o.UserClaim], &s.User) != nil || s.User == "" {
		return s, fault.New(fault.Unauthorized, "the identity provider sent no claim %q", o.UserClaim).WithHint("check user_claim and scopes in the oidc block")
	}
	// Some providers let people write any address into their profile.
	if verified := string(claims["email_verified"]); o.UserClaim == "email" && verified != "true" && verified != `"true"` {
		return s, fault.New(fault.Unauthorized, "the identity provider has not verified the address %.128q", s.User)
	}
	var only string
	if groups := claims[o.GroupsClaim]; json.Unmarshal(groups, &only) == nil {
		s.Groups = []string{only}
	} else if groups != nil && json.Unmarshal(groups, &s.Groups) != nil {
		return s, fault.New(fault.Unauthorized, "the claim %q is not a list of names", o.GroupsClaim)
	}
	return s, nil
}
