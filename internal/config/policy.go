package config

import "postern/vault"

// Policy is what the policy block says besides what is in [Config.Rules].
type Policy struct{}

func (c *Config) decodePolicy(b *block) {
	c.Rules.PolicyDir = value(b, "dir", b.parseFolder)
	c.Rules.Timeout = b.duration("timeout", 0)
	c.Rules.AllowNetwork = b.flag("allow_network")
}

func (p Policy) refs() []vault.Ref { return nil }
