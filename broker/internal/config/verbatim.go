package config

import (
	"errors"
	"reflect"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/customdecode"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

// verbatimType is that of a text that is taken exactly as it is written. HCL composes the accents of its own strings (Unicode NFC),
// so they cannot name a topic that an application has spelled without composing them.
var verbatimType = cty.Capsule("verbatim text", reflect.TypeFor[string]())

func verbatimText(v cty.Value) string { return *v.EncapsulatedValue().(*string) }

// verbatim is the file's function verbatim("TEXT").
func (r *reader) verbatim() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "text", Type: customdecode.ExpressionType}},
		Type:   function.StaticReturnType(verbatimType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			argument := customdecode.ExpressionFromVal(args[0]).(hclsyntax.Expression)
			if _, isPlain := literalText(argument); isPlain && strings.HasPrefix(r.sourceOf(argument), `"`) {
				// A label is the one place where the parser leaves a text alone.
				if parsed, diagnostics := hclsyntax.ParseConfig([]byte("a "+r.sourceOf(argument)+" {}"), "", hcl.InitialPos); !diagnostics.HasErrors() {
					return cty.CapsuleVal(verbatimType, &parsed.Body.(*hclsyntax.Body).Blocks[0].Labels[0]), nil
				}
			}
			return cty.NilVal, errors.New("verbatim takes one plain text in double quotes")
		},
	})
}
