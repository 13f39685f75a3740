package amqpcodec

// Optional is a field that has no default, and whose absence differs from zero.
type Optional[T comparable] struct {
	Value T
	Set   bool
}

func Some[T comparable](value T) Optional[T] { return Optional[T]{value, true} }

func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

func omitDefault[T comparable](value, fallback T) Optional[T] {
	return Optional[T]{value, value != fallback}
}

// fieldReader reads a composite's fields in order. Those missing from the end of the list are null, and those beyond
// the ones asked for are ignored. It keeps the first error, and from then on every field is null.
type fieldReader struct {
	owner Descriptor
	rest  []byte
	err   error
}

func readFields(v Value, owner Descriptor) fieldReader {
	d, list := v.Descriptor()
	if d != owner {
		return fieldReader{err: malformed("expected %s, not %s", owner, v.typeName())}
	}
	if list.Kind() != KindList {
		return fieldReader{err: malformed("%s must be a list, not %s", owner, list.typeName())}
	}
	c, err := list.open()
	return fieldReader{owner, c.rest, err}
}

func (r *fieldReader) check(err error) {
	if err != nil && r.err == nil {
		r.err, r.rest = err, nil
	}
}

func (r *fieldReader) invalid(name, problem string) {
	r.check(CondInvalidField.Errorf("the field %s of %s %s", name, r.owner, problem))
}

// require refuses a null in the next field.
func (r *fieldReader) require(name string) *fieldReader {
	if len(r.rest) == 0 || r.rest[0] == codeNull {
		r.invalid(name, "is mandatory")
	}
	return r
}

func (r *fieldReader) next() Value {
	if len(r.rest) == 0 {
		return Value{}
	}
	if r.rest[0] == codeNull {
		r.rest = r.rest[1:]
		return Value{}
	}
	v, rest, err := Read(r.rest)
	r.rest = rest
	r.check(err)
	return v
}

func (r *fieldReader) typed(name string, kind Kind) Value {
	v := r.next()
	if v.IsNull() || v.Kind() == kind {
		return v
	}
	r.wrongType(name, kind.String(), v)
	return Value{}
}

func (r *fieldReader) wrongType(name, want string, v Value) {
	r.check(malformed("the field %s of %s must be of type %s, not %s", name, r.owner, want, v.typeName()))
}

// scalar reads a field of a simple type without making a Value, which would be most of the cost of a short field. It
// returns the format code, or codeNull if the field is not set, and the data without its size field.
func (r *fieldReader) scalar(name string, kind Kind) (code byte, payload []byte) {
	if len(r.rest) == 0 {
		return codeNull, nil
	}
	code, data := r.rest[0], r.rest[1:]
	if code == codeNull {
		r.rest = data
		return codeNull, nil
	}
	size, ok := dataLen(code, data)
	if !ok || formats[code].kind != kind {
		r.typed(name, kind) // This records the error.
		return codeNull, nil
	}
	r.rest = data[size:]
	return code, data[formats[code].prefix:size:size]
}

func (r *fieldReader) flag(name string) bool { return r.boolean(name).Value }

func (r *fieldReader) boolean(name string) Optional[bool] {
	code, data := r.scalar(name, KindBool)
	return Optional[bool]{code == codeTrue || bigEndian(data) != 0, code != codeNull}
}

func (r *fieldReader) ubyte(name string) Optional[uint8] {
	code, data := r.scalar(name, KindUbyte)
	return Optional[uint8]{uint8(bigEndian(data)), code != codeNull}
}

func (r *fieldReader) ushort(name string) Optional[uint16] {
	code, data := r.scalar(name, KindUshort)
	return Optional[uint16]{uint16(bigEndian(data)), code != codeNull}
}

func (r *fieldReader) uint(name string) Optional[uint32] {
	code, data := r.scalar(name, KindUint)
	return Optional[uint32]{uint32(bigEndian(data)), code != codeNull}
}

func (r *fieldReader) mandatoryUint(name string) uint32 { return r.require(name).uint(name).Value }

func (r *fieldReader) timestamp(name string) Optional[Timestamp] {
	code, data := r.scalar(name, KindTimestamp)
	return Optional[Timestamp]{Timestamp(bigEndian(data)), code != codeNull}
}

// bytes reads a binary, string or symbol: nil if it is null.
func (r *fieldReader) bytes(name string, kind Kind) []byte {
	_, content := r.scalar(name, kind)
	return content
}

func (r *fieldReader) text(name string, kind Kind) string { return string(r.bytes(name, kind)) }

// choice reads a ubyte that may be no greater than last.
func (r *fieldReader) choice(name string, last uint8) Optional[uint8] {
	n := r.ubyte(name)
	if n.Value > last {
		r.invalid(name, "has a value that the specification does not define")
	}
	return n
}

// copyMap reads a map, and copies it out of the input.
func (r *fieldReader) copyMap(name string) Value { return r.typed(name, KindMap).Clone() }

// symbols reads a field that is marked "multiple": one symbol, or an array of them.
func (r *fieldReader) symbols(name string) (symbols []string) {
	v := r.next()
	elements, _ := v.open()
	isArray, elementKind := elements.shared != nil, Value{ctor: elements.shared}.Kind()
	switch {
	case v.Kind() == KindSymbol:
		return []string{string(v.payload())}
	case elementKind == KindSymbol:
		for item := range v.Items() {
			symbols = append(symbols, string(item.payload()))
		}
	case v.IsNull(), isArray && elements.left == 0: // An empty array may be of any kind.
	default:
		r.wrongType(name, "symbol or array of symbols", v)
	}
	return symbols
}

func (r *fieldReader) error() *Error {
	v := r.next()
	if v.IsNull() {
		return nil
	}
	e := new(Error)
	r.check(e.Decode(v))
	return e
}

// fieldWriter writes a composite's fields in order, and drops the nulls at the end. It is passed by value, since a
// slice stored through a pointer would escape to the heap.
type fieldWriter struct {
	buf   []byte
	list  Builder
	count int
	// The count and length up to the last field that is not null.
	keptCount, keptLen int
}

func writeFields(dst []byte, d Descriptor) fieldWriter {
	buf, list := BeginList(append(dst, codeDescribed, codeSmallUlong, byte(d)))
	return fieldWriter{buf: buf, list: list, keptLen: len(buf)}
}

func (w fieldWriter) end() []byte { return w.list.end(w.buf[:w.keptLen], w.keptCount) }

// put records that one more field was appended to w.buf, giving buf.
func (w fieldWriter) put(buf []byte) fieldWriter {
	return fieldWriter{buf, w.list, w.count + 1, w.count + 1, len(buf)}
}

func (w fieldWriter) null() fieldWriter {
	return fieldWriter{AppendNull(w.buf), w.list, w.count + 1, w.keptCount, w.keptLen}
}

func (w fieldWriter) value(v Value) fieldWriter {
	if v.IsNull() {
		return w.null()
	}
	return w.put(v.Append(w.buf))
}

// flag writes a boolean whose default is false.
func (w fieldWriter) flag(set bool) fieldWriter { return w.boolean(Optional[bool]{set, set}) }

func (w fieldWriter) boolean(b Optional[bool]) fieldWriter {
	if !b.Set {
		return w.null()
	}
	return w.put(AppendBool(w.buf, b.Value))
}

func (w fieldWriter) ubyte(n Optional[uint8]) fieldWriter {
	if !n.Set {
		return w.null()
	}
	return w.put(AppendUbyte(w.buf, n.Value))
}

func (w fieldWriter) uint(n Optional[uint32]) fieldWriter {
	if !n.Set {
		return w.null()
	}
	return w.put(AppendUint(w.buf, n.Value))
}

func (w fieldWriter) timestamp(t Optional[Timestamp]) fieldWriter {
	if !t.Set {
		return w.null()
	}
	return w.put(AppendTimestamp(w.buf, t.Value))
}

// bytes writes a binary, string or symbol: null if it is nil.
func (w fieldWriter) bytes(kind Kind, b []byte) fieldWriter {
	if b == nil {
		return w.null()
	}
	return w.put(append(appendSize(w.buf, kinds[kind].codes[0]&^wideBit, len(b)), b...))
}

// text writes a string or symbol: null if it is empty.
func (w fieldWriter) text(kind Kind, s string) fieldWriter {
	if s == "" {
		return w.null()
	}
	return w.bytes(kind, []byte(s))
}

// symbols writes a field that is marked "multiple": null if there are none.
func (w fieldWriter) symbols(symbols []string) fieldWriter {
	if len(symbols) == 0 {
		return w.null()
	}
	return w.put(AppendSymbols(w.buf, symbols))
}

func (w fieldWriter) ushort(n Optional[uint16]) fieldWriter {
	if !n.Set {
		return w.null()
	}
	return w.put(AppendUshort(w.buf, n.Value))
}

func (w fieldWriter) error(e *Error) fieldWriter {
	if e == nil {
		return w.null()
	}
	return w.put(e.Append(w.buf))
}
