package message

import (
	"math"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// PropertyValue is a value of one of AMQP's simple types. The zero value is null, and == compares type and value.
// The common types have constructors; ParseProperty makes the others too.
type PropertyValue struct {
	kind amqpcodec.Kind
	bits uint64 // A boolean, integer, char or timestamp, or a float or double as a float64's bits.
	data string // A string, symbol, bytes, uuid or decimal.
}

// BoolValue makes a boolean.
func BoolValue(b bool) PropertyValue {
	if b {
		return PropertyValue{kind: amqpcodec.KindBool, bits: 1}
	}
	return PropertyValue{kind: amqpcodec.KindBool}
}

// IntValue makes an int.
func IntValue(n int32) PropertyValue { return PropertyValue{kind: amqpcodec.KindInt, bits: uint64(n)} }

// LongValue makes a long.
func LongValue(n int64) PropertyValue {
	return PropertyValue{kind: amqpcodec.KindLong, bits: uint64(n)}
}

// DoubleValue makes a double.
func DoubleValue(f float64) PropertyValue { return floatingValue(amqpcodec.KindDouble, f) }

// floatingValue folds all NaNs into one, as their text does.
func floatingValue(kind amqpcodec.Kind, f float64) PropertyValue {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return PropertyValue{kind: kind, bits: math.Float64bits(f)}
}

// StringValue makes a string.
func StringValue(s string) PropertyValue { return PropertyValue{kind: amqpcodec.KindString, data: s} }

// BytesValue makes a value of type bytes from a copy of b.
func BytesValue(b []byte) PropertyValue {
	return PropertyValue{kind: amqpcodec.KindBinary, data: string(b)}
}

// IsNull reports whether the value is null.
func (v PropertyValue) IsNull() bool { return v.kind == amqpcodec.KindNull }

// Bool reads a boolean.
func (v PropertyValue) Bool() (value, ok bool) {
	return v == BoolValue(true), v.kind == amqpcodec.KindBool
}

// Int reads an integer of any type, if it fits.
func (v PropertyValue) Int() (int64, bool) {
	if v.kind < amqpcodec.KindUbyte || v.kind > amqpcodec.KindLong || v.kind == amqpcodec.KindUlong && v.bits > math.MaxInt64 {
		return 0, false
	}
	return int64(v.bits), true
}

// Float reads a float or a double.
func (v PropertyValue) Float() (float64, bool) {
	if v.kind != amqpcodec.KindFloat && v.kind != amqpcodec.KindDouble {
		return 0, false
	}
	return math.Float64frombits(v.bits), true
}

// Bytes returns a copy of a value of type bytes.
func (v PropertyValue) Bytes() ([]byte, bool) {
	if v.kind != amqpcodec.KindBinary {
		return nil, false
	}
	return []byte(v.data), true
}

// propertyValueOf drops any descriptor. Lists, maps and arrays, which valid content does not have here, become null.
func propertyValueOf(value amqpcodec.Value) PropertyValue {
	value = value.Underlying()
	kind := value.Kind()
	if data, ok := value.Bytes(); ok {
		return PropertyValue{kind: kind, data: string(data)}
	} else if n, ok := value.Int(); ok {
		return PropertyValue{kind: kind, bits: uint64(n)}
	} else if n, ok := value.Uint(); ok {
		return PropertyValue{kind: kind, bits: n}
	} else if b, ok := value.Bool(); ok {
		return BoolValue(b)
	} else if f, ok := value.Float(); ok {
		return floatingValue(kind, f)
	} else if t, ok := value.Timestamp(); ok {
		return PropertyValue{kind: kind, bits: uint64(t)}
	} else if r, ok := value.Char(); ok {
		return PropertyValue{kind: kind, bits: uint64(r)}
	} else if id, ok := value.UUID(); ok {
		return PropertyValue{kind: kind, data: string(id[:])}
	} else if decimal, ok := value.Decimal(); ok {
		return PropertyValue{kind: kind, data: string(decimal)}
	}
	return PropertyValue{}
}

func (v PropertyValue) append(dst []byte) []byte {
	switch v.kind {
	case amqpcodec.KindBool:
		return amqpcodec.AppendBool(dst, v.bits != 0)
	case amqpcodec.KindUbyte:
		return amqpcodec.AppendUbyte(dst, uint8(v.bits))
	case amqpcodec.KindUshort:
		return amqpcodec.AppendUshort(dst, uint16(v.bits))
	case amqpcodec.KindUint:
		return amqpcodec.AppendUint(dst, uint32(v.bits))
	case amqpcodec.KindUlong:
		return amqpcodec.AppendUlong(dst, v.bits)
	case amqpcodec.KindByte:
		return amqpcodec.AppendByte(dst, int8(v.bits))
	case amqpcodec.KindShort:
		return amqpcodec.AppendShort(dst, int16(v.bits))
	case amqpcodec.KindInt:
		return amqpcodec.AppendInt(dst, int32(v.bits))
	case amqpcodec.KindLong:
		return amqpcodec.AppendLong(dst, int64(v.bits))
	case amqpcodec.KindFloat:
		return amqpcodec.AppendFloat(dst, float32(math.Float64frombits(v.bits)))
	case amqpcodec.KindDouble:
		return amqpcodec.AppendDouble(dst, math.Float64frombits(v.bits))
	case amqpcodec.KindDecimal32:
		return amqpcodec.AppendDecimal32(dst, [4]byte([]byte(v.data)))
	case amqpcodec.KindDecimal64:
		return amqpcodec.AppendDecimal64(dst, [8]byte([]byte(v.data)))
	case amqpcodec.KindDecimal128:
		return amqpcodec.AppendDecimal128(dst, [16]byte([]byte(v.data)))
	case amqpcodec.KindChar:
		return amqpcodec.AppendChar(dst, rune(v.bits))
	case amqpcodec.KindTimestamp:
		return amqpcodec.AppendTimestamp(dst, amqpcodec.Timestamp(v.bits))
	case amqpcodec.KindUUID:
		return amqpcodec.AppendUUID(dst, [16]byte([]byte(v.data)))
	case amqpcodec.KindBinary:
		return amqpcodec.AppendBinary(dst, v.data)
	case amqpcodec.KindString:
		return amqpcodec.AppendString(dst, v.data)
	case amqpcodec.KindSymbol:
		return amqpcodec.AppendSymbol(dst, v.data)
	default:
		return amqpcodec.AppendNull(dst)
	}
}
