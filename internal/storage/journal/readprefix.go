package journal

import "context"

const (
	// ReadPrefix returns all of a body up to maxWholeSize, and prefixSize bytes of a larger one.
	maxWholeSize, prefixSize = 256 << 10, 64 << 10
	maxCheckedPrefixes       = 1 << 14
)

// checkedPrefix is the checksum of a body's prefix, computed while the whole body was verified.
type checkedPrefix struct {
	lock  chan struct{} // Held while the body is read, so that concurrent callers verify it once.
	known bool
	sum   uint32
}

// ReadPrefix is Read in bounded memory: of a large body it may return only a prefix, such as a selector needs. A body has
// one checksum, at its end, so the first call reads the rest in pieces to verify the prefix.
func (j *Journal) ReadPrefix(ctx context.Context, ref BodyRef) (prefix []byte, whole bool, err error) {
	r := j.reader
	location, file := r.table.locate(ref)
	defer file.readers.Done()
	if body, ok := r.cache.get(location); ok {
		return body, true, nil
	}
	if location.size <= maxWholeSize {
		body, err := r.load(file.fileHeader, location, make([]byte, location.size))
		return body, true, err
	}
	prefix, err = r.loadPrefix(ctx, file.fileHeader, location)
	return prefix, false, err
}

func (r *reader) loadPrefix(ctx context.Context, file fileHeader, location extent) ([]byte, error) {
	checked := &checkedPrefix{lock: make(chan struct{}, 1)}
	if earlier, found, _ := r.prefixes.PeekOrAdd(location, checked); found {
		checked = earlier
	}
	select {
	case checked.lock <- struct{}{}:
		defer func() { <-checked.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	prefix, offset := make([]byte, prefixSize), int64(location.offset)
	if err := r.readPiece(file, location, prefix, offset); err != nil {
		return nil, err
	}
	sum := checksum(file.checksumSeed(offset), prefix)
	if checked.known && checked.sum == sum {
		return prefix, nil
	}
	if err := r.verifyRest(ctx, file, location, sum); err != nil {
		return nil, err
	}
	checked.known, checked.sum = true, sum
	return prefix, nil
}

// verifyRest verifies a body, given the checksum of its prefix.
func (r *reader) verifyRest(ctx context.Context, file fileHeader, location extent, sum uint32) error {
	buf, end := make([]byte, prefixSize), int64(location.offset)+int64(location.size)-checksumSize
	for at := int64(location.offset) + prefixSize; at < end; at += prefixSize {
		if err := ctx.Err(); err != nil {
			return err
		}
		piece := buf[:min(prefixSize, end-at)]
		if err := r.readPiece(file, location, piece, at); err != nil {
			return err
		}
		sum = checksum(sum, piece)
	}
	if err := r.readPiece(file, location, buf[:checksumSize], end); err != nil {
		return err
	}
	if sum != littleEndian.Uint32(buf) {
		return r.dir.damage(file.name(), int64(location.offset), badBody)
	}
	return nil
}
