package config

import "postern/vault"

func (c *Config) decodeDecisionLog(b *block) {
	c.Audit.SegmentBytes = b.megabytes("segment_mb", 0)
}

func (c *Config) decisionLogRefs() []vault.Ref { return nil }
