package amqpcodec

import (
	"encoding/binary"
	"math"
	"slices"
)

// MaxDepth limits how deeply lists, maps, arrays and described types may be nested.
const MaxDepth = 64

// Value is a view of one encoded value. The zero Value is null.
// An accessor for another kind returns zero and false.
type Value struct {
	// ctor is the constructor: any descriptors, then the format code. The elements of an array share one.
	ctor []byte
	// data is what follows the constructor, any size field included.
	data []byte
}

// Read returns the first value in b and the bytes after it, in constant time. It does not look inside the value.
func Read(b []byte) (Value, []byte, error) {
	head := 1
	if len(b) == 0 || b[0] == codeDescribed {
		var err error
		if head, err = constructorLen(b); err != nil {
			return Value{}, nil, err
		}
	}
	size, ok := dataLen(b[head-1], b[head:])
	if !ok {
		return Value{}, nil, dataError(b[head-1])
	}
	end := head + size
	return Value{b[:head:head], b[head:end:end]}, b[end:], nil
}

// ValueOf returns a view of what this package's encoders wrote. It panics unless that is exactly one value.
func ValueOf(encoded []byte) Value {
	v, rest, err := Read(encoded)
	if err != nil || len(rest) > 0 {
		panic("amqpcodec: ValueOf needs exactly one encoded value")
	}
	return v
}

func constructorLen(b []byte) (int, error) {
	descriptors, open := 0, 0 // A descriptor may itself be described, so several can be open.
	for at := 0; at < len(b); {
		code := b[at]
		at++
		switch {
		case code == codeDescribed:
			open++
			descriptors++
			if descriptors > MaxDepth {
				return 0, tooDeep()
			}
		case open == 0:
			return at, nil
		default:
			size, ok := dataLen(code, b[at:])
			if !ok {
				return 0, dataError(code)
			}
			at += size
			open--
		}
	}
	return 0, malformed("the bytes end where a value should begin")
}

// dataLen says how many bytes of b belong to a value with the given format code, and whether b has them all.
func dataLen(code byte, b []byte) (int, bool) {
	f := formats[code]
	size := uint64(f.width)
	switch {
	case len(b) < int(f.prefix):
		return 0, false
	case f.prefix == 1:
		size = 1 + uint64(b[0])
	case f.prefix == 4:
		size = 4 + uint64(binary.BigEndian.Uint32(b))
	}
	return int(size), f.known && size <= uint64(len(b))
}

func dataError(code byte) error {
	if !formats[code].known {
		return malformed("0x%02x is not an AMQP 1.0 format code", code)
	}
	return malformed("a value of type %s is cut short", formats[code].kind)
}

func (v Value) code() byte {
	if len(v.ctor) == 0 {
		return codeNull
	}
	return v.ctor[0]
}

func (v Value) Kind() Kind { return formats[v.code()].kind }

// IsNull reports whether the value is null, which in a composite means "not set".
func (v Value) IsNull() bool { return v.code() == codeNull }

// Append appends the value as it was encoded.
func (v Value) Append(dst []byte) []byte {
	if len(v.ctor) == 0 {
		return AppendNull(dst)
	}
	return append(append(dst, v.ctor...), v.data...)
}

// Clone returns a value that shares no memory with v.
func (v Value) Clone() Value {
	if v.IsNull() {
		return Value{}
	}
	return ValueOf(slices.Concat(v.ctor, v.data))
}

// payload is the data without its size field.
func (v Value) payload() []byte { return v.data[formats[v.code()].prefix:] }

// bigEndian reads a number of 0, 1, 2, 4 or 8 bytes.
func bigEndian(b []byte) uint64 {
	switch len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(binary.BigEndian.Uint16(b))
	case 4:
		return uint64(binary.BigEndian.Uint32(b))
	case 8:
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (v Value) Bool() (value, ok bool) {
	return v.code() == codeTrue || v.code() == codeBool && v.data[0] != 0, v.Kind() == KindBool
}

// Uint reads a ubyte, ushort, uint or ulong.
func (v Value) Uint() (uint64, bool) {
	if kind := v.Kind(); kind < KindUbyte || kind > KindUlong {
		return 0, false
	}
	return bigEndian(v.data), true
}

// Int reads a byte, short, int or long.
func (v Value) Int() (int64, bool) {
	if kind := v.Kind(); kind < KindByte || kind > KindLong {
		return 0, false
	}
	unused := 64 - 8*len(v.data)
	return int64(bigEndian(v.data)) << unused >> unused, true
}

func (v Value) Float() (float64, bool) {
	switch v.code() {
	case codeFloat:
		return float64(math.Float32frombits(uint32(bigEndian(v.data)))), true
	case codeDouble:
		return math.Float64frombits(bigEndian(v.data)), true
	}
	return 0, false
}

// Simple returns a value of any simple kind in the form that AppendSimple takes. data is a view of v.
func (v Value) Simple() (bits uint64, data []byte) {
	switch v.Kind() {
	case KindBool:
		if set, _ := v.Bool(); set {
			return 1, nil
		}
	case KindByte, KindShort, KindInt, KindLong:
		n, _ := v.Int()
		return uint64(n), nil
	case KindUbyte, KindUshort, KindUint, KindUlong, KindFloat, KindDouble, KindChar, KindTimestamp:
		return bigEndian(v.data), nil
	case KindDecimal32, KindDecimal64, KindDecimal128, KindUUID, KindBinary, KindString, KindSymbol:
		return 0, v.payload()
	}
	return 0, nil
}

// Bytes returns the content of a binary, string or symbol. It is not nil, even if empty.
func (v Value) Bytes() ([]byte, bool) {
	if kind := v.Kind(); kind < KindBinary || kind > KindSymbol {
		return nil, false
	}
	return v.payload(), true
}

// Text returns the content of a string or symbol.
func (v Value) Text() ([]byte, bool) {
	if v.Kind() == KindBinary {
		return nil, false
	}
	return v.Bytes()
}

func (v Value) Described() (descriptor, value Value, ok bool) {
	if v.code() != codeDescribed {
		return Value{}, Value{}, false
	}
	descriptor, ctor, err := Read(v.ctor[1:])
	return descriptor, Value{ctor, v.data}, err == nil
}

// Underlying returns the value without any descriptors.
func (v Value) Underlying() Value {
	if len(v.ctor) > 1 {
		v.ctor = v.ctor[len(v.ctor)-1:]
	}
	return v
}

// Timestamp counts milliseconds since the Unix epoch.
type Timestamp int64
