package gateway

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"net"
	"net/url"
	"slices"
	"strings"

	"postern/internal/fault"
	"postern/vault"
)

// An Exit is an upstream proxy.
type Exit struct {
	Name, Pool, Country string
	// URL is http://, https:// or socks5://, a host and a port.
	URL string
	// Username and Password are both set, or neither.
	Username, Password vault.Ref
	// RemoteDNS gives the exit the origin's name and not a checked address.
	// Keeping names out of private networks is then the exit's job.
	RemoteDNS bool

	scheme, address string
}

// An ExitRule lists the pools and countries whose exits a scope may use. An
// empty list allows any.
type ExitRule struct {
	Pools, Countries []string
}

// An ExitChoice narrows the exits that a client's scope allows. The zero value
// takes any of them and keeps to it.
type ExitChoice struct {
	Pool, Country string
	Rotate        bool // take the next exit for each request
}

var defaultExitPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080"}

func (e *Exit) parse() error {
	u, err := url.Parse(e.URL)
	if err != nil || defaultExitPorts[u.Scheme] == "" || u.Hostname() == "" || u.User != nil {
		return fmt.Errorf("exit %q: its URL must be http://, https:// or socks5:// and a host, with no credentials in it", e.Name)
	}
	e.scheme = u.Scheme
	e.address = net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultExitPorts[u.Scheme]))
	return nil
}

func (r ExitRule) allows(e *Exit) bool {
	sameCountry := func(c string) bool { return strings.EqualFold(c, e.Country) }
	return (len(r.Pools) == 0 || slices.Contains(r.Pools, e.Pool)) &&
		(len(r.Countries) == 0 || slices.ContainsFunc(r.Countries, sameCountry))
}

func (c ExitChoice) matches(e *Exit) bool {
	return (c.Pool == "" || c.Pool == e.Pool) && (c.Country == "" || strings.EqualFold(c.Country, e.Country))
}

// loadExits works out each scope's exits, and counts them all as backends.
func (st *state) loadExits() error {
	exits := slices.Clone(st.Upstream.Exits)
	for i := range exits {
		if err := exits[i].parse(); err != nil {
			return err
		}
		own, err := parseEndpoint(exits[i].address)
		if err != nil {
			return fmt.Errorf("exit %q: %w", exits[i].Name, err)
		}
		st.own = append(st.own, own)
	}
	st.exits = make(map[string][]*Exit)
	for scope, rule := range st.Upstream.ScopeExits {
		for i := range exits {
			if rule.allows(&exits[i]) {
				st.exits[scope] = append(st.exits[scope], &exits[i])
			}
		}
		if len(st.exits[scope]) == 0 {
			return fmt.Errorf("scope %q: no exit is in its pools %q and countries %q", scope, rule.Pools, rule.Countries)
		}
	}
	return nil
}

// exitsFor returns the exits that c may use; none means that it goes direct.
func (st *state) exitsFor(c *Client) ([]*Exit, error) {
	exits := st.exits[c.Scope]
	if c.Exit.Pool == "" && c.Exit.Country == "" {
		return exits, nil
	}
	exits = slices.DeleteFunc(slices.Clone(exits), func(e *Exit) bool { return !c.Exit.matches(e) })
	if len(exits) == 0 {
		return nil, fault.New(fault.Forbidden, "scope %q allows no exit with pool %q and country %q", c.Scope, c.Exit.Pool, c.Exit.Country)
	}
	return exits, nil
}

var stickySeed = maphash.MakeSeed()

// pickExit returns the exit for p's next request, or nil to go direct.
func (st *state) pickExit(p *peer) (*Exit, error) {
	exits, err := st.exitsFor(&p.Client)
	if len(exits) == 0 {
		return nil, err
	}
	if p.Exit.Rotate {
		return exits[p.turn.Add(1)%uint64(len(exits))], nil
	}
	// The highest hash wins, so a client keeps its exit when a reload adds or
	// removes another.
	weight := func(e *Exit) uint64 { return maphash.Comparable(stickySeed, [...]string{p.Agent, p.Session, e.Name}) }
	return slices.MaxFunc(exits, func(a, b *Exit) int { return cmp.Compare(weight(a), weight(b)) }), nil
}

// allowsRoute reports whether st could have chosen r, which older settings did.
func (st *state) allowsRoute(r route) bool {
	exits := st.exits[r.scope]
	if r.exit == nil {
		return len(exits) == 0
	}
	return slices.ContainsFunc(exits, func(e *Exit) bool { return e.URL == r.exit.URL && e.RemoteDNS == r.exit.RemoteDNS })
}
