package message

import (
	"math"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// What only the tests need of properties.

// ParsePropertyValue reads what TypeName and String write. The type's name may be in any case, and "integer", as IBM's
// REST API has it, means int.
func ParsePropertyValue(typeName, text string) (PropertyValue, error) {
	value, err := parsePropertyValue(typeName, text)
	if err != nil {
		return PropertyValue{}, reason.Errorf(reason.PropertyTypeError, "%v", err)
	}
	return value, nil
}

// ByteValue makes a byte.
func ByteValue(n int8) PropertyValue { return PropertyValue{kind: amqpcodec.KindByte, bits: uint64(n)} }

// ShortValue makes a short.
func ShortValue(n int16) PropertyValue {
	return PropertyValue{kind: amqpcodec.KindShort, bits: uint64(n)}
}

// FloatValue makes a float.
func FloatValue(f float32) PropertyValue { return floatingValue(amqpcodec.KindFloat, float64(f)) }

func LongValue(n int64) PropertyValue {
	return PropertyValue{kind: amqpcodec.KindLong, bits: uint64(n)}
}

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
