package amqpcodec

import "bytes"

// What only the tests need of the codec.

// AppendSymbolicDescriptor begins a described type. Append its value next.
func AppendSymbolicDescriptor(dst []byte, name string) []byte {
	return AppendSymbol(append(dst, codeDescribed), name)
}

// AppendArray appends an array whose elements all take their kind's widest encoding and, unless it is null, the
// descriptor. It panics if an element is of another kind.
func AppendArray(dst []byte, descriptor Value, kind Kind, elements []Value) []byte {
	dst, array := begin(dst, codeArray32)
	if !descriptor.IsNull() {
		dst = descriptor.Append(append(dst, codeDescribed))
	}
	code := kinds[kind].codes[0]
	dst = append(dst, code)
	for _, element := range elements {
		if element.Kind() != kind {
			panic("amqpcodec: an array of " + kind.String() + " was given a " + element.Kind().String())
		}
		dst = appendWidened(dst, element, code)
	}
	return array.end(dst, len(elements))
}

// appendWidened appends the data that v has under code, its kind's widest encoding.
func appendWidened(dst []byte, v Value, code byte) []byte {
	if v.code() == code {
		return append(dst, v.data...)
	}
	if content, ok := v.Bytes(); ok {
		return append(appendNumber(dst, uint64(len(content)), 4), content...)
	}
	if !v.Kind().IsSimple() {
		c, _ := v.open()
		dst = appendNumber(dst, uint64(4+len(c.shared)+len(c.rest)), 4)
		return append(append(appendNumber(dst, uint64(c.left), 4), c.shared...), c.rest...)
	}
	number, _ := v.Uint()
	if signed, ok := v.Int(); ok {
		number = uint64(signed)
	} else if v.code() == codeTrue {
		number = 1
	}
	return appendNumber(dst, number, formats[code].width)
}

// Parse is Read for bytes from outside: it also validates the value.
func Parse(b []byte) (Value, []byte, error) {
	v, rest, err := Read(b)
	if err == nil {
		err = v.Validate()
	}
	return v, rest, err
}

// Only a client does these two.

func (c *SASLChallenge) Decode(v Value) error {
	r := readFields(v, DescSASLChallenge)
	c.Challenge = bytes.Clone(r.require("challenge").bytes("challenge", KindBinary))
	return r.err
}

func (s *SASLResponse) Append(dst []byte) []byte {
	w := writeFields(dst, DescSASLResponse)
	return w.put(AppendBinary(w.buf, s.Response)).end()
}

const FieldCreationTime PropertiesField = 9
