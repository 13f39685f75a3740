// Package wire reads and writes the varint-based fields of Ferry's disk and channel formats.
package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

// ErrMalformed reports a field that runs past the end of its record, or an overlong varint.
var ErrMalformed = errors.New("malformed record")

// AppendBytes appends a length and then the bytes.
func AppendBytes[T ~string | ~[]byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// Reader consumes the fields of one record. After a failure every read gives zero, and Err reports it.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads from record. Slices that the reader returns alias it.
func NewReader(record []byte) Reader { return Reader{rest: record} }

func (r *Reader) Err() error { return r.err }

func (r *Reader) More() bool { return len(r.rest) > 0 }

func (r *Reader) Rest() []byte { return r.Fixed(len(r.rest)) }

func (r *Reader) Fixed(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.fail()
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

func (r *Reader) Byte() byte {
	if field := r.Fixed(1); field != nil {
		return field[0]
	}
	return 0
}

// Uint32 consumes four bytes, little-endian.
func (r *Reader) Uint32() uint32 {
	if field := r.Fixed(4); field != nil {
		return binary.LittleEndian.Uint32(field)
	}
	return 0
}

func (r *Reader) Uvarint() uint64 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

func (r *Reader) Varint() int64 {
	value, n := binary.Varint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

// Bytes consumes what AppendBytes wrote.
func (r *Reader) Bytes() []byte {
	n := r.Uvarint()
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	return r.Fixed(int(n))
}

// Text consumes what AppendBytes wrote, as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

func (r *Reader) fail() { r.rest, r.err = nil, ErrMalformed }

// EachRecord reads a stream of what AppendBytes wrote, to its end. A record is valid only during the call.
func EachRecord(r *bufio.Reader, use func(record []byte) error) error {
	var record bytes.Buffer
	for {
		size, err := binary.ReadUvarint(r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		// The buffer grows with the bytes that arrive, not with the length that is claimed.
		record.Reset()
		if _, err := io.CopyN(&record, r, int64(min(size, math.MaxInt64))); errors.Is(err, io.EOF) {
			return ErrMalformed
		} else if err != nil {
			return err
		}
		if err := use(record.Bytes()); err != nil {
			return err
		}
	}
}
