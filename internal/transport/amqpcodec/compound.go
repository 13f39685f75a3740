package amqpcodec

import (
	"iter"
	"math"
	"unicode"
	"unicode/utf8"
)

// cursor walks the elements of a list, map or array.
type cursor struct {
	shared []byte // An array's constructor.
	rest   []byte
	left   int
}

// open returns a cursor over a list, map or array. For any other value the cursor is empty.
func (v Value) open() (cursor, error) {
	f := formats[v.code()]
	if f.kind < KindList || f.prefix == 0 {
		return cursor{}, nil
	}
	body := v.data[f.prefix:]
	if len(body) < int(f.prefix) {
		return cursor{}, malformed("a value of type %s has no room for its count", f.kind)
	}
	count, body := bigEndian(body[:f.prefix]), body[f.prefix:]
	if count > math.MaxInt32 {
		return cursor{}, malformed("a value of type %s claims %d elements", f.kind, count)
	}
	if f.kind != KindArray {
		return cursor{rest: body, left: int(count)}, nil
	}
	head, err := constructorLen(body)
	if err != nil {
		return cursor{}, err
	}
	if !formats[body[head-1]].known {
		return cursor{}, dataError(body[head-1])
	}
	return cursor{shared: body[:head:head], rest: body[head:], left: int(count)}, nil
}

func (c *cursor) next() (v Value, err error) {
	c.left--
	if c.shared == nil {
		v, c.rest, err = Read(c.rest)
		return v, err
	}
	code := c.shared[len(c.shared)-1]
	size, ok := dataLen(code, c.rest)
	if !ok {
		return Value{}, dataError(code)
	}
	v, c.rest = Value{c.shared, c.rest[:size:size]}, c.rest[size:]
	return v, nil
}

// skipPlain skips elements of a list or map that are valid whatever their bytes, as most fields are.
func (c *cursor) skipPlain() {
	for c.shared == nil && c.left > 0 && len(c.rest) > 0 {
		f := &formats[c.rest[0]]
		if !f.plain || len(c.rest) <= int(f.width) {
			return
		}
		c.rest, c.left = c.rest[1+f.width:], c.left-1
	}
}

// Items walks a list or an array, or a map's keys and values in turn. It ends early only in a value that is not valid.
// An array from a peer can have far more elements than bytes, because some elements, such as nulls, take none.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for c, _ := v.open(); c.left > 0; {
			if item, err := c.next(); err != nil || !yield(item) {
				return
			}
		}
	}
}

func (v Value) Pairs() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		if v.Kind() != KindMap {
			return
		}
		for c, _ := v.open(); c.left > 1; {
			key, keyErr := c.next()
			value, err := c.next()
			if keyErr != nil || err != nil || !yield(key, value) {
				return
			}
		}
	}
}

// Lookup returns a map's first value under a string or symbol.
func (v Value) Lookup(name string) (Value, bool) {
	for key, value := range v.Pairs() {
		if text, ok := key.Text(); ok && string(text) == name {
			return value, true
		}
	}
	return Value{}, false
}

// Validate checks sizes, counts, text and nesting throughout the value. Its time is linear in the size of the encoding,
// whatever counts are claimed. It does not look for a map's repeated keys, which would take memory, and it lets a
// symbol be any UTF-8, as clients do.
func (v Value) Validate() error { return v.validate(MaxDepth) }

func (v Value) validate(depth int) error {
	switch kind := v.Kind(); kind {
	case KindBool:
		if len(v.data) == 1 && v.data[0] > 1 {
			return malformed("a boolean is 0 or 1, not %d", v.data[0])
		}
	case KindChar:
		if bigEndian(v.data) > unicode.MaxRune {
			return malformed("the char 0x%x is beyond Unicode", bigEndian(v.data))
		}
	case KindString, KindSymbol:
		if !utf8.Valid(v.payload()) {
			return malformed("a %s is not valid UTF-8: send such bytes as binary", kind)
		}
	case KindList, KindMap, KindArray:
		return v.validateElements(depth)
	case KindDescribed:
		value, depth, err := v.validateDescriptors(depth)
		if err != nil {
			return err
		}
		return value.validate(depth)
	}
	return nil
}

// validateDescriptors returns the underlying value and the depth that is left for it.
func (v Value) validateDescriptors(depth int) (Value, int, error) {
	for v.Kind() == KindDescribed {
		depth--
		if depth < 0 {
			return Value{}, 0, tooDeep()
		}
		descriptor, value, _ := v.Described()
		if err := descriptor.validate(depth); err != nil {
			return Value{}, 0, err
		}
		v = value
	}
	return v, depth, nil
}

func (v Value) validateElements(depth int) error {
	depth--
	if depth < 0 {
		return tooDeep()
	}
	c, err := v.open()
	if err != nil {
		return err
	}
	if v.Kind() == KindMap && c.left%2 != 0 {
		return malformed("a map has a key without a value")
	}
	if c.shared != nil {
		// Check the shared descriptors once. Elements that take no bytes need no check.
		var bare Value
		if bare, depth, err = (Value{ctor: c.shared}).validateDescriptors(depth); err != nil {
			return err
		}
		c.shared = bare.ctor
		if f := formats[bare.code()]; f.width == 0 && f.prefix == 0 {
			c.left = 0
		}
	}
	for c.skipPlain(); c.left > 0; c.skipPlain() {
		item, err := c.next()
		if err == nil {
			err = item.validate(depth)
		}
		if err != nil {
			return err
		}
	}
	if len(c.rest) > 0 {
		return malformed("a value of type %s has %d bytes beyond its last element", v.Kind(), len(c.rest))
	}
	return nil
}
