// Package layout holds the packages to the layers that docs/architecture.md shows.
package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/checkout"
)

const module = "github.com/ferrymq/ferry/"

// layers are from the top down. A package belongs to the longest folder that holds it, and may import its own layer
// and those below.
var layers = [][]string{
	{"cmd"},
	{"broker"},
	{"broker/internal/frontdoor"},
	{"broker/internal/config"},
	{"broker/internal/ops"},
	{"client"}, // Its types are the HTTP API's, and the layers above use it to ask other members.
	{"broker/internal/admin"},
	{"broker/internal/session"},
	{"broker/internal/pubsub"},
	{"broker/internal/cluster"},
	{"broker/internal/channel", "broker/internal/xa"},
	{"broker/internal/trigger", "broker/internal/deadletter", "broker/internal/auth", "broker/internal/replication"},
	{"broker/internal/qmgr"},
	{"repository"},
	{"raftfsm", "gossip"},
	{"internal"},
}

// layerOf returns -1 for a package in no layer, as one in a new folder of broker/internal is.
func layerOf(pkg string) int {
	for dir := pkg; dir != "." && dir != "broker/internal"; dir = path.Dir(dir) {
		if i := slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, dir) }); i >= 0 {
			return i
		}
	}
	return -1
}

// importsOfProduct leaves out tests, and the packages that only tests use. It ignores build constraints.
func importsOfProduct(t *testing.T) map[string][]string {
	imports, files := map[string][]string{}, os.DirFS(checkout.Path("."))
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (name[0] == '.' || name == "docs" || strings.HasSuffix(name, "test")):
			return fs.SkipDir
		case path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), checkout.Path(name), nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		own := imports[path.Dir(name)]
		for _, spec := range file.Imports {
			if imported, isOwn := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); isOwn && !slices.Contains(own, imported) {
				own = append(own, imported)
			}
		}
		imports[path.Dir(name)] = own
		return nil
	})
	if err != nil || len(imports["broker"]) == 0 {
		t.Fatalf("cannot read the source: %v", err)
	}
	return imports
}

func TestImportsPointDown(t *testing.T) {
	for pkg, imports := range importsOfProduct(t) {
		if layerOf(pkg) < 0 {
			t.Errorf("%s is in no layer: move it into one, or add its layer here and to docs/architecture.md", pkg)
		}
		for _, imported := range imports {
			if layerOf(imported) < layerOf(pkg) {
				t.Errorf("%s imports %s, which is not below it: declare an interface in %[1]s, or move what both need down", pkg, imported)
			}
		}
	}
}
