package config

import "postern/vault"

// Cluster is what the cluster block says.
type Cluster struct{}

func (c *Config) decodeCluster(*block) {}

func (*Cluster) refs() []vault.Ref { return nil }
