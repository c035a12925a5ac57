package rules

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/util"
)

// Limits on a policy folder.
const (
	maxPolicyBytes = 64 << 20
	maxPolicyDepth = 16
)

// A source is the content of a policy folder.
type source struct {
	modules map[string]*ast.Module
	data    ast.Object
	size    int64
}

// loadSource reads the Rego and data files in fsys, and writes them to digest.
func loadSource(fsys fs.FS, digest io.Writer) (*source, error) {
	s := &source{modules: map[string]*ast.Module{}, data: ast.NewObject()}
	return s, s.loadDir(fsys, ".", digest)
}

// loadDir follows links, which fs.WalkDir does not: to skip a linked folder
// would be to drop its rules. It skips names that start with a dot, under
// which Kubernetes keeps a second copy of a mounted ConfigMap.
func (s *source) loadDir(fsys fs.FS, dir string, digest io.Writer) error {
	if strings.Count(dir, "/") >= maxPolicyDepth {
		return fmt.Errorf("%s: folders are nested more than %d deep", dir, maxPolicyDepth)
	}
	entries, err := fs.ReadDir(fsys, dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		if strings.HasPrefix(entry.Name(), ".") || strings.HasSuffix(name, "_test.rego") {
			continue
		}
		info, err := fs.Stat(fsys, name)
		switch {
		case err != nil:
		case info.IsDir():
			err = s.loadDir(fsys, name, digest)
		case slices.Contains([]string{".rego", ".json", ".yaml", ".yml"}, strings.ToLower(path.Ext(name))):
			err = s.loadFile(fsys, name, info, digest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *source) loadFile(fsys fs.FS, name string, info fs.FileInfo, digest io.Writer) error {
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not an ordinary file", name)
	}
	if s.size += info.Size(); s.size > maxPolicyBytes {
		return fmt.Errorf("%s: the folder holds more than the limit of %d MiB", name, maxPolicyBytes>>20)
	}
	text, err := fs.ReadFile(fsys, name)
	if err != nil {
		return err
	}
	text = bytes.ReplaceAll(bytes.TrimPrefix(text, []byte("\ufeff")), []byte("\r\n"), []byte("\n"))
	fmt.Fprintf(digest, "%q %d\n%s", name, len(text), text)

	if strings.EqualFold(path.Ext(name), ".rego") {
		s.modules[name], err = ast.ParseModuleWithOpts(name, string(text), ast.ParserOptions{ProcessAnnotation: true})
		return err
	}
	if err := s.addData(path.Dir(name), text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// addData puts a JSON or YAML document where opa would: under its folder's path.
func (s *source) addData(dir string, text []byte) error {
	var doc any
	if err := util.Unmarshal(text, &doc); err != nil {
		return err
	}
	value, err := ast.InterfaceToValue(doc)
	if err != nil {
		return err
	}
	for ; dir != "."; dir = path.Dir(dir) {
		value = ast.NewObject(ast.Item(ast.StringTerm(path.Base(dir)), ast.NewTerm(value)))
	}
	object, ok := value.(ast.Object)
	if !ok {
		return errors.New("a data file at the top of the folder must hold an object")
	}
	if object.Get(scopesKey) != nil {
		return errScopesWritten
	}
	if s.data, ok = s.data.Merge(object); !ok {
		return errors.New("it sets a value that another data file sets")
	}
	return nil
}

var (
	scopesKey        = ast.StringTerm("scopes")
	errScopesWritten = errors.New("data.scopes comes from the configuration, and no policy can write it")
)

// scopesDocument returns data.scopes.
func scopesDocument(scopes []*Scope) ast.Object {
	item := func(key string, value *ast.Term) [2]*ast.Term { return ast.Item(ast.StringTerm(key), value) }
	types := func(globs []string) *ast.Term { return arrayOf(globs, cleanMIME) }
	doc := ast.NewObject()
	for _, s := range scopes {
		settings := ast.NewObject(
			item("name", ast.StringTerm(s.Name)),
			item("description", ast.StringTerm(s.Description)),
			item("url_patterns", arrayOf(s.URLPatterns.list, Pattern.String)),
			item("subresource_patterns", arrayOf(s.SubresourcePatterns.list, Pattern.String)),
			item("private_networks", arrayOf(s.PrivateNetworks, netip.Prefix.String)),
			item("allowed_mime_types", types(s.AllowedMIMETypes)),
			item("blocked_mime_types", types(s.BlockedMIMETypes)),
			item("allow_scripts", ast.BooleanTerm(s.AllowScripts)),
			item("confirm_actions", arrayOf(s.ConfirmActions, strings.Clone)),
			item("secrets", arrayOf(s.Secrets, strings.Clone)),
		)
		if d := s.Downloads; d != nil {
			settings.Insert(ast.StringTerm("downloads"), ast.ObjectTerm(
				item("max_bytes", numberTerm(d.MaxBytes)),
				item("total_bytes", numberTerm(d.TotalBytes)),
				item("allowed_mime_types", types(d.AllowedMIMETypes)),
			))
		}
		doc.Insert(ast.StringTerm(s.Name), ast.NewTerm(settings))
	}
	return doc
}

func arrayOf[T any](list []T, text func(T) string) *ast.Term {
	terms := make([]*ast.Term, len(list))
	for i, v := range list {
		terms[i] = ast.StringTerm(text(v))
	}
	return ast.ArrayTerm(terms...)
}

func numberTerm(n int64) *ast.Term { return ast.NewTerm(ast.Number(strconv.FormatInt(n, 10))) }
