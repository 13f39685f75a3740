package msgfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// lineReader splits a file at LF, CR or CR LF, none of which JSON allows inside a string.
type lineReader struct {
	from    *bufio.Reader
	reserve func(bytes int) error
	number  int // Of the line that was begun last.
	afterCR bool
}

var errLineTooLong = errors.New("the line is too long")

func newLineReader(from io.Reader, reserve func(int) error) *lineReader {
	return &lineReader{from: bufio.NewReaderSize(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), 64<<10), reserve: reserve}
}

// next returns the next line that is not blank, without the blanks around it. It is valid until the following call.
func (r *lineReader) next(limit int) ([]byte, error) {
	for {
		line, err := r.read(limit)
		if line = bytes.TrimSpace(line); len(line) > 0 || err != nil {
			return line, err
		}
	}
}

func (r *lineReader) read(limit int) ([]byte, error) {
	r.number++
	var pieces [][]byte
	for length := 0; ; {
		piece, ended, err := r.piece()
		if errors.Is(err, io.EOF) && length > 0 {
			ended = true
		} else if err != nil {
			return nil, err
		}
		if length += len(piece); length > limit {
			return nil, fmt.Errorf("%w: it has over %d bytes", errLineTooLong, limit)
		}
		if err := r.reserve(memoryFor(length)); err != nil {
			return nil, err
		}
		switch {
		case ended && pieces == nil:
			return piece, nil
		case ended:
			return slices.Concat(append(pieces, piece)...), nil
		}
		pieces = append(pieces, bytes.Clone(piece))
	}
}

// memoryFor rounds the length of an unfinished line up in few steps, since a reader may have to wait at each.
func memoryFor(length int) int {
	for _, step := range [...]int{64 << 10, 8 << 20} {
		if length <= step {
			return step
		}
	}
	return MaxLine
}

// piece returns what has arrived of the present line.
func (r *lineReader) piece() (piece []byte, ended bool, err error) {
	first, err := r.from.Peek(1)
	if err != nil {
		return nil, false, err
	}
	if r.afterCR && first[0] == '\n' {
		r.afterCR = false
		_, _ = r.from.Discard(1)
		return r.piece()
	}
	piece, _ = r.from.Peek(r.from.Buffered())
	buffered := len(piece)
	piece, _, _ = bytes.Cut(piece, []byte("\n"))
	piece, _, r.afterCR = bytes.Cut(piece, []byte("\r"))
	_, _ = r.from.Discard(min(len(piece)+1, buffered))
	return piece, len(piece) < buffered, nil
}
