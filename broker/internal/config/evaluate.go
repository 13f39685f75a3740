package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// Locals and functions let a short text stand for a long one, so what they bring in is counted before it is used.
const (
	maxValueExpansion = 256 << 10 // for one value
	maxExpansion      = 64 << 20  // for the whole configuration
	itemSize          = 64        // what an item counts for, besides its text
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
	readsFile bool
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
	r.restoreEscaped(&v)
	restoreStandIns(&v)
	if e.readsFile {
		r.hide(v)
	}
	return v, true
}

// flatten returns the texts of a value. A list within a list stands for its items, so that lists can be joined.
func flatten(v cty.Value) (texts []string, ok bool) {
	switch t := v.Type(); {
	case !v.IsKnown():
		return nil, false
	case v.IsNull():
		return nil, true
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

// restoreEscaped takes a plain quoted text with a \u escape exactly as it is written. HCL composes the accents of every
// text (Unicode NFC), and so could not otherwise name a topic that an application has spelled without composing them.
func (r *reader) restoreEscaped(v *value) {
	items := []hclsyntax.Expression{v.expression.Expression}
	if list, ok := items[0].(*hclsyntax.TupleConsExpr); ok {
		items = list.Exprs
	}
	if len(items) != len(v.texts) || len(v.expression.uses) > 0 {
		return
	}
	for i, item := range items {
		source := r.sourceOf(item)
		if !strings.HasPrefix(source, `"`) || !strings.Contains(strings.ToLower(source), `\u`) {
			continue
		}
		// A label is the one place where the parser leaves a text alone.
		if parsed, diagnostics := hclsyntax.ParseConfig([]byte("a "+source+" {}"), "", hcl.InitialPos); !diagnostics.HasErrors() {
			if exact := parsed.Body.(*hclsyntax.Body).Blocks[0].Labels[0]; cty.NormalizeString(exact) == v.texts[i] {
				v.texts[i], v.exact = exact, true
			}
		}
	}
}

// restoreStandIns does the same for a secret that a dump has replaced with a variable.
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
	if x.reads {
		context.Functions = e.functions(bring)
	}
	if !e.checkDiagnostics(hclsyntax.VisitAll(x.Expression, func(node hclsyntax.Node) hcl.Diagnostics { return refuseArithmetic(node, context) })) {
		return sized{}, false
	}
	result, diagnostics := x.Value(context)
	if !e.checkDiagnostics(diagnostics) {
		return sized{}, false
	}
	size, err := measure(result)
	return sized{result, size}, e.check(at, err)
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

// spend counts towards maxExpansion.
func (r *reader) spend(size int) error {
	if r.expansion += size; r.expansion > maxExpansion {
		return fmt.Errorf("locals and functions make the configuration larger than the limit of %d MiB", maxExpansion>>20)
	}
	return nil
}

// measure also refuses a number that is out of range, since a chain of locals could square it again and again.
func measure(v cty.Value) (size int, _ error) {
	for _, item := range cty.DeepValues(v) {
		size += itemSize
		switch t := item.Type(); {
		case item.IsNull() || !item.IsKnown():
		case t == cty.String:
			size += len(item.AsString())
		case t == cty.Number && isOutOfRange(item):
			return 0, errors.New("this value has a number that is out of range")
		case t.IsObjectType() || t.IsMapType():
			for key := range item.AsValueMap() {
				size += len(key)
			}
		}
	}
	return size, nil
}

func isOutOfRange(v cty.Value) bool {
	number := v.AsBigFloat()
	return number.IsInf() || max(number.MantExp(nil), -number.MantExp(nil)) > 64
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
	case *hclsyntax.SplatExpr:
		return refusal(node, "splat expressions are not supported", "list the values")
	case *hclsyntax.FunctionCallExpr:
		if expression.Name != "env" && expression.Name != "file" {
			return refusal(node, "there is no function "+object.Quote(expression.Name), "use env or file, and join lists as in [local.a, local.b]")
		}
	case *hclsyntax.LiteralValueExpr:
		if expression.Val.Type() == cty.Number && isOutOfRange(expression.Val) {
			return refusal(node, "this number is out of range", "put a text in double quotes")
		}
	}
	return nil
}

// refuseArithmetic refuses arithmetic on a text, which could be a number of any size.
func refuseArithmetic(node hclsyntax.Node, context *hcl.EvalContext) hcl.Diagnostics {
	isText := func(e hclsyntax.Expression) bool { return mayGiveText(e, context) }
	switch e := node.(type) {
	case *hclsyntax.BinaryOpExpr:
		if e.Op.Type == cty.Number && slices.ContainsFunc([]hclsyntax.Expression{e.LHS, e.RHS}, isText) {
			return refusal(node, "arithmetic takes numbers", `join texts as in "${env("DIR")}/data"`)
		}
	case *hclsyntax.UnaryOpExpr:
		if e.Op.Type == cty.Number && isText(e.Val) {
			return refusal(node, "arithmetic takes numbers", "put a text in double quotes")
		}
	}
	return nil
}

// mayGiveText reports whether an expression might be a text, or a local that has one within it.
func mayGiveText(expression hclsyntax.Expression, context *hcl.EvalContext) bool {
	switch e := expression.(type) {
	case *hclsyntax.LiteralValueExpr, *hclsyntax.BinaryOpExpr, *hclsyntax.UnaryOpExpr:
		return false
	case *hclsyntax.ParenthesesExpr:
		return mayGiveText(e.Expression, context)
	case *hclsyntax.RelativeTraversalExpr:
		return mayGiveText(e.Source, context)
	case *hclsyntax.IndexExpr:
		return mayGiveText(e.Collection, context)
	case *hclsyntax.ScopeTraversalExpr:
		v, _ := e.Value(context) // A fault is reported when the whole is evaluated.
		for _, item := range cty.DeepValues(v) {
			if item.Type() == cty.String {
				return true
			}
		}
		return false
	}
	return true
}
