package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// sized is a value, with what it counts for when a local brings it in.
type sized struct {
	cty.Value
	size int
}

// evaluation computes the value of one setting.
type evaluation struct {
	*reader
	inputs    Inputs
	known     map[*local]sized  // The locals that read, as far as this setting has used them.
	variables map[string]string // The environment variables that it has read.
	files     []string          // The texts that file() has given it.
}

// evaluate reports false after a fault, and for null, which is as if the setting were left out.
func (r *reader) evaluate(attribute *hclsyntax.Attribute) (value, bool) {
	v := value{name: attribute.Name, at: placeOf(attribute.Expr.Range())}
	var ok bool
	if v.expression, ok = r.analyse(attribute.Expr, nil); !ok {
		return v, false
	}
	v.inputs = r.source.For(Setting{r.block, attribute.Name, v.expression.identity()})
	e := evaluation{reader: r, inputs: v.inputs}
	if v.expression.reads {
		e.known, e.variables = make(map[*local]sized), make(map[string]string)
	}
	result, ok := e.compute(v.expression)
	if !ok || result.IsNull() {
		return v, false
	}
	v.variables, v.result = e.variables, result.Value
	if v.texts, ok = flatten(result.Value); !ok {
		r.failf(v.at, "%s takes a text, a number, true or false, or a list of those", v.name)
		return v, false
	}
	restoreStandIns(&v)
	if e.files != nil {
		r.hide(v)
	}
	v.hasInput = slices.ContainsFunc(slices.AppendSeq(e.files, maps.Values(e.variables)), v.has)
	return v, true
}

// flatten returns the texts of a value. A list within a list stands for its items, so that lists can be joined.
func flatten(v cty.Value) (texts []string, ok bool) {
	switch t := v.Type(); {
	case !v.IsKnown():
		return nil, false
	case v.IsNull():
		return nil, true
	case t == verbatimType:
		return []string{verbatimText(v)}, true
	case t.IsTupleType() || t.IsListType():
		for _, item := range v.AsValueSlice() {
			inner, ok := flatten(item)
			if !ok {
				return nil, false
			}
			texts = append(texts, inner...)
		}
		return texts, true
	}
	text, err := convert.Convert(v, cty.String)
	if err != nil {
		return nil, false
	}
	return []string{text.AsString()}, true
}

// restoreStandIns takes a secret that a dump has replaced with a variable exactly as it is, without composing its accents.
func restoreStandIns(v *value) {
	for name, exact := range v.variables {
		if i := slices.Index(v.texts, cty.NormalizeString(exact)); i >= 0 && strings.HasPrefix(name, StandInPrefix) {
			v.texts[i] = exact
		}
	}
}

// compute evaluates an expression, after the locals that it uses. It reports false after a fault.
func (e *evaluation) compute(x expression) (sized, bool) {
	at, brought := placeOf(x.Range()), 0
	bring := func(size int) error {
		if brought += size; brought > maxValueExpansion {
			return fmt.Errorf("locals and functions make this value larger than the limit of %d KiB", maxValueExpansion>>10)
		}
		return e.spend(size)
	}
	context := &hcl.EvalContext{}
	if len(x.uses) > 0 {
		values := make(map[string]cty.Value)
		for _, l := range x.uses {
			v, ok := e.valueOf(l)
			if !ok || !e.check(at, bring(v.size)) {
				return sized{}, false
			}
			values[l.attribute.Name] = v.Value
		}
		context.Variables = map[string]cty.Value{"local": cty.ObjectVal(values)}
	}
	if x.calls {
		context.Functions = e.functions(bring)
	}
	result, diagnostics := e.boundedValue(x.Expression, context)
	if !e.checkDiagnostics(diagnostics) {
		return sized{}, false
	}
	_, size := measure(result)
	return sized{result, size}, true
}

func (e *evaluation) valueOf(l *local) (sized, bool) {
	if !l.reads {
		return l.constant, true
	}
	if v, found := e.known[l]; found {
		return v, true
	}
	const effort = 16 // Evaluating a byte of source costs much more than copying a byte of text.
	if !e.check(placeOf(l.Range()), e.spend(effort*(itemSize+len(l.source)))) {
		return sized{}, false
	}
	v, ok := e.compute(l.expression)
	e.known[l] = v
	return v, ok
}

func refusal(node hclsyntax.Node, summary, detail string) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: node.Range().Ptr()}}
}

// refuseExpression explains a text that lacks its quotes, and refuses the expressions whose cost in time or memory is
// not bounded by the file's size.
func refuseExpression(node hclsyntax.Node) hcl.Diagnostics {
	switch expression := node.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		switch root := expression.Traversal.RootName(); {
		case localName(expression.Traversal) != "":
			return checkIndexes(node, expression.Traversal)
		case len(expression.Traversal) > 1 && objectKinds[root] != "":
			return refusal(node, "a block cannot be used as a value", "write the object's name in double quotes")
		case len(expression.Traversal) > 1 && (root == "var" || root == "locals"):
			return refusal(node, "there is no "+root, "write local.NAME for an entry of a locals block, or env(\"NAME\") for an environment variable")
		case root == "local":
			return refusal(node, `"local" is not a value`, "put text in double quotes, or write local.NAME for an entry of a locals block")
		default:
			name := object.Quote(root)
			return refusal(node, name+" is not a value", "put text in double quotes, or read an environment variable with env("+name+")")
		}
	case *hclsyntax.ForExpr:
		return refusal(node, "for expressions are not supported", "list the values")
	case *hclsyntax.RelativeTraversalExpr:
		return checkIndexes(node, expression.Traversal)
	case *hclsyntax.SplatExpr: // What follows [*] is evaluated once for each item.
		each := expression.Each
		for steps, ok := each.(*hclsyntax.RelativeTraversalExpr); ok; steps, ok = each.(*hclsyntax.RelativeTraversalExpr) {
			each = steps.Source
		}
		if each != expression.Item {
			return refusal(node, "only names and plain indexes may follow [*]", "list the values")
		}
	case *hclsyntax.FunctionCallExpr:
		if !readsInput(expression) && expression.Name != "verbatim" {
			return refusal(node, "there is no function "+object.Quote(expression.Name), "use env, file or verbatim, and join lists as in [local.a, local.b]")
		}
	case *hclsyntax.LiteralValueExpr:
		if expression.Val.Type() == cty.Number {
			return checkNumber(node, expression.Val)
		}
	}
	return nil
}

func checkIndexes(node hclsyntax.Node, steps hcl.Traversal) (refused hcl.Diagnostics) {
	for _, step := range steps {
		if index, ok := step.(hcl.TraverseIndex); ok {
			refused = append(refused, checkIndex(node, index.Key)...)
		}
	}
	return refused
}
