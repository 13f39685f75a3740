package journal

import "context"

const (
	// ReadStart returns all of a body up to wholeSize, and startSize bytes of a larger one.
	wholeSize, startSize = 256 << 10, 64 << 10
	maxCheckedStarts     = 1 << 14
)

// checkedStart is the checksum of a body's start, computed while the whole body was verified.
type checkedStart struct {
	lock  chan struct{} // Held while the body is read, so that concurrent callers verify it once.
	known bool
	sum   uint32
}

// ReadStart is Read in bounded memory: for a large body it may return only the start. The start is verified too, so the
// first call reads the rest of the body in pieces.
func (j *Journal) ReadStart(ctx context.Context, ref BodyRef) (start []byte, whole bool, err error) {
	r := j.reader
	e, file := r.table.locate(ref)
	defer file.readers.Done()
	if body, ok := r.cache.get(e); ok {
		return body, true, nil
	}
	if e.size <= wholeSize {
		body, err := r.load(file.fileHeader, e, make([]byte, e.size))
		return body, true, err
	}
	start, err = r.loadStart(ctx, file.fileHeader, e)
	return start, false, err
}

func (r *reader) loadStart(ctx context.Context, file fileHeader, e extent) ([]byte, error) {
	c := &checkedStart{lock: make(chan struct{}, 1)}
	if earlier, found, _ := r.starts.PeekOrAdd(e, c); found {
		c = earlier
	}
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	start, offset := make([]byte, startSize), int64(e.offset)
	if err := r.readPiece(file, e, start, offset); err != nil {
		return nil, err
	}
	sum := checksum(file.seed(offset), start)
	if c.known && c.sum == sum {
		return start, nil
	}
	if err := r.verifyRest(ctx, file, e, sum); err != nil {
		return nil, err
	}
	c.known, c.sum = true, sum
	return start, nil
}

// verifyRest verifies a body, given the checksum of its start.
func (r *reader) verifyRest(ctx context.Context, file fileHeader, e extent, sum uint32) error {
	buf, end := make([]byte, startSize), int64(e.offset)+int64(e.size)-checksumSize
	for at := int64(e.offset) + startSize; at < end; at += startSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		piece := buf[:min(startSize, end-at)]
		if err := r.readPiece(file, e, piece, at); err != nil {
			return err
		}
		sum = checksum(sum, piece)
	}
	if err := r.readPiece(file, e, buf[:checksumSize], end); err != nil {
		return err
	}
	if sum != le.Uint32(buf) {
		return r.dir.damage(file.name(), int64(e.offset), badBody)
	}
	return nil
}
