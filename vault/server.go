package vault

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
)

// A Server is a HashiCorp Vault or OpenBao server with a KV version 2 engine.
// Exactly one of Token, AppRole and Kubernetes is set. Nothing is taken from
// VAULT_* or proxy variables.
type Server struct {
	Address   string // https, or http on loopback
	Namespace string
	CAFile    string // trusted in place of the system's roots

	Token      Ref
	AppRole    *AppRole
	Kubernetes *Kubernetes
}

// AppRole signs in with a role's id and secret id.
type AppRole struct {
	Mount            string // default "approle"
	RoleID, SecretID Ref
}

// Kubernetes signs in with a service account's token.
type Kubernetes struct {
	Mount     string // default "kubernetes"
	Role      string
	TokenFile string // default: where Kubernetes mounts it
}

// Refs returns the references that s holds. A nil Server has none.
func (s *Server) Refs() []Ref {
	if s == nil {
		return nil
	}
	refs := []Ref{s.Token}
	if s.AppRole != nil {
		refs = append(refs, s.AppRole.RoleID, s.AppRole.SecretID)
	}
	return slices.DeleteFunc(refs, Ref.IsZero)
}

// Validate reports the first rule that s breaks.
func (s *Server) Validate() error {
	u, err := url.Parse(s.Address)
	if err != nil || u.Host == "" || u.User != nil || u.RawQuery != "" || u.Scheme != "http" && u.Scheme != "https" {
		return errors.New("the Vault address must be a URL such as https://vault.example.com:8200")
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); u.Scheme == "http" && !ip.IsLoopback() && u.Hostname() != "localhost" {
		return fmt.Errorf("the Vault address %s would carry secrets in the clear: use https", s.Address)
	}
	methods := 0
	for _, set := range []bool{!s.Token.IsZero(), s.AppRole != nil, s.Kubernetes != nil} {
		if set {
			methods++
		}
	}
	switch {
	case methods != 1:
		return errors.New("the Vault server needs exactly one of token, approle and kubernetes")
	case s.AppRole != nil && (s.AppRole.RoleID.IsZero() || s.AppRole.SecretID.IsZero()):
		return errors.New("approle needs role_id and secret_id")
	case s.Kubernetes != nil && s.Kubernetes.Role == "":
		return errors.New("kubernetes needs role")
	case slices.ContainsFunc(s.Refs(), func(r Ref) bool { return r.source == "vault" }):
		return errors.New("the credentials for Vault cannot come from Vault: use an env:, file: or store: reference")
	}
	return nil
}
