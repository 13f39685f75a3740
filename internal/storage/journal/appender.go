package journal

import (
	"time"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// maxBuffer is the largest frame that is built in memory. Larger ones are streamed.
const maxBuffer = 2 * maxGroupSize

// appender writes frames at the end of the log, and syncs each.
type appender struct {
	position
	dir      *directory
	counters *counters
	file     vfs.File
	sealed   bool // the last frame is a seal, so every frame with data has a later one
	scratch  []byte
	lastSync time.Duration
}

// left returns the size of the largest frame of entries that still fits in the segment.
func (a *appender) left() int64 { return max(0, a.segment.size-a.offset-tailRoom) }

// append stores one frame, which must fit. If the frame has bodies and was built in
// memory, append also returns its bytes, and never touches them again.
func (a *appender) append(h frameHeader, ops []byte, group []submission) (frame, []byte, error) {
	h.synced, h.opsSize = a.offset, int64(len(ops))
	if h.kind != recordsFrame {
		h.Index, h.Term = a.Index+1, a.Term
	}
	w := frameWriter{file: a.file, segment: a.segment, start: a.offset, at: a.offset, sum: a.segment.checksumSeed(a.offset)}
	size := h.size() + frameHeaderSize
	keep := h.bodiesSize > 0 && size <= maxBuffer
	if keep {
		w.buf = make([]byte, frameHeaderSize, size)
	} else {
		size = min(size, maxBuffer)
		if int64(cap(a.scratch)) < size {
			a.scratch = make([]byte, size)
		}
		w.buf = a.scratch[:frameHeaderSize]
	}
	w.write(ops)
	for _, s := range group {
		w.writeBodies(s.entry)
	}
	if err := w.finish(h); err != nil {
		return frame{}, nil, err
	}
	began := time.Now()
	if err := a.file.Sync(); err != nil {
		return frame{}, nil, err
	}
	a.lastSync = time.Since(began)
	a.counters.synced(h.size(), a.lastSync)

	f := frame{frameHeader: h, file: a.segment.number, offset: a.offset, ops: ops}
	a.offset += h.size()
	a.sealed = h.kind == sealFrame
	if !keep {
		return f, nil, nil
	}
	return f, w.buf, nil
}

func (a *appender) seal() error {
	if a.sealed {
		return nil
	}
	_, _, err := a.append(frameHeader{kind: sealFrame}, nil, nil)
	return err
}

// link ends this segment with a link frame and continues in next, which must already be durable.
func (a *appender) link(next fileHeader) error {
	file, err := a.dir.fs.Open(a.dir.path(next.name()))
	if err != nil {
		return err
	}
	if _, _, err := a.append(frameHeader{kind: linkFrame}, next.encode(), nil); err != nil {
		file.Close()
		return err
	}
	old := a.file
	a.file, a.segment, a.offset = file, next, fileHeaderSize
	return old.Close()
}

// frameWriter writes one frame through buf. A frame that fits in buf takes a single write.
type frameWriter struct {
	file    vfs.File
	segment fileHeader
	start   int64  // file offset of the frame
	at      int64  // file offset of buf
	buf     []byte // until the first flush, it begins with room for the header
	sum     uint32
	err     error
}

func (w *frameWriter) write(p []byte) {
	for len(p) > 0 {
		if len(w.buf) == cap(w.buf) {
			w.flush()
		}
		n := min(len(p), cap(w.buf)-len(w.buf))
		w.buf, p = append(w.buf, p[:n]...), p[n:]
	}
}

func (w *frameWriter) writeBodies(e *Entry) {
	first := 0
	for _, end := range e.bodyEnds {
		sum := w.segment.checksumSeed(w.at + int64(len(w.buf)))
		for _, piece := range e.pieces[first:end] {
			sum = checksum(sum, piece)
			w.write(piece)
		}
		var trailer [checksumSize]byte
		littleEndian.PutUint32(trailer[:], sum)
		w.write(trailer[:])
		first = end
	}
}

func (w *frameWriter) flush() {
	if w.at == w.start {
		w.sum = checksum(w.sum, w.buf[frameHeaderSize:])
		w.writeAt(w.buf[frameHeaderSize:], w.at+frameHeaderSize)
	} else {
		w.sum = checksum(w.sum, w.buf)
		w.writeAt(w.buf, w.at)
	}
	w.at += int64(len(w.buf))
	w.buf = w.buf[:0]
}

func (w *frameWriter) finish(h frameHeader) error {
	if w.at == w.start && cap(w.buf)-len(w.buf) >= len(endMark) {
		h.sum = checksum(w.sum, w.buf[frameHeaderSize:])
		w.buf = append(w.buf, endMark[:]...)
	} else {
		w.flush()
		w.writeAt(endMark[:], w.at)
		h.sum = w.sum
		w.buf = w.buf[:frameHeaderSize]
	}
	h.put(w.buf, w.segment, w.start)
	w.writeAt(w.buf, w.start)
	return w.err
}

func (w *frameWriter) writeAt(b []byte, offset int64) {
	if w.err == nil {
		_, w.err = w.file.WriteAt(b, offset)
	}
}
