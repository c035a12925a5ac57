package rules

import (
	"net/netip"
	"strings"
	"testing"

	"postern/internal/fault"
)

// The guard is a pure function: nothing here is dialled.
func TestCheckAddress(t *testing.T) {
	closed := &Scope{URLPatterns: mustPatterns(t, "a.test")}
	open := &Scope{URLPatterns: closed.URLPatterns, PrivateNetworks: prefixes("0.0.0.0/0", "::/0")}
	u := mustURL(t, "http://a.test/")
	for want, addrs := range map[reach]string{
		public: `8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8 64:ff9b::808:808`,
		private: `127.0.0.1 10.0.0.1 172.31.255.255 192.168.0.1 100.64.0.1 192.0.0.1 192.0.2.1 198.19.0.1 198.51.100.1
			203.0.113.1 192.88.99.1 240.0.0.1 ::1 fd00::1 fec0::1 100::1 2001:db8::1 3fff::1 5f00::1 ::ffff:10.0.0.1 ::10.0.0.1
			64:ff9b::7f00:1 64:ff9b:1::a00:1 2002:a00:1:: 2002:808:808:: 2001:0:808:808::f5ff:fffe 2606:4700::5efe:a00:1`,
		never: `169.254.169.254 169.254.170.2 100.100.100.200 168.63.129.16 192.0.0.192 fd00:ec2::254 fd00:ec2::23 fd20:ce::254
			fe80::1 fe80::1%eth0 fd00:ec2::254%eth0 0.0.0.0 0.1.2.3 :: 224.0.0.1 255.255.255.255 ff02::1 ::ffff:0.0.0.0
			::ffff:169.254.169.254 ::169.254.169.254 ::ffff:0:a9fe:a9fe 64:ff9b::a9fe:a9fe 64:ff9b::6464:64c8 64:ff9b:1::a9fe:a9fe
			64:ff9b:1:a9fe:a9:fe00:: 2002:a9fe:a9fe:: 2001:0:a9fe:a9fe:: 2001:0:808:808::5601:5601 2606:4700::200:5efe:a9fe:a9fe`,
	} {
		for text := range strings.FieldsSeq(addrs) {
			addr := netip.MustParseAddr(text)
			if err := closed.CheckAddress(u, addr); (err == nil) != (want == public) || err != nil && !fault.Is(err, fault.AddressNotAllowed) {
				t.Errorf("%s with no private networks: %v", addr, err)
			}
			if err := open.CheckAddress(u, addr); (err == nil) != (want != never) {
				t.Errorf("%s with every private network: %v", addr, err)
			}
		}
	}
	if open.CheckAddress(u, netip.Addr{}) == nil {
		t.Error("the zero address was allowed")
	}
}

func TestPatternsThatNameAnAddress(t *testing.T) {
	s := &Scope{
		URLPatterns:     mustPatterns(t, "localhost:3000", "10.0.0.5", "a.test"),
		PrivateNetworks: prefixes("192.168.0.0/16"),
	}
	for _, c := range []struct {
		url, addr string
		want      bool
	}{
		{"http://localhost:3000/", "127.0.0.1", true},
		{"http://localhost:3000/", "::1", true},
		{"http://localhost:3000/", "10.0.0.5", false},
		{"http://localhost:22/", "127.0.0.1", false},
		{"http://10.0.0.5/", "10.0.0.5", true},
		{"http://10.0.0.6/", "10.0.0.6", false},
		{"http://a.test/", "10.0.0.5", false},
		{"http://a.test/", "127.0.0.1", false},
		{"http://a.test/", "::ffff:192.168.1.1", true},
		{"http://a.test/", "64:ff9b::c0a8:101", true},
	} {
		if err := s.CheckAddress(mustURL(t, c.url), netip.MustParseAddr(c.addr)); (err == nil) != c.want {
			t.Errorf("%s at %s: %v", c.url, c.addr, err)
		}
	}
}
