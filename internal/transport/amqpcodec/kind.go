package amqpcodec

// Kind is one of AMQP's primitive types, whichever encoding it has, or a described type.
type Kind uint8

// The kinds, under the specification's names.
const (
	KindNull Kind = iota
	KindBool
	KindUbyte
	KindUshort
	KindUint
	KindUlong
	KindByte
	KindShort
	KindInt
	KindLong
	KindFloat
	KindDouble
	KindDecimal32
	KindDecimal64
	KindDecimal128
	KindChar
	KindTimestamp
	KindUUID
	KindBinary
	KindString
	KindSymbol
	KindList
	KindMap
	KindArray
	KindDescribed
)

// Format codes. The high four bits give the width of the data, or of its size field.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeBinary32   = 0xb0
	codeString32   = 0xb1
	codeSymbol32   = 0xb3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeList32     = 0xd0
	codeMap32      = 0xd1
	codeArray8     = 0xe0
	codeArray32    = 0xf0

	// wideBit turns the code of an encoding with one-byte sizes into that of the same type with four-byte sizes.
	wideBit = 0x10
)

// kinds lists each kind's encodings, the widest first.
var kinds = [...]struct {
	name  string
	codes []byte
}{
	KindNull:       {"null", []byte{codeNull}},
	KindBool:       {"boolean", []byte{codeBool, codeTrue, codeFalse}},
	KindUbyte:      {"ubyte", []byte{codeUbyte}},
	KindUshort:     {"ushort", []byte{codeUshort}},
	KindUint:       {"uint", []byte{codeUint, codeSmallUint, codeUint0}},
	KindUlong:      {"ulong", []byte{codeUlong, codeSmallUlong, codeUlong0}},
	KindByte:       {"byte", []byte{codeByte}},
	KindShort:      {"short", []byte{codeShort}},
	KindInt:        {"int", []byte{codeInt, codeSmallInt}},
	KindLong:       {"long", []byte{codeLong, codeSmallLong}},
	KindFloat:      {"float", []byte{codeFloat}},
	KindDouble:     {"double", []byte{codeDouble}},
	KindDecimal32:  {"decimal32", []byte{codeDecimal32}},
	KindDecimal64:  {"decimal64", []byte{codeDecimal64}},
	KindDecimal128: {"decimal128", []byte{codeDecimal128}},
	KindChar:       {"char", []byte{codeChar}},
	KindTimestamp:  {"timestamp", []byte{codeTimestamp}},
	KindUUID:       {"uuid", []byte{codeUUID}},
	KindBinary:     {"binary", []byte{codeBinary32, codeBinary8}},
	KindString:     {"string", []byte{codeString32, codeString8}},
	KindSymbol:     {"symbol", []byte{codeSymbol32, codeSymbol8}},
	KindList:       {"list", []byte{codeList32, codeList8, codeList0}},
	KindMap:        {"map", []byte{codeMap32, codeMap8}},
	KindArray:      {"array", []byte{codeArray32, codeArray8}},
	KindDescribed:  {"described type", nil},
}

func (k Kind) String() string { return kinds[k].name }

// IsSimple reports whether the kind holds no other values.
func (k Kind) IsSimple() bool { return k < KindList }

// format says how the data after a format code is laid out: width bytes, or a size field of prefix bytes.
type format struct {
	known         bool
	plain         bool // Of fixed width, and valid whatever its bytes.
	kind          Kind
	width, prefix uint8
}

var formats = func() (table [256]format) {
	widths := [16]uint8{0x5: 1, 0x6: 2, 0x7: 4, 0x8: 8, 0x9: 16}
	prefixes := [16]uint8{0xa: 1, 0xb: 4, 0xc: 1, 0xd: 4, 0xe: 1, 0xf: 4}
	for kind, entry := range kinds {
		for _, code := range entry.codes {
			plain := Kind(kind) < KindBinary && code != codeBool && code != codeChar
			table[code] = format{true, plain, Kind(kind), widths[code>>4], prefixes[code>>4]}
		}
	}
	table[codeDescribed].kind = KindDescribed
	return table
}()
