package amqpcodec

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// unhex reads hexadecimal digits, with 'text' in single quotes.
func unhex(source string) (out []byte) {
	for i, part := range strings.Split(source, "'") {
		if i%2 == 1 {
			out = append(out, part...)
			continue
		}
		b, err := hex.DecodeString(strings.Join(strings.Fields(part), ""))
		if err != nil {
			panic(err)
		}
		out = append(out, b...)
	}
	return out
}

// show renders a value through its accessors alone, so that equal values in different encodings look alike.
func show(v Value) string {
	var content any
	switch v.Kind() {
	case KindNull:
		return "null"
	case KindBool:
		content, _ = v.Bool()
	case KindUbyte, KindUshort, KindUint, KindUlong:
		content, _ = v.Uint()
	case KindByte, KindShort, KindInt, KindLong:
		content, _ = v.Int()
	case KindFloat, KindDouble:
		content, _ = v.Float()
	case KindDecimal32, KindDecimal64, KindDecimal128, KindUUID:
		_, content = v.Simple()
	case KindChar:
		content, _ = v.Simple()
	case KindTimestamp:
		bits, _ := v.Simple()
		content = Timestamp(bits)
	case KindBinary, KindString, KindSymbol:
		b, _ := v.Bytes()
		content = string(b)
	case KindDescribed:
		descriptor, value, _ := v.Described()
		return "@" + show(descriptor) + " " + show(value)
	default:
		var items []string
		for item := range v.Items() {
			items = append(items, show(item))
			if len(items) == 300 {
				break
			}
		}
		content = items
	}
	return fmt.Sprintf("%s:%v", v.Kind(), content)
}

func wantRefusal(t *testing.T, err error, condition Condition, cause string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Condition != condition || !strings.Contains(e.Description, cause) {
		t.Errorf("got %v, want %s with %q", err, condition, cause)
	}
}

var valueVectors = []struct {
	hex, want string
	encoded   []byte // Set if this is the encoding that the package chooses.
}{
	{"40", "null", AppendNull(nil)},
	{"41", "boolean:true", AppendBool(nil, true)},
	{"42", "boolean:false", AppendBool(nil, false)},
	{"56 01", "boolean:true", nil},
	{"56 00", "boolean:false", nil},
	{"50 ff", "ubyte:255", AppendUbyte(nil, 255)},
	{"60 0102", "ushort:258", AppendUshort(nil, 258)},
	{"43", "uint:0", AppendUint(nil, 0)},
	{"52 ff", "uint:255", AppendUint(nil, 255)},
	{"70 00000100", "uint:256", AppendUint(nil, 256)},
	{"44", "ulong:0", AppendUlong(nil, 0)},
	{"53 ff", "ulong:255", AppendUlong(nil, 255)},
	{"80 0000000000000100", "ulong:256", AppendUlong(nil, 256)},
	{"51 ff", "byte:-1", AppendByte(nil, -1)},
	{"61 fffe", "short:-2", AppendSimple(nil, KindShort, 0xfffe, "")},
	{"54 80", "int:-128", AppendInt(nil, -128)},
	{"71 00000080", "int:128", AppendInt(nil, 128)},
	{"55 7f", "long:127", AppendLong(nil, 127)},
	{"81 ffffffffffffff7f", "long:-129", AppendLong(nil, -129)},
	{"72 3fc00000", "float:1.5", AppendSimple(nil, KindFloat, uint64(math.Float32bits(1.5)), "")},
	{"82 c004000000000000", "double:-2.5", AppendSimple(nil, KindDouble, math.Float64bits(-2.5), "")},
	{"74 32800001", "decimal32:[50 128 0 1]", AppendSimple(nil, KindDecimal32, 0, "\x32\x80\x00\x01")},
	{"84 0000000000000001", "decimal64:[0 0 0 0 0 0 0 1]", AppendSimple(nil, KindDecimal64, 0, string([]byte{7: 1}))},
	{"94 01000000000000000000000000000000", "decimal128:[1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0]", AppendSimple(nil, KindDecimal128, 0, string([]byte{0: 1, 15: 0}))},
	{"73 0001f6a2", "char:128674", AppendSimple(nil, KindChar, '🚢', "")},
	{"83 0000013167adb8a1", "timestamp:1311704463521", AppendTimestamp(nil, 1311704463521)},
	{"98 02000000000000000000000000000000", "uuid:[2 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0]", AppendUUID(nil, [16]byte{2})},
	{"a0 02 'hi'", "binary:hi", AppendBinary(nil, "hi")},
	{"b0 00000002 'hi'", "binary:hi", nil},
	{"a1 02 c3a9", "string:é", AppendString(nil, "é")},
	{"b1 00000000", "string:", nil},
	{"a3 01 'a'", "symbol:a", AppendSymbol(nil, "a")},
	{"b3 00000001 'a'", "symbol:a", nil},
	{"45", "list:[]", listOf().Append(nil)},
	{"c0 03 02 41 40", "list:[boolean:true null]", listOf(AppendBool(nil, true), AppendNull(nil)).Append(nil)},
	{"d0 00000005 00000001 43", "list:[uint:0]", nil},
	{"c1 01 00", "map:[]", mapOf().Append(nil)},
	{"d1 00000008 00000002 a301'k' 42", "map:[symbol:k boolean:false]", nil},
	{"e0 06 02 a3 01'a' 01'b'", "array:[symbol:a symbol:b]", AppendSymbols(nil, []string{"a", "b"})},
	{"f0 00000007 00000002 54 01 ff", "array:[int:1 int:-1]", nil},
	{"e0 02 03 41", "array:[boolean:true boolean:true boolean:true]", nil},
	{"e0 08 02 00 a301'u' 50 01 02", "array:[@symbol:u ubyte:1 @symbol:u ubyte:2]", nil},
	{"e0 09 02 e0 03 01 50 07 02 00 40", "array:[array:[ubyte:7] array:[]]", nil},
	{"00 5324 45", "@ulong:36 list:[]", append(AppendDescriptor(nil, DescAccepted), 0x45)},
	{"00 a303'URL' a101'x'", "@symbol:URL string:x", AppendString(AppendSymbolicDescriptor(nil, "URL"), "x")},
	{"00 00 44 43 00 41 40", "@@ulong:0 uint:0 @boolean:true null", nil},
}

func listOf(items ...[]byte) Value {
	dst, list := BeginList(nil)
	return ValueOf(list.End(append(dst, bytes.Join(items, nil)...)))
}

func mapOf(items ...[]byte) Value {
	dst, pairs := BeginMap(nil)
	return ValueOf(pairs.End(append(dst, bytes.Join(items, nil)...)))
}

func TestValueVectors(t *testing.T) {
	for _, vector := range valueVectors {
		input := unhex(vector.hex)
		v, rest, err := Parse(append(unhex(vector.hex), 0xee))
		if err != nil || len(rest) != 1 || show(v) != vector.want || !bytes.Equal(v.Append(nil), input) {
			t.Errorf("%s: got %s with %d bytes left, %v; want %s", vector.hex, show(v), len(rest), err, vector.want)
		}
		if vector.encoded != nil && !bytes.Equal(vector.encoded, input) {
			t.Errorf("%s is encoded as % x, want %s", vector.want, vector.encoded, vector.hex)
		}
		for cut := range input {
			if _, _, err := Parse(input[:cut]); err == nil {
				t.Errorf("%s is accepted when cut to %d bytes", vector.hex, cut)
			}
		}
	}
}

func TestMalformedValues(t *testing.T) {
	for input, cause := range map[string]string{
		"57 00":                      "not an AMQP 1.0 format code",
		"e0 02 00 ff":                "not an AMQP 1.0 format code",
		"56 02":                      "0 or 1",
		"e0 04 02 56 01 02":          "0 or 1",
		"73 00110000":                "beyond Unicode",
		"a1 01 ff":                   "UTF-8",
		"00 a301ff 40":               "UTF-8",
		"e0 06 00 00 a301ff 40":      "UTF-8",
		"b0 ffffffff 00":             "cut short",
		"c0 00":                      "no room for its count",
		"c0 02 02 40":                "where a value should begin",
		"c0 03 01 40 40":             "beyond its last element",
		"e0 03 05 40 40":             "beyond its last element",
		"c1 02 01 40":                "key without a value",
		"d0 00000004 ffffffff":       "claims",
		"f0 00000006 7fffffff 50 01": "cut short",
	} {
		_, _, err := Parse(unhex(input))
		wantRefusal(t, err, CondDecodeError, cause)
	}
}

func TestNestingIsBounded(t *testing.T) {
	for name, wrap := range map[string]func([]byte) []byte{
		"list":       func(b []byte) []byte { return listOf(b).Append(nil) },
		"map":        func(b []byte) []byte { return mapOf(AppendNull(nil), b).Append(nil) },
		"array":      func(b []byte) []byte { return AppendArray(nil, Value{}, ValueOf(b).Kind(), []Value{ValueOf(b)}) },
		"described":  func(b []byte) []byte { return append(AppendDescriptor(nil, 1), b...) },
		"descriptor": func(b []byte) []byte { return AppendNull(append([]byte{0}, b...)) },
	} {
		t.Run(name, func(t *testing.T) {
			encoded := AppendNull(nil)
			for range MaxDepth {
				encoded = wrap(encoded)
			}
			if _, _, err := Parse(encoded); err != nil {
				t.Error(err)
			}
			_, _, err := Parse(wrap(encoded))
			wantRefusal(t, err, CondDecodeError, "nested more than 64")
		})
	}
}

// Visiting each element here, or each element's descriptor, would take hours.
func TestClaimedCountsCostNothing(t *testing.T) {
	nulls := listOf(bytes.Repeat(unhex("f0 00000005 7fffffff 40"), 10_000))
	elements := make([]Value, 200_000)
	for i := range elements {
		elements[i] = ValueOf([]byte{codeTrue})
	}
	described := ValueOf(AppendArray(nil, nulls, KindBool, elements))
	if err := errors.Join(nulls.Validate(), described.Validate()); err != nil {
		t.Fatal(err)
	}
}

// sample is an encoding, and how show should render it.
type sample struct {
	encoded []byte
	shown   string
}

func scalar[T any](kind Kind, values *rapid.Generator[T], encode func([]byte, T) []byte) *rapid.Generator[sample] {
	return rapid.Map(values, func(v T) sample { return sample{encode(nil, v), fmt.Sprintf("%s:%v", kind, v)} })
}

var texts = rapid.OneOf(rapid.String(), rapid.Map(rapid.IntRange(245, 260), func(n int) string { return strings.Repeat("x", n) }))

var scalars = rapid.OneOf(
	rapid.Just(sample{AppendNull(nil), "null"}),
	scalar(KindBool, rapid.Bool(), AppendBool),
	scalar(KindUbyte, rapid.Uint8(), AppendUbyte),
	scalar(KindUshort, rapid.Uint16(), AppendUshort),
	scalar(KindUint, rapid.Uint32(), AppendUint),
	scalar(KindUlong, rapid.Uint64(), AppendUlong),
	scalar(KindByte, rapid.Int8(), AppendByte),
	scalar(KindShort, rapid.Int16(), func(dst []byte, n int16) []byte { return AppendSimple(dst, KindShort, uint64(n), "") }),
	scalar(KindInt, rapid.Int32(), AppendInt),
	scalar(KindLong, rapid.Int64(), AppendLong),
	scalar(KindFloat, rapid.Map(rapid.Float32(), func(f float32) float64 { return float64(f) }),
		func(dst []byte, f float64) []byte {
			return AppendSimple(dst, KindFloat, uint64(math.Float32bits(float32(f))), "")
		}),
	scalar(KindDouble, rapid.Float64(), func(dst []byte, f float64) []byte { return AppendSimple(dst, KindDouble, math.Float64bits(f), "") }),
	scalar(KindDecimal64, rapid.Make[[8]byte](), func(dst []byte, d [8]byte) []byte { return AppendSimple(dst, KindDecimal64, 0, string(d[:])) }),
	scalar(KindChar, rapid.Rune(), func(dst []byte, r rune) []byte { return AppendSimple(dst, KindChar, uint64(r), "") }),
	scalar(KindTimestamp, rapid.Make[Timestamp](), AppendTimestamp),
	scalar(KindUUID, rapid.Make[[16]byte](), AppendUUID),
	scalar(KindBinary, texts, AppendBinary[string]),
	scalar(KindString, texts, AppendString[string]),
	scalar(KindSymbol, texts, AppendSymbol[string]),
)

func drawValue(t *rapid.T, depth int) sample {
	kind := rapid.SampledFrom([]Kind{KindList, KindMap, KindArray, KindDescribed, KindNull}).Draw(t, "shape")
	if depth == 0 || kind == KindNull {
		return scalars.Draw(t, "scalar")
	}
	if kind == KindDescribed {
		descriptor, value := drawValue(t, depth-1), drawValue(t, depth-1)
		return sample{append(append([]byte{0}, descriptor.encoded...), value.encoded...), "@" + descriptor.shown + " " + value.shown}
	}
	var items [][]byte
	var elements []Value
	var shown []string
	elementKind := KindNull
	for range 2 * rapid.IntRange(0, 2).Draw(t, "pairs") {
		item := drawValue(t, depth-1)
		v := ValueOf(item.encoded)
		if kind == KindArray && (v.Kind() == KindDescribed || len(elements) > 0 && v.Kind() != elementKind) {
			continue
		}
		items, elements, shown, elementKind = append(items, item.encoded), append(elements, v), append(shown, item.shown), v.Kind()
	}
	result := sample{shown: fmt.Sprintf("%s:%v", kind, shown)}
	switch kind {
	case KindList:
		result.encoded = listOf(items...).Append(nil)
	case KindMap:
		result.encoded = mapOf(items...).Append(nil)
	default:
		result.encoded = AppendArray(nil, Value{}, elementKind, elements)
	}
	return result
}

func TestValuesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawValue(t, 3)
		if v, rest, err := Parse(want.encoded); err != nil || len(rest) > 0 || show(v) != want.shown {
			t.Fatalf("got %s, %v; want %s", show(v), err, want.shown)
		}
	})
}

func TestListsWidenAtTheBoundary(t *testing.T) {
	for count, head := range map[int]string{254: "c0 ff fe", 255: "d0 00000103 000000ff"} {
		nulls := bytes.Repeat([]byte{codeNull}, count)
		if got := listOf(nulls).Append(nil); !bytes.Equal(got, append(unhex(head), nulls...)) {
			t.Errorf("%d nulls begin % x, want %s", count, got[:9], head)
		}
	}
}

func FuzzValue(f *testing.F) {
	for _, vector := range valueVectors {
		f.Add(unhex(vector.hex))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		v, rest, err := Read(input)
		if err != nil {
			return
		}
		if !bytes.Equal(v.Append(nil), input[:len(input)-len(rest)]) {
			t.Fatalf("Append gives % x", v.Append(nil))
		}
		shown := show(v) // No accessor may panic, even on a value that is not valid.
		if v.Validate() != nil || v.Kind() == KindDescribed {
			return
		}
		for element := range ValueOf(AppendArray(nil, Value{}, v.Kind(), []Value{v})).Items() {
			if wide, _, err := Parse(element.Append(nil)); err != nil || show(wide) != shown {
				t.Fatalf("%s became %s in its widest encoding: %v", shown, show(wide), err)
			}
		}
	})
}
