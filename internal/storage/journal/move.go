package journal

import (
	"bufio"
	"cmp"
	"io"
	"slices"
)

// relocation is a body on its way to a side file.
type relocation struct {
	from placedBody
	to   uint32 // offset; 0 if it was not copied
}

// move copies the live bodies of sources into a new side file, and points their slots there. Each BodyRef stays the
// same, so the parts are not affected. Until a checkpoint records the new places, recovery uses the old ones.
func (r *reclaimer) move(sources []fileUse) error {
	files := map[uint32]fileHeader{}
	for _, f := range sources {
		files[f.number] = f.fileHeader
	}
	moves := r.bodiesIn(files)
	if len(moves) == 0 {
		return nil
	}
	var side fileHeader
	t, err := r.j.dir.writeTemp(func(t temp) (err error) {
		side, err = r.copyBodies(t, files, moves)
		return err
	})
	if err != nil {
		return abandoned(err)
	}
	if err := t.install(side.name()); err != nil {
		return err
	}
	r.j.table.addFile(side)
	for _, m := range moves {
		if m.to != 0 {
			r.j.table.repoint(m.from, extent{side.number, m.to, m.from.size})
		}
	}
	r.j.counters.moved.Add(side.size - fileHeaderSize)
	return nil
}

// bodiesIn lists the bodies in the order in which they lie on disk.
func (r *reclaimer) bodiesIn(files map[uint32]fileHeader) []relocation {
	if len(files) == 0 {
		return nil
	}
	var moves []relocation
	for body := range r.j.table.each {
		if _, ok := files[body.file]; ok {
			moves = append(moves, relocation{from: body})
		}
	}
	slices.SortFunc(moves, func(a, b relocation) int {
		return cmp.Compare(placeOf(a.from.file, a.from.offset), placeOf(b.from.file, b.from.offset))
	})
	return moves
}

func (r *reclaimer) copyBodies(t temp, files map[uint32]fileHeader, moves []relocation) (fileHeader, error) {
	side := r.j.dir.newHeader(sideFile, fileHeaderSize)
	out := bufio.NewWriterSize(io.NewOffsetWriter(t, fileHeaderSize), 64<<10)
	var buf []byte
	for i, m := range moves {
		if r.j.closing() {
			return side, ErrClosed
		}
		buf = slices.Grow(buf[:0], int(m.from.size))[:m.from.size]
		body, err := r.j.reader.load(files[m.from.file], m.from.extent, buf)
		if err != nil {
			// The damaged body stays where it is, so that a reader gets the same error.
			r.j.logger.Error("cannot move a message body", "error", err)
			r.j.table.markDamaged(m.from.file)
			continue
		}
		if _, err := out.Write(littleEndian.AppendUint32(body, checksum(side.checksumSeed(side.size), body))); err != nil {
			return side, err
		}
		moves[i].to = uint32(side.size)
		side.size += int64(m.from.size)
	}
	if err := out.Flush(); err != nil {
		return side, err
	}
	_, err := t.WriteAt(side.encode(), 0)
	return side, err
}
