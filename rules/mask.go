package rules

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
)

var (
	maskRef = ast.MustParseRef("data.system.log.mask")
	dropRef = ast.MustParseRef("data.system.log.drop")
)

// A MaskOp is one change that a team's data.system.log.mask asks for in a
// decision event.
type MaskOp struct {
	Op    string          `json:"op"`              // "remove" or "upsert"
	Path  string          `json:"path"`            // a JSON pointer that starts with /input or /result
	Value json.RawMessage `json:"value,omitempty"` // for an upsert
}

// HasLogMask reports whether the team's policy defines data.system.log.mask.
func (e *Engine) HasLogMask() bool { return e.mask != nil }

// LogMask evaluates data.system.log.mask with a decision event as its input.
// After an error nobody knows what was to be hidden.
func (e *Engine) LogMask(ctx context.Context, event []byte) ([]MaskOp, error) {
	if e.mask == nil {
		return nil, nil
	}
	ops, err := e.maskOps(ctx, event)
	if err != nil {
		return nil, fmt.Errorf("system.log.mask: %w", err)
	}
	return ops, nil
}

func (e *Engine) maskOps(ctx context.Context, event []byte) ([]MaskOp, error) {
	input, err := ast.ValueFromReader(bytes.NewReader(event))
	if err != nil {
		return nil, err
	}
	answer, err := e.mask.run(ctx, ast.NewTerm(input), evalOptions{})
	if err != nil || answer == nil {
		return nil, err
	}
	members, ok := answer["mask"].Value.(interface{ Foreach(func(*ast.Term)) }) // a set or an array
	if !ok {
		return nil, errBadMask
	}
	var ops []MaskOp
	members.Foreach(func(t *ast.Term) {
		op, valid := maskOpOf(t.Value)
		ops, ok = append(ops, op), ok && valid
	})
	if !ok {
		return nil, errBadMask
	}
	// OPA's third root. Postern records nothing under it.
	return slices.DeleteFunc(ops, func(op MaskOp) bool { return strings.HasPrefix(op.Path, "/nd_builtin_cache") }), nil
}

var errBadMask = errors.New(`it must be a set of paths below /input or /result, or of {"op": "remove" or "upsert", "path": …, "value": …}`)

func maskOpOf(member ast.Value) (op MaskOp, ok bool) {
	if path, ok := member.(ast.String); ok {
		op = MaskOp{Op: "remove", Path: string(path)}
	} else {
		var text []byte
		doc, err := ast.JSON(member)
		if err == nil {
			text, err = json.Marshal(doc)
		}
		if err != nil || json.Unmarshal(text, &op) != nil {
			return op, false
		}
	}
	if op.Op == "upsert" && op.Value == nil {
		op.Value = json.RawMessage("null")
	}
	below := func(root string) bool { return strings.HasPrefix(op.Path+"/", root) }
	return op, (op.Op == "remove" || op.Op == "upsert") && (below("/input/") || below("/result/") || below("/nd_builtin_cache/"))
}

// takeMask compiles src's mask, if it has one, and returns the modules that are
// not there for the mask alone. The mask's input is a whole event, so it cannot
// be checked against the schema as they are.
func (e *Engine) takeMask(ctx context.Context, src *source, store storage.Store, cfg Config) (map[string]*ast.Module, error) {
	_, err := src.data.Find(maskRef[1:])
	defined := err == nil
	for _, m := range src.modules {
		defined = defined || slices.ContainsFunc(m.Rules, func(r *ast.Rule) bool {
			return m.Package.Path.Extend(r.Head.Ref()).HasPrefix(maskRef)
		})
	}
	if !defined {
		return src.modules, nil
	}
	compiler, err := compile(ctx, src.modules, store, nil, cfg.AllowNetwork)
	if err != nil {
		return nil, err
	}
	body, err := compiler.QueryCompiler().Compile(ast.NewBody(ast.Equality.Expr(ast.VarTerm("mask"), ast.NewTerm(maskRef))))
	if err != nil {
		return nil, err
	}
	e.mask = &query{compiler: compiler, store: store, body: body, timeout: cfg.Timeout}

	forMask, forDecisions := reachable(compiler, maskRef), reachable(compiler, packageRef)
	rest := maps.Clone(src.modules)
	maps.DeleteFunc(rest, func(_ string, m *ast.Module) bool {
		return packageIn(m, compiler, forMask) && !packageIn(m, compiler, forDecisions)
	})
	return rest, nil
}

// packageIn reports whether a rule of m's package is among rules.
func packageIn(m *ast.Module, compiler *ast.Compiler, rules map[*ast.Rule]bool) bool {
	return slices.ContainsFunc(compiler.GetRulesWithPrefix(m.Package.Path), func(r *ast.Rule) bool { return rules[r] })
}
