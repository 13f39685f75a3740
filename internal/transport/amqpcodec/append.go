package amqpcodec

import (
	"encoding/binary"
	"math"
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

func AppendShort(dst []byte, n int16) []byte {
	return binary.BigEndian.AppendUint16(append(dst, codeShort), uint16(n))
}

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

func AppendFloat(dst []byte, f float32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, codeFloat), math.Float32bits(f))
}

func AppendDouble(dst []byte, f float64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, codeDouble), math.Float64bits(f))
}

func AppendDecimal32(dst []byte, d [4]byte) []byte {
	return append(append(dst, codeDecimal32), d[:]...)
}

func AppendDecimal64(dst []byte, d [8]byte) []byte {
	return append(append(dst, codeDecimal64), d[:]...)
}

func AppendDecimal128(dst []byte, d [16]byte) []byte {
	return append(append(dst, codeDecimal128), d[:]...)
}

func AppendChar(dst []byte, r rune) []byte {
	return binary.BigEndian.AppendUint32(append(dst, codeChar), uint32(r))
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
