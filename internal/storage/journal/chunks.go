package journal

import (
	"io"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

// A checkpoint is the preamble and then chunks: section, size, data, checksum. Each
// checksum is seeded by the one before, and is verified before anyone sees the data.
// Neighbouring chunks of one section form a stream.
const (
	chunkHeaderSize = 8
	maxChunkData    = 64 << 10
)

// section identifies a stream in a checkpoint: a part's tag, or one of the constants below.
type section uint32

const (
	positionSection section = 256 + iota
	filesSection
	bodiesSection
	endSection
)

// chunkWriter writes a checkpoint. It keeps its first error, in case a part ignores it.
type chunkWriter struct {
	file    vfs.File
	offset  int64
	section section
	buf     []byte // room for the header, then data
	sum     uint32
	err     error
}

func newChunkWriter(file vfs.File) *chunkWriter {
	w := &chunkWriter{file: file, buf: make([]byte, chunkHeaderSize, chunkHeaderSize+maxChunkData+checksumSize)}
	w.emit(preamble(formatVersion))
	return w
}

// begin starts a section. A section without data is left out of the file.
func (w *chunkWriter) begin(s section) {
	if len(w.buf) > chunkHeaderSize {
		w.flush()
	}
	w.section = s
}

func (w *chunkWriter) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		n := min(len(p)-written, chunkHeaderSize+maxChunkData-len(w.buf))
		w.buf = append(w.buf, p[written:written+n]...)
		written += n
		if len(w.buf) == chunkHeaderSize+maxChunkData {
			w.flush()
		}
	}
	return written, w.err
}

// add is Write for callers that check the error once, by calling end.
func (w *chunkWriter) add(p []byte) { _, _ = w.Write(p) }

func (w *chunkWriter) end() error {
	w.begin(endSection)
	w.flush()
	return w.err
}

func (w *chunkWriter) flush() {
	littleEndian.PutUint32(w.buf, uint32(w.section))
	littleEndian.PutUint32(w.buf[4:], uint32(len(w.buf)-chunkHeaderSize))
	w.sum = checksum(w.sum, w.buf)
	w.emit(littleEndian.AppendUint32(w.buf, w.sum))
	w.buf = w.buf[:chunkHeaderSize]
}

func (w *chunkWriter) emit(b []byte) {
	if w.err == nil {
		_, w.err = w.file.WriteAt(b, w.offset)
		w.offset += int64(len(b))
	}
}

// chunkReader reads a checkpoint one section at a time, each to EOF. It keeps its first error.
type chunkReader struct {
	dir     *directory
	file    vfs.File
	start   int64 // of the loaded chunk
	next    int64
	loaded  section
	reading section
	buf     []byte
	unread  []byte
	sum     uint32
	err     error
}

func newChunkReader(dir *directory, file vfs.File) *chunkReader {
	r := &chunkReader{dir: dir, file: file, next: preambleSize, buf: make([]byte, chunkHeaderSize+maxChunkData+checksumSize)}
	err := readAt(file, r.buf[:preambleSize], 0)
	if err == nil {
		err = checkPreamble(r.buf)
	}
	if err != nil {
		r.err = dir.wrapError(err, checkpointName, 0)
	} else {
		r.err = r.load()
	}
	return r
}

// advance moves on to the section that follows the one just read to EOF.
func (r *chunkReader) advance() (section, bool) {
	r.reading = r.loaded
	return r.loaded, r.err == nil && r.loaded != endSection
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for r.err == nil && r.loaded == r.reading && len(r.unread) == 0 {
		r.err = r.load()
	}
	if r.err != nil {
		return 0, r.err
	}
	if r.loaded != r.reading {
		return 0, io.EOF
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *chunkReader) load() error {
	r.start = r.next
	if err := readAt(r.file, r.buf[:chunkHeaderSize], r.start); err != nil {
		return r.dir.wrapError(err, checkpointName, r.start)
	}
	size := littleEndian.Uint32(r.buf[4:])
	if size > maxChunkData {
		return r.dir.wrapError(errMalformed, checkpointName, r.start)
	}
	chunk := r.buf[:chunkHeaderSize+size+checksumSize]
	if err := readAt(r.file, chunk[chunkHeaderSize:], r.start+chunkHeaderSize); err != nil {
		return r.dir.wrapError(err, checkpointName, r.start)
	}
	if !endsWithChecksum(r.sum, chunk) {
		return r.dir.damage(checkpointName, r.start, "a chunk fails its checksum")
	}
	r.loaded, r.unread = section(littleEndian.Uint32(chunk)), chunk[chunkHeaderSize:][:size]
	r.sum = littleEndian.Uint32(chunk[chunkHeaderSize+size:])
	r.next += int64(len(chunk))
	return nil
}
