package config

import "postern/vault"

// Model is what the model block says.
type Model struct{}

func (c *Config) decodeModel(*block) {}

func (*Model) refs() []vault.Ref { return nil }
