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
	w.add(littleEndian.AppendUint64(littleEndian.AppendUint64(b, at.index), at.term))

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

// restorer loads a checkpoint into the table and the parts.
type restorer struct {
	dir   *directory
	table *bodyTable
	parts *parts
	at    position
	// held marks the bodies that the restorer holds until every part has retained its own.
	held []bool
}

// run loads the checkpoint and returns its size.
func (r *restorer) run() (int64, error) {
	file, err := r.dir.fs.Open(r.dir.path(checkpointName))
	if err != nil {
		return 0, r.dir.wrapError(err, checkpointName, 0)
	}
	defer file.Close()
	chunks := newChunkReader(r.dir, file)
	in := bufio.NewReaderSize(chunks, maxChunkData)
	for s, ok := chunks.advance(); ok; s, ok = chunks.advance() {
		start := chunks.start
		in.Reset(chunks)
		if err := r.section(s, in); err != nil && chunks.err == nil {
			return 0, r.dir.wrapError(err, checkpointName, start)
		}
	}
	if chunks.err != nil {
		return 0, chunks.err
	}
	if r.at.offset < fileHeaderSize || r.at.offset+frameHeaderSize > r.at.segment.size {
		return 0, r.dir.wrapError(errMalformed, checkpointName, preambleSize)
	}
	for ref, held := range r.held {
		if held {
			r.table.release(BodyRef(ref))
		}
	}
	return chunks.next, nil
}

func (r *restorer) section(s section, in *bufio.Reader) error {
	switch {
	case s == positionSection:
		return eachRecord(in, positionSize, r.position)
	case s == filesSection:
		return eachRecord(in, fileHeaderSize, r.file)
	case s == bodiesSection:
		return eachRecord(in, bodyRecordSize, r.body)
	case s > endSection:
		return fmt.Errorf("section %d was %w", s, ErrNewer)
	}
	part, err := r.parts.lookUp(Tag(s))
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

func (r *restorer) position(b []byte) error {
	segment, err := decodeFileHeader(b[:fileHeaderSize])
	b = b[fileHeaderSize:]
	r.at = position{segment: segment, offset: int64(littleEndian.Uint32(b)), index: littleEndian.Uint64(b[8:]), term: littleEndian.Uint64(b[16:])}
	r.dir.last.Store(max(r.dir.last.Load(), littleEndian.Uint32(b[4:])))
	return err
}

func (r *restorer) file(b []byte) error {
	h, err := decodeFileHeader(b)
	if err == nil {
		r.table.addFile(h)
	}
	return err
}

func (r *restorer) body(b []byte) error {
	p := placedBody{BodyRef(littleEndian.Uint32(b)), extent{littleEndian.Uint32(b[4:]), littleEndian.Uint32(b[8:]), littleEndian.Uint32(b[12:])}}
	if err := r.table.restore(p); err != nil {
		return err
	}
	r.held = append(r.held, make([]bool, int(p.ref)+1-len(r.held))...)
	r.held[p.ref] = true
	return nil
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
