package amqpcodec

import (
	"encoding/binary"
	"math"
	"slices"
)

// Text is a string or a byte slice, so that either can be encoded without a conversion.
type Text interface{ ~string | ~[]byte }

func AppendNull(dst []byte) []byte { return append(dst, codeNull) }

func AppendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, codeTrue)
	}
	return append(dst, codeFalse)
}

func AppendUbyte(dst []byte, n uint8) []byte { return append(dst, codeUbyte, n) }

func AppendUshort(dst []byte, n uint16) []byte {
	return binary.BigEndian.AppendUint16(append(dst, codeUshort), n)
}

func AppendUint(dst []byte, n uint32) []byte {
	switch {
	case n == 0:
		return append(dst, codeUint0)
	case n <= math.MaxUint8:
		return append(dst, codeSmallUint, byte(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, codeUint), n)
}

func AppendUlong(dst []byte, n uint64) []byte {
	switch {
	case n == 0:
		return append(dst, codeUlong0)
	case n <= math.MaxUint8:
		return append(dst, codeSmallUlong, byte(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, codeUlong), n)
}

// AppendByte appends a byte, which is signed.
func AppendByte(dst []byte, n int8) []byte { return append(dst, codeByte, byte(n)) }

func AppendInt(dst []byte, n int32) []byte {
	if n == int32(int8(n)) {
		return append(dst, codeSmallInt, byte(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, codeInt), uint32(n))
}

func AppendLong(dst []byte, n int64) []byte {
	if n == int64(int8(n)) {
		return append(dst, codeSmallLong, byte(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, codeLong), uint64(n))
}

func AppendTimestamp(dst []byte, t Timestamp) []byte {
	return binary.BigEndian.AppendUint64(append(dst, codeTimestamp), uint64(t))
}

func AppendUUID(dst []byte, id [16]byte) []byte { return append(append(dst, codeUUID), id[:]...) }

func AppendBinary[T Text](dst []byte, b T) []byte {
	return append(appendSize(dst, codeBinary8, len(b)), b...)
}

// AppendString appends a string, which must be valid UTF-8.
func AppendString[T Text](dst []byte, s T) []byte {
	return append(appendSize(dst, codeString8, len(s)), s...)
}

// AppendSymbol appends a symbol, which must be ASCII.
func AppendSymbol[T Text](dst []byte, s T) []byte {
	return append(appendSize(dst, codeSymbol8, len(s)), s...)
}

// AppendSimple appends a value of any simple kind. A decimal, uuid, binary, string or symbol is given as data, and any
// other value as the bits of its widest encoding.
func AppendSimple(dst []byte, kind Kind, bits uint64, data string) []byte {
	code := kinds[kind].codes[0]
	switch kind {
	case KindBool:
		return AppendBool(dst, bits != 0)
	case KindUint:
		return AppendUint(dst, uint32(bits))
	case KindUlong:
		return AppendUlong(dst, bits)
	case KindInt:
		return AppendInt(dst, int32(bits))
	case KindLong:
		return AppendLong(dst, int64(bits))
	case KindDecimal32, KindDecimal64, KindDecimal128, KindUUID:
		return append(append(dst, code), data...)
	case KindBinary, KindString, KindSymbol:
		return append(appendSize(dst, code&^wideBit, len(data)), data...)
	}
	return appendNumber(append(dst, code), bits, formats[code].width)
}

func appendSize(dst []byte, narrowCode byte, size int) []byte {
	if size <= math.MaxUint8 {
		return append(dst, narrowCode, byte(size))
	}
	return binary.BigEndian.AppendUint32(append(dst, narrowCode|wideBit), size32(size))
}

// size32 panics rather than write a wrong size: callers bound their input far below the format's 4 GiB.
func size32(size int) uint32 {
	if uint64(size) > math.MaxUint32 {
		panic("amqpcodec: a size does not fit in 32 bits")
	}
	return uint32(size)
}

// AppendDescriptor begins a described type. Append its value next.
func AppendDescriptor(dst []byte, d Descriptor) []byte {
	return AppendUlong(append(dst, codeDescribed), uint64(d))
}

// The lengths of a compound's code, size and count in its two encodings.
const (
	narrowHead = 3
	wideHead   = 9
)

// Builder marks where a list or map began. Append the elements, a map's keys and values in turn, then call End.
type Builder struct{ start int }

func BeginList(dst []byte) ([]byte, Builder) { return begin(dst, codeList32) }

func BeginMap(dst []byte) ([]byte, Builder) { return begin(dst, codeMap32) }

// begin leaves room for the four-byte size and count, so that only a short compound has to be moved.
func begin(dst []byte, code byte) ([]byte, Builder) {
	return append(dst, code, 0, 0, 0, 0, 0, 0, 0, 0), Builder{len(dst)}
}

// End fills in the size and count. It panics unless whole values, or for a map whole pairs, were appended.
func (b Builder) End(dst []byte) []byte {
	count := 0
	for rest := dst[b.start+wideHead:]; len(rest) > 0; count++ {
		var err error
		if _, rest, err = Read(rest); err != nil {
			panic("amqpcodec: a list or map was given a malformed element")
		}
	}
	if dst[b.start] == codeMap32 && count%2 != 0 {
		panic("amqpcodec: a map was given a key without a value")
	}
	return b.end(dst, count)
}

func (b Builder) end(dst []byte, count int) []byte {
	head, body := dst[b.start:], dst[b.start+wideHead:]
	switch {
	case count == 0 && head[0] == codeList32:
		return append(dst[:b.start], codeList0)
	case len(body) < math.MaxUint8 && count <= math.MaxUint8:
		head[0], head[1], head[2] = head[0]&^wideBit, byte(1+len(body)), byte(count)
		return append(dst[:b.start+narrowHead], body...)
	}
	binary.BigEndian.PutUint32(head[1:], size32(4+len(body)))
	binary.BigEndian.PutUint32(head[5:], size32(count))
	return dst
}

// AppendSymbols appends an array of symbols.
func AppendSymbols(dst []byte, symbols []string) []byte {
	dst, array := begin(dst, codeArray32)
	code := byte(codeSymbol8)
	if slices.ContainsFunc(symbols, func(symbol string) bool { return len(symbol) > math.MaxUint8 }) {
		code = codeSymbol32
	}
	dst = append(dst, code)
	for _, symbol := range symbols {
		dst = append(appendNumber(dst, uint64(size32(len(symbol))), formats[code].prefix), symbol...)
	}
	return array.end(dst, len(symbols))
}

func appendNumber(dst []byte, n uint64, width uint8) []byte {
	var full [8]byte
	binary.BigEndian.PutUint64(full[:], n)
	return append(dst, full[8-width:]...)
}
