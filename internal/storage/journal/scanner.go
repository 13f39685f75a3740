package journal

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

const scanBuffer = 64 << 10

var (
	errCleanEnd = errors.New("the end mark")
	errBadFrame = errors.New("a frame fails its checksum")
)

// scanner reads a segment's frames in order. Bodies pass through it without being kept.
type scanner struct {
	segment fileHeader
	offset  int64
	in      *bufio.Reader
	ops     []byte
}

func (s *scanner) reset(file vfs.File, segment fileHeader, offset int64) {
	if s.in == nil {
		s.in = bufio.NewReaderSize(nil, scanBuffer)
	}
	s.segment, s.offset = segment, offset
	s.in.Reset(io.NewSectionReader(file, offset, segment.size-offset))
}

// next returns a verified frame, which is valid until the next call. After errCleanEnd or errBadFrame, s.offset stays
// at that frame.
func (s *scanner) next() (frame, error) {
	var b [frameHeaderSize]byte
	if _, err := io.ReadFull(s.in, b[:]); err != nil {
		return frame{}, err
	}
	if b == endMark {
		return frame{}, errCleanEnd
	}
	h, ok := decodeFrameHeader(b[:], s.segment, s.offset)
	if !ok {
		return frame{}, errBadFrame
	}
	s.ops = slices.Grow(s.ops[:0], int(h.opsSize))[:h.opsSize]
	if _, err := io.ReadFull(s.in, s.ops); err != nil {
		return frame{}, err
	}
	sum := checksum(s.segment.checksumSeed(s.offset), s.ops)
	for left := int(h.bodiesSize); left > 0; {
		n := min(left, max(s.in.Buffered(), 1))
		piece, err := s.in.Peek(n)
		if err != nil {
			return frame{}, err
		}
		sum = checksum(sum, piece)
		_, _ = s.in.Discard(n) // cannot fail after Peek
		left -= n
	}
	if sum != h.sum {
		return frame{}, errBadFrame
	}
	f := frame{frameHeader: h, file: s.segment.number, offset: s.offset, ops: s.ops}
	s.offset += h.size()
	return f, nil
}

// wasSynced reports whether any frame header in the segment says that the byte at offset had been synced. With offset
// 0, it reports whether the segment has any frame header at all.
func wasSynced(file vfs.File, segment fileHeader, offset int64) (bool, error) {
	_, found, err := findFrame(file, segment, offset, offset)
	return found, err
}

// findFrame returns the first frame header from offset on that says that the byte at synced had been synced.
func findFrame(file vfs.File, segment fileHeader, offset, synced int64) (_ int64, found bool, err error) {
	salt := littleEndian.AppendUint64(nil, segment.salt)
	buf := make([]byte, min(scanBuffer, segment.size))
	// Windows overlap, so that each possible header lies whole in one of them.
	for at := offset; at+frameHeaderSize <= segment.size; at += int64(len(buf)) - frameHeaderSize + 1 {
		buf = buf[:min(int64(len(buf)), segment.size-at)]
		n, err := file.ReadAt(buf, at)
		if n == len(buf) {
			err = nil
		}
		clear(buf[n:])
		for i := 0; ; i++ {
			skip := bytes.Index(buf[i:], salt)
			i += skip
			if skip < 0 || i+frameHeaderSize > len(buf) {
				break
			}
			if h, ok := decodeFrameHeader(buf[i:], segment, at+int64(i)); ok && h.synced > synced {
				return at + int64(i), true, nil
			}
		}
		if err != nil {
			return 0, false, err
		}
	}
	return 0, false, nil
}
