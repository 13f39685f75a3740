package journal

import (
	"encoding/binary"
	"errors"
)

// Mark is a place in the log: an entry's index, and the term in which it was proposed.
type Mark struct{ Index, Term uint64 }

// Before reports whether a log that ends at m is less up to date than one that ends at other.
func (m Mark) Before(other Mark) bool {
	return m.Term < other.Term || m.Term == other.Term && m.Index < other.Index
}

// RecordKind says what a record is for. The numbers are stored.
type RecordKind byte

// The kinds of record. The journal interprets only the data of Changes.
const (
	Changes RecordKind = iota // A group of entries, as passed to Replicate. Empty data changes nothing.
	Members                   // The instances of the group. The last one applied is kept in every checkpoint.
	Filler
)

// Record is one entry of a replicated log, as it is sent between instances. Its data is never changed.
type Record struct {
	Mark
	Kind RecordKind
	Data []byte
}

// tagHead marks the first operation of a stored record. That operation holds the record's kind, the index that had been
// applied when it was stored, and its data unless the kind is Changes.
const tagHead Tag = 255

var errBadRecord = errors.New("a replicated record fails its checksum")

// encodeChanges makes the data of a Changes record: the size of the entries' operations, the operations, the bodies,
// and a checksum. It returns nil if every entry is an empty barrier.
func encodeChanges(group []submission) []byte {
	var opsSize, size int64
	for _, s := range group {
		opsSize, size = opsSize+int64(len(s.entry.ops)), size+s.entry.Size()
	}
	if size == 0 {
		return nil
	}
	data := binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64+size+checksumSize), uint64(opsSize))
	for _, s := range group {
		data = append(data, s.entry.ops...)
	}
	for _, s := range group {
		for _, piece := range s.entry.pieces {
			data = append(data, piece...)
		}
	}
	return littleEndian.AppendUint32(data, checksum(0, data))
}

// entry converts the record to the form in which it is stored.
func (r Record) entry(applied uint64) (*Entry, error) {
	e, head := new(Entry), binary.AppendUvarint([]byte{byte(r.Kind)}, applied)
	if r.Kind != Changes || len(r.Data) == 0 {
		e.Add(tagHead, append(head, r.Data...))
		return e, nil
	}
	if len(r.Data) < checksumSize || !endsWithChecksum(0, r.Data) {
		return nil, errBadRecord
	}
	ops, bodies, ok := cutSized(r.Data[:len(r.Data)-checksumSize])
	e.Add(tagHead, head)
	e.ops = append(e.ops, ops...)
	ok = ok && eachBody(ops, int64(len(bodies)), 0, func(start, end int64) {
		e.pieces, e.bodyEnds, e.bodyBytes = append(e.pieces, bodies[start:end]), append(e.bodyEnds, len(e.pieces)+1), e.bodyBytes+end-start+checksumSize
	})
	if !ok {
		return nil, errBadRecord
	}
	return e, nil
}

// eachBody calls use with the bounds of each operation's body. The bodies lie gap bytes apart. It reports whether they
// fit in size.
func eachBody(ops []byte, size, gap int64, use func(start, end int64)) bool {
	for at := int64(0); len(ops) > 0; {
		op, rest, ok := cutOp(ops)
		if !ok || op.stored > uint64(size-at+checksumSize-gap) {
			return false
		}
		ops = rest
		if op.stored > 0 {
			end := at + int64(op.stored) - checksumSize
			use(at, end)
			at = end + gap
		}
	}
	return true
}

type storedRecord struct {
	Record         // The data of Changes is missing until load is called.
	applied uint64 // The applied index when the record was stored.
	ops     []byte // Without the tagHead operation.
	bodies  extent
}

// records decodes a recordsFrame. The results point into f.ops.
func (f frame) records() (all []storedRecord, err error) {
	at, end := f.offset+frameHeaderSize+f.opsSize, f.offset+f.size()
	for rest := f.ops; len(rest) > 0; {
		entry, after, ok := cutSized(rest)
		rest = after
		if !ok || len(entry) == 0 {
			return nil, errMalformed
		}
		head, ops, ok := cutOp(entry)
		if !ok || head.tag != tagHead || len(head.data) < 2 {
			return nil, errMalformed
		}
		applied, n := binary.Uvarint(head.data[1:])
		size := int64(0)
		if n <= 0 || !eachBody(ops, end-at, checksumSize, func(_, end int64) { size = end + checksumSize }) {
			return nil, errMalformed
		}
		record := Record{Mark{f.Index + uint64(len(all)), f.Term}, RecordKind(head.data[0]), head.data[1+n:]}
		all = append(all, storedRecord{record, applied, ops, extent{f.file, uint32(at), uint32(size)}})
		at += size
	}
	return all, nil
}

// load rebuilds the data of a Changes record from the bytes of its frame, which lies at offset.
func (r storedRecord) load(frame []byte, offset int64) Record {
	if len(r.ops) == 0 {
		return r.Record
	}
	bodies := frame[int64(r.bodies.offset)-offset:][:r.bodies.size]
	e := Entry{ops: r.ops, bodyBytes: int64(len(bodies))}
	eachBody(r.ops, e.bodyBytes, checksumSize, func(start, end int64) { e.pieces = append(e.pieces, bodies[start:end]) })
	r.Data = encodeChanges([]submission{{entry: &e}})
	return r.Record
}
