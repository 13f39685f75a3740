package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
)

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
