package message

import (
	"math"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// What only the tests need of properties.

// ParsePropertyValue is ParseProperty without a name.
func ParsePropertyValue(typeName, text string) (PropertyValue, error) {
	property, err := ParseProperty("p", typeName, text)
	return property.Value, err
}

func IntValue(n int32) PropertyValue { return PropertyValue{kind: amqpcodec.KindInt, bits: uint64(n)} }

// ByteValue makes a byte.
func ByteValue(n int8) PropertyValue { return PropertyValue{kind: amqpcodec.KindByte, bits: uint64(n)} }

// ShortValue makes a short.
func ShortValue(n int16) PropertyValue {
	return PropertyValue{kind: amqpcodec.KindShort, bits: uint64(n)}
}

// FloatValue makes a float.
func FloatValue(f float32) PropertyValue { return floatingValue(amqpcodec.KindFloat, float64(f)) }

func DoubleValue(f float64) PropertyValue { return floatingValue(amqpcodec.KindDouble, f) }

func BytesValue(b []byte) PropertyValue {
	return PropertyValue{kind: amqpcodec.KindBinary, data: string(b)}
}

// Int reads an integer of any type, if it fits.
func (v PropertyValue) Int() (int64, bool) {
	if v.kind < amqpcodec.KindUbyte || v.kind > amqpcodec.KindLong || v.kind == amqpcodec.KindUlong && v.bits > math.MaxInt64 {
		return 0, false
	}
	return int64(v.bits), true
}
