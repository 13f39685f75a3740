package config

import (
	"fmt"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// functions returns what an expression may call. The names of the environment variables that it reads are added to variables.
func (r *reader) functions(variables *[]string) *hcl.EvalContext {
	text := function.StaticReturnType(cty.String)
	return &hcl.EvalContext{Functions: map[string]function.Function{
		"env": function.New(&function.Spec{
			Params:   []function.Parameter{{Name: "name", Type: cty.String}},
			VarParam: &function.Parameter{Name: "default", Type: cty.String, AllowNull: true, AllowDynamicType: true},
			Type:     text,
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				*variables = append(*variables, args[0].AsString())
				return env(args)
			},
		}),
		"file": function.New(&function.Spec{
			Params: []function.Parameter{{Name: "path", Type: cty.String}},
			Type:   text,
			Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
				return fileText(r.resolve(args[0].AsString()))
			},
		}),
	}}
}

// env is the file's function env(name, default). An empty variable counts as unset, since deployment tools often
// leave variables empty.
func env(args []cty.Value) (cty.Value, error) {
	name := args[0].AsString()
	switch text := os.Getenv(name); {
	case len(args) > 2:
		return cty.NilVal, fmt.Errorf("env takes a name and at most one default, not %d", len(args)-1)
	case text != "":
		return cty.StringVal(text), nil
	case len(args) == 2:
		return convert.Convert(args[1], cty.String)
	}
	return cty.NilVal, fmt.Errorf("the environment variable %s is not set: set it, or give a default as in env(%[1]s, \"default\")", object.Quote(name))
}

// fileText is the file's function file(path). It leaves out the blanks and line ends around the text.
func fileText(path string) (cty.Value, error) {
	const limit = 64 << 10
	// Reading a pipe or a terminal could wait for ever.
	if info, err := os.Stat(path); err == nil && (!info.Mode().IsRegular() || info.Size() > limit) {
		return cty.NilVal, fmt.Errorf("%s must be a regular file of at most %d KiB", path, limit>>10)
	}
	text, err := readText(path)
	return cty.StringVal(strings.TrimSpace(string(text))), err
}
