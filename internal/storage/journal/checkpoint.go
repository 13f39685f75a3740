package journal

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
)

const (
	positionSize   = fileHeaderSize + 24
	bodyRecordSize = 16
)

// newCheckpoint is a checkpoint that has been written but is not yet durable.
type newCheckpoint struct {
	temp
	size     int64
	obsolete []fileHeader // files that it does not need
}

// writeCheckpoint saves the state as of position at. Nothing may be applied or moved meanwhile, but bodies may be
// released. So it lists the files before the bodies, and the bodies before the parts: each list then covers all that
// the next one refers to.
func writeCheckpoint(dir *directory, at position, firstNeeded uint32, t *bodyTable, p *parts) (newCheckpoint, error) {
	file, err := dir.createTemp()
	if err != nil {
		return newCheckpoint{}, abandoned(err)
	}
	cp := newCheckpoint{temp: file}
	w := newChunkWriter(file)

	w.begin(positionSection)
	b := littleEndian.AppendUint32(at.segment.encode(), uint32(at.offset))
	b = littleEndian.AppendUint32(b, dir.last.Load())
	w.add(littleEndian.AppendUint64(littleEndian.AppendUint64(b, at.Index), at.Term))

	w.begin(filesSection)
	files := t.listFiles()
	slices.SortFunc(files, func(a, b fileUse) int { return cmp.Compare(a.number, b.number) })
	for _, f := range files {
		if f.live > 0 || f.kind == logFile && f.number >= firstNeeded {
			w.add(f.encode())
		} else {
			cp.obsolete = append(cp.obsolete, f.fileHeader)
		}
	}

	w.begin(bodiesSection)
	for body := range t.each {
		b = littleEndian.AppendUint32(littleEndian.AppendUint32(b[:0], uint32(body.ref)), body.file)
		w.add(littleEndian.AppendUint32(littleEndian.AppendUint32(b, body.offset), body.size))
	}

	if err := writeParts(w, p); err != nil {
		file.abandon()
		return newCheckpoint{}, err
	}
	cp.size = w.offset
	return cp, nil
}

func writeParts(w *chunkWriter, p *parts) error {
	for _, tag := range p.order {
		w.begin(section(tag))
		if err := p.byTag[tag].Checkpoint(w); err != nil && w.err == nil {
			return fmt.Errorf("take a checkpoint: %w", partError{tag, err})
		}
	}
	return abandoned(w.end())
}

// loadCheckpoint loads the checkpoint into the table and the parts. Each body enters the table with one reference, which
// is dropped once every part has retained its own.
func (r *recovery) loadCheckpoint() error {
	file, err := r.j.dir.fs.Open(r.j.dir.path(checkpointName))
	if err != nil {
		return r.j.dir.wrapError(err, checkpointName, 0)
	}
	defer file.Close()
	chunks := newChunkReader(r.j.dir, file)
	in := bufio.NewReaderSize(chunks, maxChunkData)
	for s, ok := chunks.advance(); ok; s, ok = chunks.advance() {
		start := chunks.start
		in.Reset(chunks)
		if err := r.restoreSection(s, in); err != nil && chunks.err == nil {
			return r.j.dir.wrapError(err, checkpointName, start)
		}
	}
	if chunks.err != nil {
		return chunks.err
	}
	if r.at.offset < fileHeaderSize || r.at.offset+frameHeaderSize > r.at.segment.size {
		return r.j.dir.wrapError(errMalformed, checkpointName, preambleSize)
	}
	for body := range r.j.table.each {
		r.j.table.release(body.ref)
	}
	r.usage.checkpointSize, r.usage.checkpointRefs = chunks.next, r.j.table.totals().refs
	return nil
}

func (r *recovery) restoreSection(s section, in *bufio.Reader) error {
	switch {
	case s == positionSection:
		return eachRecord(in, positionSize, r.restorePosition)
	case s == filesSection:
		return eachRecord(in, fileHeaderSize, r.restoreFile)
	case s == bodiesSection:
		return eachRecord(in, bodyRecordSize, r.restoreBody)
	case s > endSection:
		return fmt.Errorf("section %d was %w", s, ErrNewer)
	}
	part, err := r.j.parts.lookUp(Tag(s))
	if err != nil {
		return err
	}
	if err := part.Restore(in); err != nil {
		return partError{Tag(s), err}
	}
	if _, err := in.Peek(1); err == nil {
		return partError{Tag(s), errors.New("some of its checkpoint was left unread")}
	}
	return nil
}

func (r *recovery) restorePosition(b []byte) error {
	segment, err := decodeFileHeader(b[:fileHeaderSize])
	b = b[fileHeaderSize:]
	r.at = position{segment: segment, offset: int64(littleEndian.Uint32(b)), Mark: Mark{littleEndian.Uint64(b[8:]), littleEndian.Uint64(b[16:])}}
	r.j.dir.last.Store(max(r.j.dir.last.Load(), littleEndian.Uint32(b[4:])))
	return err
}

func (r *recovery) restoreFile(b []byte) error {
	h, err := decodeFileHeader(b)
	if err == nil {
		r.j.table.addFile(h)
	}
	return err
}

func (r *recovery) restoreBody(b []byte) error {
	p := placedBody{BodyRef(littleEndian.Uint32(b)), extent{littleEndian.Uint32(b[4:]), littleEndian.Uint32(b[8:]), littleEndian.Uint32(b[12:])}}
	return r.j.table.restore(p)
}

func eachRecord(in io.Reader, size int, use func([]byte) error) error {
	record := make([]byte, size)
	for {
		_, err := io.ReadFull(in, record)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = use(record)
		}
		if err != nil {
			return err
		}
	}
}
