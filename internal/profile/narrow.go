package profile

import (
	"encoding/json"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"postern/rules"
)

// Narrow returns the part of a browser's state that belongs to the sites of
// urls. A site is a registrable domain, as it is for cookies.
func Narrow(state []byte, urls []string) ([]byte, error) {
	var s storageState
	if err := json.Unmarshal(state, &s); err != nil {
		return nil, err
	}
	foreign := func(url string) bool {
		site := siteOf(url)
		return site == "" || !slices.ContainsFunc(urls, func(own string) bool { return siteOf(own) == site })
	}
	s.Cookies = slices.DeleteFunc(s.Cookies, func(c cookie) bool { return foreign("https://" + strings.TrimPrefix(c.Domain, ".")) })
	s.Origins = slices.DeleteFunc(s.Origins, func(o origin) bool { return foreign(o.Origin) })
	return json.Marshal(s)
}

func siteOf(url string) string {
	u, err := rules.ParseURL(url)
	if err != nil {
		return ""
	}
	if _, isIP := u.Addr(); !isIP {
		if site, err := publicsuffix.EffectiveTLDPlusOne(u.Host()); err == nil {
			return site
		}
	}
	return u.Host()
}
