package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"postern/e2e/rig"
)

func TestImportsPointOneWay(t *testing.T) {
	t.Parallel()
	// A package may depend on none that is in its own layer or above.
	layers := [][]string{
		{"internal/server"},
		{"internal/api"},
		{"internal/session"},
		{"gateway"},
		{"rules", "pool", "scan", "vault"},
	}
	out, errs, status := rig.Run(t, exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "postern/..."))
	if status != 0 {
		t.Fatal(errs)
	}
	deps := map[string][]string{}
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		deps[fields[0]] = fields[1:]
	}
	for i, layer := range layers {
		for _, name := range layer {
			if len(deps["postern/"+name]) == 0 {
				t.Errorf("there is no package %s", name)
			}
			for _, other := range append(slices.Concat(layers[:i+1]...), "internal/console") {
				if slices.Contains(deps["postern/"+name], "postern/"+other) && (other != "internal/console" || i > 0) {
					t.Errorf("%s depends on %s", name, other)
				}
			}
		}
	}
}
