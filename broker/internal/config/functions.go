package config

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// functions returns what an expression may call. bring is told the size of each result, and may refuse it.
func (e *evaluation) functions(bring func(size int) error) map[string]function.Function {
	counted := func(call func([]cty.Value) (cty.Value, error)) function.ImplFunc {
		return func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			if err := bring(itemSize); err != nil {
				return cty.NilVal, err
			}
			result, err := call(args)
			if err == nil && !result.IsNull() {
				err = bring(len(result.AsString()))
			}
			return result, err
		}
	}
	text := function.StaticReturnType(cty.String)
	return map[string]function.Function{
		"env": function.New(&function.Spec{
			Params:   []function.Parameter{{Name: "name", Type: cty.String}},
			VarParam: &function.Parameter{Name: "default", Type: cty.String, AllowNull: true, AllowDynamicType: true},
			Type:     text,
			Impl:     counted(e.env),
		}),
		"file":     function.New(&function.Spec{Params: []function.Parameter{{Name: "path", Type: cty.String}}, Type: text, Impl: counted(e.fileText)}),
		"verbatim": e.verbatim(),
	}
}

// readsInput reports whether a call's result comes from outside the configuration.
func readsInput(call *hclsyntax.FunctionCallExpr) bool {
	return call.Name == "env" || call.Name == "file"
}

// env is the file's function env(name, default). An empty variable counts as unset, since deployment tools often
// leave variables empty.
func (e *evaluation) env(args []cty.Value) (cty.Value, error) {
	name := args[0].AsString()
	text := e.inputs.Env(name)
	e.variables[name] = text
	switch {
	case len(args) > 2:
		return cty.NilVal, fmt.Errorf("env takes a name and at most one default, not %d", len(args)-1)
	case text != "":
		return cty.StringVal(text), nil
	case len(args) == 2:
		return convert.Convert(args[1], cty.String)
	case strings.HasPrefix(name, StandInPrefix):
		return cty.NilVal, fmt.Errorf("the environment variable %s is not set: ferry dump wrote it in place of a secret, so set it, or read the secret with file()", name)
	}
	return cty.NilVal, fmt.Errorf("the environment variable %s is not set: set it, or give a default as in env(%[1]s, \"default\")", object.Quote(name))
}

// StandInPrefix begins the names of the environment variables that a dump writes in place of secrets.
const StandInPrefix = "FERRY_SECRET_"

// fileText is the file's function file(path). It leaves out the blanks and line ends around the text.
func (e *evaluation) fileText(args []cty.Value) (cty.Value, error) {
	text, err := readText(e.inputs.File, e.resolve(args[0].AsString()))
	result := cty.StringVal(strings.TrimSpace(string(text)))
	e.files = append(e.files, result.AsString())
	e.hideAnywhere(result.AsString())
	return result, err
}
