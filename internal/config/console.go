package config

import "postern/vault"

// Console is what the console block says.
type Console struct{}

func (c *Config) decodeConsole(*block) {}

func (Console) refs() []vault.Ref { return nil }
