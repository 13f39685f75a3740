package message

import (
	"math"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// PropertyValue is a value of one of AMQP's simple types. The zero value is null, and == compares type and value.
// ParseProperty makes a value of any type.
type PropertyValue struct {
	kind amqpcodec.Kind
	bits uint64 // A boolean, integer, char or timestamp, or a float or double as a float64's bits.
	data string // A string, symbol, bytes, uuid or decimal.
}

func BoolValue(b bool) PropertyValue {
	if b {
		return PropertyValue{kind: amqpcodec.KindBool, bits: 1}
	}
	return PropertyValue{kind: amqpcodec.KindBool}
}

func IntValue(n int32) PropertyValue { return PropertyValue{kind: amqpcodec.KindInt, bits: uint64(n)} }

// floatingValue maps all NaNs to one value, as their text form does.
func floatingValue(kind amqpcodec.Kind, f float64) PropertyValue {
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return PropertyValue{kind: kind, bits: math.Float64bits(f)}
}

func StringValue(s string) PropertyValue { return PropertyValue{kind: amqpcodec.KindString, data: s} }

// propertyValueOf converts an AMQP value, ignoring any descriptor. A list, map or array, which valid content never has
// as a property, becomes null.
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
