package journal

import (
	"encoding/binary"

	"github.com/ferrymq/ferry/internal/transport/wire"
)

// MaxEntrySize is the most that one entry may hold, operations and bodies together.
const MaxEntrySize = 1 << 30

// Entry is one atomic unit of work. The zero value is ready to use. It must not be
// changed between Submit and the call of done.
type Entry struct {
	// Deferrable lets the entry wait a moment, to share the sync of a later entry.
	Deferrable bool
	// Replacing means that the entry releases other bodies as it adds its own. It may use one segment of the reserve,
	// because otherwise a full disk could not be emptied.
	Replacing bool

	ops       []byte
	tags      tagSet
	pieces    [][]byte
	bodyEnds  []int // for each body, the index in pieces after its last piece
	bodyBytes int64 // as stored, with checksums
}

// Add appends an operation. It copies data.
func (e *Entry) Add(tag Tag, data []byte) { e.add(tag, data, 0) }

// AddWithBody appends an operation with a body, which is the pieces joined. It copies
// data, but the pieces must stay unchanged until done is called.
func (e *Entry) AddWithBody(tag Tag, data []byte, body ...[]byte) {
	stored := int64(checksumSize)
	for _, piece := range body {
		stored += int64(len(piece))
	}
	e.add(tag, data, stored)
	e.pieces = append(e.pieces, body...)
	e.bodyEnds = append(e.bodyEnds, len(e.pieces))
	e.bodyBytes += stored
}

func (e *Entry) add(tag Tag, data []byte, stored int64) {
	e.tags.add(tag)
	e.ops = append(e.ops, byte(tag))
	e.ops = binary.AppendUvarint(e.ops, uint64(stored))
	e.ops = wire.AppendBytes(e.ops, data)
}

// Operations returns a copy of the encoded operations, for AddOperations. The entry must have no bodies.
func (e *Entry) Operations() []byte { return append([]byte(nil), e.ops...) }

// AddOperations appends what Operations has returned.
func (e *Entry) AddOperations(ops []byte) {
	for ok := true; len(ops) > 0 && ok; {
		var op storedOp
		if op, ops, ok = cutOp(ops); ok {
			e.Add(op.tag, op.data)
		}
	}
}

func (e *Entry) Empty() bool { return len(e.ops) == 0 }

// Size returns the bytes that count towards MaxEntrySize.
func (e *Entry) Size() int64 { return int64(len(e.ops)) + e.bodyBytes }

// Rewind removes what was added since Size returned size. The entry must have had no bodies then.
func (e *Entry) Rewind(size int64) {
	clear(e.pieces)
	e.ops, e.pieces, e.bodyEnds, e.bodyBytes = e.ops[:size], e.pieces[:0], e.bodyEnds[:0], 0
}

// Reset empties the entry and clears its flags. It keeps the buffers.
func (e *Entry) Reset() {
	clear(e.pieces)
	*e = Entry{ops: e.ops[:0], pieces: e.pieces[:0], bodyEnds: e.bodyEnds[:0]}
}

// storedOp is an operation as the log holds it.
type storedOp struct {
	tag    Tag
	data   []byte
	stored uint64 // size of its body with the checksum; 0 for none
}

// cutOp decodes the first operation of a non-empty entry.
func cutOp(entry []byte) (op storedOp, rest []byte, ok bool) {
	stored, n := binary.Uvarint(entry[1:])
	if n <= 0 || (stored != 0 && stored < checksumSize) {
		return op, nil, false
	}
	data, rest, ok := cutSized(entry[1+n:])
	return storedOp{Tag(entry[0]), data, stored}, rest, ok
}

// cutSized cuts off what wire.AppendBytes wrote.
func cutSized(b []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil, false
	}
	end := n + int(size)
	return b[n:end:end], b[end:], true
}

type tagSet [4]uint64

func (s *tagSet) add(tag Tag) { s[tag/64] |= 1 << (tag % 64) }

func (s *tagSet) within(all *tagSet) bool {
	return s[0]&^all[0]|s[1]&^all[1]|s[2]&^all[2]|s[3]&^all[3] == 0
}
