package policies_test

import (
	"io/fs"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/tester"
)

// TestRego does what `opa check --strict` and `opa test` do.
func TestRego(t *testing.T) {
	modules, store, err := tester.Load([]string{"."}, func(_ string, info fs.FileInfo, _ int) bool { return info.Name() == "examples" })
	if err != nil {
		t.Fatal(err)
	}
	compiler := ast.NewCompiler().WithStrict(true)
	if compiler.Compile(modules); compiler.Failed() {
		t.Fatal(compiler.Errors)
	}
	results, err := tester.NewRunner().SetStore(store).SetModules(modules).
		SetTimeout(time.Minute).RaiseBuiltinErrors(true).RunTests(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	ran := 0
	for r := range results {
		if ran++; !r.Pass() {
			t.Errorf("%v: %s failed (error: %v)", r.Location, r.Name, r.Error)
		}
	}
	if ran == 0 {
		t.Fatal("no Rego test ran")
	}
}
