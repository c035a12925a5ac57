// Package e2e tests the real binary from outside, with real browsers, scanners
// and clients.
package e2e

import (
	"testing"

	"postern/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
