package message

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// propertyTypes gives each type's name, its size in bits where that is fixed, and how to write a value.
var propertyTypes = [...]struct {
	name string
	bits int
	form string
}{
	amqpcodec.KindNull:       {"null", 0, "no value"},
	amqpcodec.KindBool:       {"boolean", 0, "true or false"},
	amqpcodec.KindUbyte:      {"ubyte", 8, "a whole number from 0 to 255"},
	amqpcodec.KindUshort:     {"ushort", 16, "a whole number from 0 to 65535"},
	amqpcodec.KindUint:       {"uint", 32, "a whole number from 0 to 4294967295"},
	amqpcodec.KindUlong:      {"ulong", 64, "a whole number from 0 to 18446744073709551615"},
	amqpcodec.KindByte:       {"byte", 8, "a whole number from -128 to 127"},
	amqpcodec.KindShort:      {"short", 16, "a whole number from -32768 to 32767"},
	amqpcodec.KindInt:        {"int", 32, "a whole number from -2147483648 to 2147483647"},
	amqpcodec.KindLong:       {"long", 64, "a whole number from -9223372036854775808 to 9223372036854775807"},
	amqpcodec.KindFloat:      {"float", 32, "a number such as 1.5, between -3.4e38 and 3.4e38"},
	amqpcodec.KindDouble:     {"double", 64, "a number such as 1.5, between -1.7e308 and 1.7e308"},
	amqpcodec.KindDecimal32:  {"decimal32", 32, "its encoding in 8 hexadecimal digits"},
	amqpcodec.KindDecimal64:  {"decimal64", 64, "its encoding in 16 hexadecimal digits"},
	amqpcodec.KindDecimal128: {"decimal128", 128, "its encoding in 32 hexadecimal digits"},
	amqpcodec.KindChar:       {"char", 0, "one character, or a code point such as U+00E9"},
	amqpcodec.KindTimestamp:  {"timestamp", 0, "a time such as 2006-01-02T15:04:05Z, or milliseconds since 1970"},
	amqpcodec.KindUUID:       {"uuid", 128, "32 hexadecimal digits, with or without hyphens"},
	amqpcodec.KindBinary:     {"bytes", 0, "two hexadecimal digits for each byte"},
	amqpcodec.KindString:     {"string", 0, "valid UTF-8"},
	amqpcodec.KindSymbol:     {"symbol", 0, "valid UTF-8"},
}

// TypeName returns null, boolean, byte, short, int, long, float, double, string or bytes, or for a type that JMS
// lacks, AMQP's name for it.
func (v PropertyValue) TypeName() string { return propertyTypes[v.kind].name }

// String returns the text that ParseProperty reads back. Bytes and decimals are in hexadecimal, and null is empty.
func (v PropertyValue) String() string {
	switch v.kind {
	case amqpcodec.KindNull, amqpcodec.KindString, amqpcodec.KindSymbol:
		return v.data
	case amqpcodec.KindBool:
		return strconv.FormatBool(v.bits != 0)
	case amqpcodec.KindUbyte, amqpcodec.KindUshort, amqpcodec.KindUint, amqpcodec.KindUlong:
		return strconv.FormatUint(v.bits, 10)
	case amqpcodec.KindByte, amqpcodec.KindShort, amqpcodec.KindInt, amqpcodec.KindLong:
		return strconv.FormatInt(int64(v.bits), 10)
	case amqpcodec.KindFloat, amqpcodec.KindDouble:
		return strconv.FormatFloat(math.Float64frombits(v.bits), 'g', -1, propertyTypes[v.kind].bits)
	case amqpcodec.KindChar:
		if r := rune(v.bits); unicode.IsGraphic(r) {
			return string(r)
		}
		return fmt.Sprintf("%U", v.bits)
	case amqpcodec.KindTimestamp:
		if text, err := time.UnixMilli(int64(v.bits)).UTC().MarshalText(); err == nil {
			return string(text)
		}
		return strconv.FormatInt(int64(v.bits), 10) // RFC 3339 has only four digits for the year.
	case amqpcodec.KindUUID:
		return fmt.Sprintf("%x-%x-%x-%x-%x", v.data[:4], v.data[4:6], v.data[6:8], v.data[8:10], v.data[10:])
	default:
		return hex.EncodeToString([]byte(v.data))
	}
}

// ParseProperty reads what TypeName and String write. The type's name may be in any case, and "integer", as IBM's REST API
// has it, means int.
func ParseProperty(name, typeName, text string) (Property, error) {
	if err := checkPropertyName(name); err != nil {
		return Property{}, err
	}
	if strings.EqualFold(typeName, "integer") {
		typeName = "int"
	}
	for kind, entry := range propertyTypes {
		if !strings.EqualFold(typeName, entry.name) {
			continue
		}
		value, ok := parseAs(amqpcodec.Kind(kind), text)
		if !ok {
			return Property{}, reason.Errorf(reason.PropertyTypeError,
				"property %.60q: %.60q is not of type %s: write %s", name, text, entry.name, entry.form)
		}
		return Property{name, value}, nil
	}
	return Property{}, reason.Errorf(reason.PropertyTypeError,
		"property %.60q: %.60q is not a property type: use string, boolean, byte, short, int, long, float, double, bytes or null", name, typeName)
}

func parseAs(kind amqpcodec.Kind, text string) (PropertyValue, bool) {
	bits := propertyTypes[kind].bits
	switch kind {
	case amqpcodec.KindNull:
		return PropertyValue{}, text == "" || text == "null"
	case amqpcodec.KindString, amqpcodec.KindSymbol:
		return PropertyValue{kind: kind, data: text}, utf8.ValidString(text)
	case amqpcodec.KindBool:
		b, err := strconv.ParseBool(text)
		return BoolValue(b), err == nil
	case amqpcodec.KindUbyte, amqpcodec.KindUshort, amqpcodec.KindUint, amqpcodec.KindUlong:
		n, err := strconv.ParseUint(text, 10, bits)
		return PropertyValue{kind: kind, bits: n}, err == nil
	case amqpcodec.KindByte, amqpcodec.KindShort, amqpcodec.KindInt, amqpcodec.KindLong:
		n, err := strconv.ParseInt(text, 10, bits)
		return PropertyValue{kind: kind, bits: uint64(n)}, err == nil
	case amqpcodec.KindFloat, amqpcodec.KindDouble:
		f, err := strconv.ParseFloat(text, bits)
		return floatingValue(kind, f), err == nil
	case amqpcodec.KindChar:
		point, ok := parseChar(text)
		return PropertyValue{kind: kind, bits: point}, ok
	case amqpcodec.KindTimestamp:
		if t, err := time.Parse(time.RFC3339, text); err == nil {
			return PropertyValue{kind: kind, bits: uint64(t.UnixMilli())}, true
		}
		n, err := strconv.ParseInt(text, 10, 64)
		return PropertyValue{kind: kind, bits: uint64(n)}, err == nil
	case amqpcodec.KindUUID:
		text = strings.ReplaceAll(text, "-", "")
	}
	data, err := hex.DecodeString(text)
	return PropertyValue{kind: kind, data: string(data)}, err == nil && (bits == 0 || bits == 8*len(data))
}

func parseChar(text string) (uint64, bool) {
	if digits, ok := strings.CutPrefix(text, "U+"); ok {
		point, err := strconv.ParseUint(digits, 16, 32)
		return point, err == nil && point <= unicode.MaxRune
	}
	r, _ := utf8.DecodeRuneInString(text)
	return uint64(r), string(r) == text
}
