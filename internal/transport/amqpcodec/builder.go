package amqpcodec

import (
	"encoding/binary"
	"math"
)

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
	for _, symbol := range symbols {
		if len(symbol) > math.MaxUint8 {
			code = codeSymbol32
		}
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
