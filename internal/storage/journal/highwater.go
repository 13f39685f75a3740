package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
)

const (
	highWaterName = "reached"
	highWaterSize = preambleSize + 8 + checksumSize
)

// The high-water file records, outside the log, the index of an entry that the log has held. With it, recovery can tell
// a log whose end was wiped from one that really ends there. It is written only after that entry's sync, so it may be
// stale or torn, but is never ahead.

func encodeHighWater(index uint64) []byte {
	b := littleEndian.AppendUint64(preamble(formatVersion), index)
	return littleEndian.AppendUint32(b, checksum(0, b[preambleSize:]))
}

// readHighWater returns 0 if the file is missing or invalid.
func (d *directory) readHighWater() uint64 {
	file, err := d.fs.Open(d.path(highWaterName))
	if err != nil {
		return 0
	}
	defer file.Close()
	b := make([]byte, highWaterSize)
	if readAt(file, b, 0) != nil || checkPreamble(b) != nil || !endsWithChecksum(0, b[preambleSize:]) {
		return 0
	}
	return littleEndian.Uint64(b[preambleSize:])
}

// writeHighWater ignores a full disk, because the journal works without the file.
func (d *directory) writeHighWater(index uint64, durably bool) error {
	file, err := d.fs.Open(d.path(highWaterName))
	if errors.Is(err, fs.ErrNotExist) {
		file, err = d.fs.Create(d.path(highWaterName))
	}
	if err == nil {
		if _, err = file.WriteAt(encodeHighWater(index), 0); err == nil && durably {
			err = cmp.Or(file.Sync(), d.sync())
		}
		err = cmp.Or(err, file.Close())
	}
	if vfs.IsFull(err) {
		return nil
	}
	return err
}

// checkHighWater returns a *DamageError if the log, which ends at position at, has been longer.
func (d *directory) checkHighWater(at position) error {
	if reached := d.readHighWater(); reached > at.Index {
		return d.damage(at.segment.name(), at.offset,
			fmt.Sprintf("the log ends here, and its last %d commits are lost: what they put is missing, and what they got may be back", reached-at.Index))
	}
	return nil
}
