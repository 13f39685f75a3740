package config

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
)

// A short text can stand for much work, so what it brings in is counted before it is used.
const (
	maxValueExpansion = 256 << 10 // for one value
	maxExpansion      = 64 << 20  // for the whole configuration
	itemSize          = 64        // what an item counts for, besides its text
)

// HCL writes out every bit of a number, so the binary exponent is bounded. An index may be a map's key that only looks like a number.
const (
	maxNumberExponent = 64
	maxIndexExponent  = 1 << 16
)

// spend counts towards maxExpansion.
func (r *reader) spend(size int) error {
	if r.expansion += size; r.expansion > maxExpansion {
		return fmt.Errorf("locals, functions, conditions and like make the configuration larger than the limit of %d MiB: use fewer or shorter lists and texts",
			maxExpansion>>20)
	}
	return nil
}

// measure returns how many values v has within it, and what they count for.
func measure(v cty.Value) (items, size int) {
	for _, item := range cty.DeepValues(v) {
		items++
		switch t := item.Type(); {
		case item.IsNull() || !item.IsKnown():
		case t == cty.String:
			size += len(item.AsString())
		case t == verbatimType:
			size += len(verbatimText(item))
		case t.IsObjectType() || t.IsMapType():
			for key := range item.AsValueMap() {
				size += len(key)
			}
		}
	}
	return items, size + items*itemSize
}

// checked is an operand whose value is checked before HCL works with it.
type checked struct {
	hclsyntax.Expression
	check func(hclsyntax.Node, cty.Value) hcl.Diagnostics
}

func (c checked) Value(context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	v, diagnostics := c.Expression.Value(context)
	if refused := c.check(c.Expression, v); refused != nil {
		return cty.DynamicVal, append(diagnostics, refused...)
	}
	return v, diagnostics
}

// boundedValue evaluates an expression, and refuses the operands with which HCL would take much time or memory.
func (r *reader) boundedValue(x hclsyntax.Expression, context *hcl.EvalContext) (cty.Value, hcl.Diagnostics) {
	operands := make(map[*hclsyntax.Expression]checked)
	add := func(check func(hclsyntax.Node, cty.Value) hcl.Diagnostics, places ...*hclsyntax.Expression) {
		for _, place := range places {
			operands[place] = checked{*place, check}
		}
	}
	_ = hclsyntax.VisitAll(x, func(node hclsyntax.Node) hcl.Diagnostics {
		switch e := node.(type) {
		case *hclsyntax.BinaryOpExpr:
			if e.Op.Impl.Params()[0].Type == cty.Number {
				add(checkNumber, &e.LHS, &e.RHS)
			}
		case *hclsyntax.UnaryOpExpr:
			if e.Op.Type == cty.Number {
				add(checkNumber, &e.Val)
			}
		case *hclsyntax.IndexExpr:
			add(checkIndex, &e.Key)
		case *hclsyntax.ConditionalExpr:
			add(r.checkBranch, &e.TrueResult, &e.FalseResult)
		}
		return nil
	})
	for place, operand := range operands {
		*place = operand
	}
	v, diagnostics := x.Value(context)
	for place, operand := range operands {
		*place = operand.Expression // The tree is examined and evaluated again.
	}
	return v, diagnostics
}

func checkNumber(node hclsyntax.Node, v cty.Value) hcl.Diagnostics {
	switch number, err := convert.Convert(v, cty.Number); {
	case err != nil:
		return refusal(node, "arithmetic takes numbers", `join texts as in "${env("DIR")}/data", and lists as in [local.a, local.b]`)
	case exceeds(number, maxNumberExponent):
		return refusal(node, "this number is out of range", "keep it below 2 to the power of 64, or put a text in double quotes")
	}
	return nil
}

func checkIndex(node hclsyntax.Node, v cty.Value) hcl.Diagnostics {
	if number, err := convert.Convert(v, cty.Number); err == nil && exceeds(number, maxIndexExponent) && !number.AsBigFloat().IsInf() {
		return refusal(node, "this index is out of range", "a list's items are numbered from 0")
	}
	return nil
}

func exceeds(number cty.Value, exponent int) bool {
	if number.IsNull() || !number.IsKnown() {
		return false
	}
	f := number.AsBigFloat()
	return f.IsInf() || max(f.MantExp(nil), -f.MantExp(nil)) > exponent
}

// checkBranch counts a result of a condition. To find a type that suits both results, HCL compares each item with every other.
func (r *reader) checkBranch(node hclsyntax.Node, v cty.Value) hcl.Diagnostics {
	items, _ := measure(v)
	if err := r.spend(min(items, 1<<14) * min(items, 1<<14)); err != nil {
		return refusal(node, "this condition has too many items to choose from", "put the lists in a map, and choose with its key")
	}
	return nil
}
