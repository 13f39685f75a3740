// Package compat holds Ferry to its two promises: that programs keep working, and that data keeps opening.
package compat

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/promised"
)

func TestMain(m *testing.M) { ferrytest.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPromisedGoNamesRemain(t *testing.T) {
	var names []string
	for _, pkg := range []string{"broker", "client", "gossip", "raftfsm", "repository"} {
		paths, _ := filepath.Glob("../../" + pkg + "/*.go")
		for _, path := range paths {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			must(t, err)
			if !strings.HasSuffix(path, "_test.go") {
				for _, name := range exported(file) {
					names = append(names, pkg+"."+name)
				}
			}
		}
	}
	promised.Check(t, "go", names)
}

// exported lists names with their types. The client's units embed work, and so have its methods.
func exported(file *ast.File) (names []string) {
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			owner := ""
			if node.Recv != nil {
				owner = strings.TrimPrefix(spell(node.Recv.List[0].Type), "*") + "."
			}
			if node.Name.IsExported() && (owner == "" || token.IsExported(owner)) {
				names = append(names, owner+node.Name.Name+" "+spell(node.Type))
			} else if node.Name.IsExported() && owner == "work." {
				names = append(names, "Unit."+node.Name.Name+" "+spell(node.Type), "Branch."+node.Name.Name+" "+spell(node.Type))
			}
			return false
		case *ast.ValueSpec:
			for i, name := range node.Names {
				if name.IsExported() && node.Type != nil && i < len(node.Values) {
					names = append(names, name.Name+" "+spell(node.Type)+" = "+spell(node.Values[i]))
				} else if name.IsExported() {
					names = append(names, name.Name)
				}
			}
		case *ast.TypeSpec:
			if node.Name.IsExported() {
				names = append(names, membersOf(node)...)
			}
			return false
		}
		return true
	})
	return names
}

func membersOf(spec *ast.TypeSpec) []string {
	fields, isStruct := spec.Type.(*ast.StructType)
	if !isStruct {
		return []string{spec.Name.Name + " " + spell(spec.Type)}
	}
	names := []string{spec.Name.Name + " struct"}
	for _, field := range fields.Fields.List {
		if field.Names == nil && token.IsExported(strings.TrimPrefix(spell(field.Type), "*")) {
			names = append(names, spec.Name.Name+" embeds "+spell(field.Type))
		}
		json := ""
		if field.Tag != nil {
			json, _, _ = strings.Cut(reflect.StructTag(strings.Trim(field.Tag.Value, "`")).Get("json"), ",")
		}
		for _, name := range field.Names {
			if name.IsExported() {
				names = append(names, strings.TrimSpace(spec.Name.Name+"."+name.Name+" "+spell(field.Type)+" "+json))
			}
		}
	}
	return names
}

// spell leaves out the names of parameters, which may change.
func spell(expression ast.Expr) string {
	ast.Inspect(expression, func(node ast.Node) bool {
		if function, ok := node.(*ast.FuncType); ok {
			for _, list := range []*ast.FieldList{function.Params, function.Results} {
				for i := 0; list != nil && i < len(list.List); i++ {
					if field := list.List[i]; len(field.Names) > 1 {
						list.List = slices.Insert(list.List, i+1, &ast.Field{Names: field.Names[1:], Type: field.Type})
					}
					list.List[i].Names = nil
				}
			}
		}
		return true
	})
	return types.ExprString(expression)
}
