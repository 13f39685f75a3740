package selector

import (
	"bytes"
	"math"
)

type kind uint8

// The numeric kinds come last, in the order of Java's numeric promotion.
const (
	kindNull kind = iota
	kindOpaque
	kindBool
	kindText
	kindInt
	kindLong
	kindFloat
	kindDouble
)

// Value is what a field or an expression yields. The zero value is null, which as a condition means unknown.
type Value struct {
	kind kind
	bits uint64 // A boolean, an int64 or a float64.
	text []byte
}

func Bool(b bool) Value {
	if b {
		return Value{kind: kindBool, bits: 1}
	}
	return Value{kind: kindBool}
}

// Text makes a string from its UTF-8 bytes, which it does not copy.
func Text(text []byte) Value { return Value{kind: kindText, text: text} }

// Int makes an int, which is also what a byte or a short is promoted to.
func Int(n int32) Value { return Value{kind: kindInt, bits: uint64(n)} }

func Long(n int64) Value { return Value{kind: kindLong, bits: uint64(n)} }

func Float(f float32) Value { return Value{kind: kindFloat, bits: math.Float64bits(float64(f))} }

func Double(f float64) Value { return Value{kind: kindDouble, bits: math.Float64bits(f)} }

// Opaque makes a value of a type that JMS lacks. It is not null, and no comparison with it is true.
func Opaque() Value { return Value{kind: kindOpaque} }

func (v Value) is(b bool) bool { return v.kind == kindBool && (v.bits != 0) == b }

func (v Value) isNumber() bool { return v.kind >= kindInt }

// promoted converts a number to a float or a double, as Java does.
func (v Value) promoted(to kind) float64 {
	switch {
	case v.kind >= kindFloat:
		return math.Float64frombits(v.bits)
	case to == kindFloat:
		return float64(float32(int64(v.bits)))
	}
	return float64(int64(v.bits))
}

func integerOfKind(k kind, n int64) Value {
	if k == kindInt {
		return Int(int32(n))
	}
	return Long(n)
}

func floatOfKind(k kind, f float64) Value {
	if k == kindFloat {
		return Float(float32(f))
	}
	return Double(f)
}

// compare is unknown if either side is null, and false between unlike types.
func compare(op string, a, b Value) Value {
	switch common := max(a.kind, b.kind); {
	case a.kind == kindNull || b.kind == kindNull:
		return Value{}
	case a.isNumber() && b.isNumber() && common <= kindLong:
		return Bool(compareNumbers(op, int64(a.bits), int64(b.bits)))
	case a.isNumber() && b.isNumber():
		return Bool(compareNumbers(op, a.promoted(common), b.promoted(common)))
	case a.kind != b.kind || a.kind == kindOpaque:
		return Bool(false)
	}
	same := a.bits == b.bits && bytes.Equal(a.text, b.text)
	return Bool(op == "=" && same || op == "<>" && !same)
}

func compareNumbers[T int64 | float64](op string, a, b T) bool {
	switch op {
	case "=":
		return a == b
	case "<>":
		return a != b
	case "<":
		return a < b
	case "<=":
		return a <= b
	case ">":
		return a > b
	}
	return a >= b
}

// calculate follows Java, where integers wrap. The result is unknown where Java would not compile, or would throw.
func calculate(op byte, a, b Value) Value {
	if !a.isNumber() || !b.isNumber() {
		return Value{}
	}
	common := max(a.kind, b.kind)
	if common >= kindFloat {
		x, y := a.promoted(common), b.promoted(common)
		if op == '%' {
			return floatOfKind(common, math.Mod(x, y))
		}
		return floatOfKind(common, apply(op, x, y))
	}
	switch x, y := int64(a.bits), int64(b.bits); {
	case y == 0 && (op == '/' || op == '%'):
		return Value{}
	case op == '%':
		return integerOfKind(common, x%y)
	default:
		return integerOfKind(common, apply(op, x, y))
	}
}

func apply[T int64 | float64](op byte, a, b T) T {
	switch op {
	case '+':
		return a + b
	case '-':
		return a - b
	case '*':
		return a * b
	}
	return a / b
}
