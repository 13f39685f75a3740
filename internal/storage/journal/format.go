package journal

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
)

const (
	magic         = "FERRYJNL"
	formatVersion = 1

	checksumSize    = 4
	preambleSize    = 16
	fileHeaderSize  = 40
	frameHeaderSize = 48

	// tailRoom is kept free at a segment's end for a seal, a link and the end mark.
	tailRoom = 3*frameHeaderSize + fileHeaderSize
)

var (
	littleEndian = binary.LittleEndian
	castagnoli   = crc32.MakeTable(crc32.Castagnoli)

	// endMark follows the last frame, so that a clean end differs from a torn one.
	endMark [frameHeaderSize]byte
)

func checksum(seed uint32, b []byte) uint32 { return crc32.Update(seed, castagnoli, b) }

// endsWithChecksum reports whether b ends with the checksum of the rest of it.
func endsWithChecksum(seed uint32, b []byte) bool {
	n := len(b) - checksumSize
	return checksum(seed, b[:n]) == littleEndian.Uint32(b[n:])
}

// preamble returns the start of every file, in this and every later version: magic, version, checksum.
func preamble(version uint32) []byte {
	b := littleEndian.AppendUint32([]byte(magic), version)
	return littleEndian.AppendUint32(b, checksum(0, b))
}

func checkPreamble(b []byte) error {
	if string(b[:len(magic)]) != magic || !endsWithChecksum(0, b[:preambleSize]) {
		return errMalformed
	}
	if v := littleEndian.Uint32(b[len(magic):]); v > formatVersion {
		return fmt.Errorf("format version %d, where this one reads %d, was %w", v, formatVersion, ErrNewer)
	}
	return nil
}

type fileKind uint32

const (
	logFile  fileKind = 1 // a segment of frames
	sideFile fileKind = 2 // bodies that were moved out of other files
)

// fileHeader identifies a segment or a side file. Links and checkpoints hold copies of it.
type fileHeader struct {
	kind   fileKind
	number uint32 // from one rising sequence for both kinds
	salt   uint64 // random, so that no message body can pass for a frame
	size   int64
}

// checksumSeed returns the initial checksum for the data at offset, so that the data is valid only in that place.
func (h fileHeader) checksumSeed(offset int64) uint32 {
	return (h.number ^ uint32(h.salt)) + uint32(offset)
}

func (h fileHeader) encode() []byte {
	b := preamble(formatVersion)
	b = littleEndian.AppendUint32(b, uint32(h.kind))
	b = littleEndian.AppendUint32(b, h.number)
	b = littleEndian.AppendUint64(b, h.salt)
	b = littleEndian.AppendUint32(b, uint32(h.size))
	return littleEndian.AppendUint32(b, checksum(0, b[preambleSize:]))
}

func decodeFileHeader(b []byte) (fileHeader, error) {
	if len(b) != fileHeaderSize {
		return fileHeader{}, errMalformed
	}
	if err := checkPreamble(b); err != nil {
		return fileHeader{}, err
	}
	b = b[preambleSize:]
	if !endsWithChecksum(0, b) {
		return fileHeader{}, errMalformed
	}
	return fileHeader{
		kind:   fileKind(littleEndian.Uint32(b)),
		number: littleEndian.Uint32(b[4:]),
		salt:   littleEndian.Uint64(b[8:]),
		size:   int64(littleEndian.Uint32(b[16:])),
	}, nil
}

type frameKind uint32

const (
	entriesFrame frameKind = 1
	sealFrame    frameKind = 2
	linkFrame    frameKind = 3 // its operations are the next segment's header
	recordsFrame frameKind = 4 // its entries are records of a replicated log
)

// frameHeader precedes a frame's operations, which precede its bodies.
type frameHeader struct {
	kind       frameKind
	synced     int64 // all of the segment before this offset was durable when the frame was written
	Mark             // of the first entry; the others follow on, in the same term
	opsSize    int64
	bodiesSize int64
	sum        uint32 // of the operations and bodies
}

func (h frameHeader) size() int64 { return frameHeaderSize + h.opsSize + h.bodiesSize }

func (h frameHeader) put(b []byte, segment fileHeader, offset int64) {
	littleEndian.PutUint64(b, segment.salt)
	littleEndian.PutUint32(b[8:], uint32(h.kind))
	littleEndian.PutUint32(b[12:], uint32(h.synced))
	littleEndian.PutUint64(b[16:], h.Index)
	littleEndian.PutUint64(b[24:], h.Term)
	littleEndian.PutUint32(b[32:], uint32(h.opsSize))
	littleEndian.PutUint32(b[36:], uint32(h.bodiesSize))
	littleEndian.PutUint32(b[40:], h.sum)
	littleEndian.PutUint32(b[44:], checksum(segment.checksumSeed(offset), b[:44]))
}

func decodeFrameHeader(b []byte, segment fileHeader, offset int64) (frameHeader, bool) {
	if littleEndian.Uint64(b) != segment.salt || !endsWithChecksum(segment.checksumSeed(offset), b[:frameHeaderSize]) {
		return frameHeader{}, false
	}
	h := frameHeader{
		kind:       frameKind(littleEndian.Uint32(b[8:])),
		synced:     int64(littleEndian.Uint32(b[12:])),
		Mark:       Mark{littleEndian.Uint64(b[16:]), littleEndian.Uint64(b[24:])},
		opsSize:    int64(littleEndian.Uint32(b[32:])),
		bodiesSize: int64(littleEndian.Uint32(b[36:])),
		sum:        littleEndian.Uint32(b[40:]),
	}
	return h, offset+h.size()+frameHeaderSize <= segment.size
}

// position is a place between two frames.
type position struct {
	segment fileHeader
	offset  int64
	Mark    // of the last entry before it
}

// frame is a stored frame of entries, ready to be applied.
type frame struct {
	frameHeader
	file   uint32
	offset int64
	ops    []byte
}
