package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

const (
	witnessName = "reached"
	witnessSize = preambleSize + 8 + checksumSize
)

// The witness names, outside the log, an entry that the log has held. By it, a log whose end has been wiped differs from
// one that ends there. It is written only after that entry's sync, so it may be stale or torn, and is never ahead.

func encodeWitness(index uint64) []byte {
	b := le.AppendUint64(preamble(formatVersion), index)
	return le.AppendUint32(b, checksum(0, b[preambleSize:]))
}

// witnessed returns 0 if there is no sound witness.
func (d *directory) witnessed() uint64 {
	file, err := d.fs.Open(d.path(witnessName))
	if err != nil {
		return 0
	}
	defer file.Close()
	b := make([]byte, witnessSize)
	if readAt(file, b, 0) != nil || checkPreamble(b) != nil || !checked(0, b[preambleSize:]) {
		return 0
	}
	return le.Uint64(b[preambleSize:])
}

// witness does without a full disk's room, since the journal can.
func (d *directory) witness(index uint64, durably bool) error {
	file, err := d.fs.Open(d.path(witnessName))
	if errors.Is(err, fs.ErrNotExist) {
		file, err = d.fs.Create(d.path(witnessName))
	}
	if err == nil {
		if _, err = file.WriteAt(encodeWitness(index), 0); err == nil && durably {
			err = cmp.Or(file.Sync(), d.sync())
		}
		err = cmp.Or(err, file.Close())
	}
	if vfs.IsFull(err) {
		return nil
	}
	return err
}

// checkWitness refuses a log that ends at, if it has been longer.
func (d *directory) checkWitness(at position) error {
	if reached := d.witnessed(); reached > at.index {
		return d.damage(at.segment.name(), at.offset,
			fmt.Sprintf("the log ends here, and its last %d commits are lost: what they put is missing, and what they got may be back", reached-at.index))
	}
	return nil
}
