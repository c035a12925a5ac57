package rules

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"postern/policies"
)

// A policy is a compiled source. It has no query for a stage at which none of
// its rules can fire.
type policy map[Stage]*query

// stageSets are the sets that count at each stage. Nothing else that a policy
// defines is read, so it has no way to say "allow".
var stageSets = map[Stage][]string{
	StageRequest:  {"deny", "confirm", "warn"},
	StageResponse: {"deny", "hold", "warn"},
	StageAction:   {"deny", "confirm", "warn"},
	StageFile:     {"deny", "warn"},
	StageSecret:   {"deny", "warn"},
}

var (
	allSets    = []string{"deny", "confirm", "hold", "warn"}
	packageRef = ast.MustParseRef("data.postern")
	scopesRef  = ast.MustParseRef("data.scopes")

	// The two schema built-ins fetch what a $ref names.
	networkBuiltins = []string{"http.send", "net.lookup_ip_addr", "json.match_schema", "json.verify_schema"}
)

func setRef(name string) ast.Ref { return packageRef.Append(ast.StringTerm(name)) }

// add compiles src and makes it one of the policies that e asks.
func (e *Engine) add(ctx context.Context, src *source, scopes ast.Object, cfg Config) error {
	data := ast.NewObject(ast.Item(scopesKey, ast.NewTerm(scopes)))
	if src.data != nil {
		src.data.Foreach(data.Insert)
	}
	store := inmem.NewFromASTObject(data)
	compiler, err := compile(ctx, src.modules, store, cfg.AllowNetwork)
	if err != nil {
		return err
	}
	p := policy{}
	for stage, sets := range stageSets {
		r := analyze(compiler, stage, sets)
		if len(r.sets) == 0 {
			continue
		}
		q := &query{compiler: compiler, store: store, timeout: cfg.Timeout, sets: r.sets, fields: r.fields(scopes)}
		q.readsPath = slices.ContainsFunc(q.fields, func(f field) bool { return f.name == "request.path" || f.name == "request.url" })
		var body ast.Body
		for _, set := range r.sets {
			body.Append(ast.Equality.Expr(ast.VarTerm(set), ast.NewTerm(setRef(set))))
		}
		if q.body, err = compiler.QueryCompiler().Compile(body); err != nil {
			return err
		}
		if !r.nondeterministic {
			if q.cache, err = lru.New[string, Result](cacheEntries); err != nil {
				return err
			}
		}
		p[stage] = q
	}
	e.policies = append(e.policies, p)
	return nil
}

func compile(ctx context.Context, modules map[string]*ast.Module, store storage.Store, network bool) (*ast.Compiler, error) {
	text, err := policies.FS.ReadFile(policies.SchemaFile)
	if err != nil {
		return nil, err
	}
	var schema any
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, err
	}
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, schema)

	off := []string{"opa.runtime"} // it shows the environment, where secrets are
	capabilities := ast.CapabilitiesForThisVersion()
	if !network {
		off = append(off, networkBuiltins...)
		capabilities.AllowNet = []string{}
	}
	capabilities.Builtins = slices.DeleteFunc(slices.Clone(capabilities.Builtins), func(b *ast.Builtin) bool {
		return slices.Contains(off, b.Name)
	})
	if err := eachModule(modules, func(m *ast.Module) error { return checkModule(m, off) }); err != nil {
		return nil, err
	}

	compiler := ast.NewCompiler().WithCapabilities(capabilities).WithSchemas(schemas)
	err = storage.Txn(ctx, store, storage.TransactionParams{}, func(txn storage.Transaction) error {
		if compiler.WithPathConflictsCheck(storage.NonEmpty(ctx, store, txn)).Compile(modules); compiler.Failed() {
			return compiler.Errors
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	reached := analyze(compiler, anyStage, allSets).seen
	return compiler, eachModule(compiler.Modules, func(m *ast.Module) error {
		return errors.Join(checkRead(m, compiler, reached), checkInputUse(m))
	})
}

func eachModule(modules map[string]*ast.Module, check func(*ast.Module) error) error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(modules)) {
		errs = append(errs, check(modules[name]))
	}
	return errors.Join(errs...)
}

// checkModule finds what a module may not define or call.
func checkModule(m *ast.Module, off []string) error {
	if m.Package.Path.HasPrefix(scopesRef) {
		return errorAt(m.Package.Location, "%v", errScopesWritten)
	}
	var errs []error
	for _, rule := range m.Rules {
		ref := m.Package.Path.Extend(rule.Head.Ref())
		for _, set := range allSets {
			if ref.HasPrefix(setRef(set)) && (len(ref) != len(setRef(set)) || rule.Head.RuleKind() != ast.MultiValue) {
				errs = append(errs, errorAt(rule.Location, `%s is a set: write %[1]s contains "why" if { … }`, set))
			}
		}
		ast.WalkRefs(rule, func(ref ast.Ref) bool {
			if name := ref.String(); slices.Contains(off, name) {
				why := "it reaches the network, which the configuration does not allow"
				if !slices.Contains(networkBuiltins, name) {
					why = "it can show secrets"
				}
				errs = append(errs, errorAt(ref[0].Location, "%s is turned off: %s", name, why))
			}
			return false
		})
	}
	return errors.Join(errs...)
}

// checkRead finds a module whose rules would never be evaluated.
func checkRead(m *ast.Module, compiler *ast.Compiler, reached map[*ast.Rule]bool) error {
	if m.Package.Path.Equal(packageRef) ||
		slices.ContainsFunc(compiler.GetRulesWithPrefix(m.Package.Path), func(r *ast.Rule) bool { return reached[r] }) {
		return nil
	}
	return errorAt(m.Package.Location, "nothing reads %v: rules count only in package postern, or when a rule there uses them", m.Package)
}

// checkInputUse finds tests of the input that the schema lets through but that
// can never hold.
func checkInputUse(m *ast.Module) error {
	var errs []error
	for _, rule := range m.Rules {
		ast.WalkRefs(rule, func(ref ast.Ref) bool {
			if name, ok := headerRead(ref); ok && name != strings.ToLower(name) {
				errs = append(errs, errorAt(rule.Location, "header names are in lower case: write %q", strings.ToLower(name)))
			} else if ok && isCredential(name) {
				errs = append(errs, errorAt(rule.Location, "the header %q may hold a credential, so no policy sees it", name))
			} else if ref.HasPrefix(eventRef) {
				errs = append(errs, errorAt(rule.Location, "events are recorded, and no policy sees them"))
			}
			return false
		})
		for _, expr := range rule.Body {
			stages, _ := stageTest(rule.Body, expr)
			for _, stage := range stages {
				if stageSets[stage] == nil {
					errs = append(errs, errorAt(expr.Location, "%q is not a stage: they are request, response, action, file and secret", stage))
				}
			}
		}
	}
	return errors.Join(errs...)
}

func errorAt(at *ast.Location, format string, args ...any) error {
	return fmt.Errorf("%v: %s", at, fmt.Sprintf(format, args...))
}
