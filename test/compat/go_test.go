package compat

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"

	"github.com/ferrymq/ferry/test/promised"
)

const module = "github.com/ferrymq/ferry/"

// promisedPackages are in the order in which they import each other.
var promisedPackages = []string{"repository", "client", "broker"}

// onlyForPeers are the parts of the client that one queue manager uses to ask another.
var onlyForPeers = []string{"Ties", "Client.Ties", "RouteOptions.Via", "RouteOptions.FromCluster", "TraceOptions.Via", "TraceOptions.Covered"}

// isPromised takes a name such as "Client" or "Client.Put".
func isPromised(pkg, name string) bool {
	if pkg == "repository" {
		return name == "Settings" || strings.HasPrefix(name, "Settings.")
	}
	return !slices.Contains(onlyForPeers, name)
}

func TestPromisedGoAPIRemains(t *testing.T) {
	config := &packages.Config{Mode: packages.NeedName | packages.NeedFiles | packages.NeedTypes | packages.NeedImports}
	before, now := importer{}, importer{}
	current := map[string]*types.Package{}
	loaded, err := packages.Load(config, module+"repository", module+"client", module+"broker")
	must(t, err)
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			t.Fatal(pkg.Errors)
		}
		_, err := os.ReadDir(pkg.Dir) // So that go test runs this again when the package changes.
		must(t, err)
		current[pkg.Name] = pkg.Types
		for _, imported := range pkg.Types.Imports() {
			imported.MarkComplete() // It has all that the declarations refer to.
			before[imported.Path()], now[imported.Path()] = imported, imported
		}
	}
	for _, name := range promisedPackages {
		path := "promised/" + name + ".go.txt"
		stored, err := os.ReadFile(path)
		must(t, err)
		source := declarations(t, current[name])
		broken, added := compare(before.check(t, name, string(stored)), now.check(t, name, source))
		switch {
		case len(broken) > 0:
			t.Errorf("programs rely on these parts of %s, so put them back:\n%s", name, strings.Join(broken, "\n"))
		case len(added) > 0 && promised.Adding():
			must(t, os.WriteFile(path, []byte(source), 0o600))
		case len(added) > 0:
			t.Errorf("these are new in %s; if they are to last for good, run this test with -promise:\n%s", name, strings.Join(added, "\n"))
		}
	}
}

func TestChangesThatBreakProgramsAreFound(t *testing.T) {
	const before = "package client\ntype M struct{ A int `json:\"a\"` }\nconst C = 1\nfunc F(int)\n"
	for old, changed := range map[string]string{"A int": "B int", `"a"`: `"b"`, "= 1": "= 2", "F(int)": "F(int, int)"} {
		after := strings.Replace(before, old, changed, 1)
		if broken, _ := compare(importer{}.check(t, "client", before), importer{}.check(t, "client", after)); len(broken) != 1 {
			t.Errorf("%s in place of %s gave %q", changed, old, broken)
		}
	}
}

// compare adds the keys of JSON to what apidiff checks.
func compare(before, now *types.Package) (broken, added []string) {
	for _, change := range apidiff.Changes(before, now).Changes {
		if change.Compatible {
			added = append(added, change.Message)
		} else {
			broken = append(broken, change.Message)
		}
	}
	keys := jsonKeys(now)
	for field, was := range jsonKeys(before) {
		if is, exists := keys[field]; exists && is != was {
			broken = append(broken, fmt.Sprintf("%s: its key in JSON changed from %q to %q", field, was, is))
		}
	}
	return broken, added
}

func jsonKeys(pkg *types.Package) map[string]string {
	keys := map[string]string{}
	for _, name := range pkg.Scope().Names() {
		fields, isStruct := pkg.Scope().Lookup(name).Type().Underlying().(*types.Struct)
		for i := 0; isStruct && i < fields.NumFields(); i++ {
			keys[name+"."+fields.Field(i).Name()], _, _ = strings.Cut(reflect.StructTag(fields.Tag(i)).Get("json"), ",")
		}
	}
	return keys
}

// importer has packages by their paths.
type importer map[string]*types.Package

func (i importer) Import(path string) (*types.Package, error) {
	if i[path] == nil {
		return nil, fmt.Errorf("no promised package imports %s any more", path)
	}
	return i[path], nil
}

// check makes a package from its declarations, and keeps it for those that import it.
func (i importer) check(t *testing.T, name, source string) *types.Package {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, source, 0)
	must(t, err)
	i[module+name], err = (&types.Config{Importer: i, IgnoreFuncBodies: true}).Check(module+name, files, []*ast.File{file}, nil)
	must(t, err)
	return i[module+name]
}
