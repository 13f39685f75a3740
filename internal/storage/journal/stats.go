package journal

import (
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/storage/diskwatch"
)

type Stats struct {
	LastIndex uint64 // of the last entry applied
	Bodies    int64  // to which a reference is held
	BodyBytes int64
	Files     int64 // segments and side files, without spares
	DiskBytes int64 // the size of those files
	Room      int64 // bytes left before entries with bodies are refused
	LowOnRoom bool  // Room will soon run out, or has
	Refusing  bool  // entries with bodies are being refused for lack of Room
	// HungFor is how long the disk has been hung. It is zero unless FS is a diskwatch.Watch.
	HungFor time.Duration

	// Totals since Open.
	Syncs        int64 // of the log, one per frame
	SyncTime     time.Duration
	SyncsByTime  [syncBuckets]int64 // a histogram by SyncBound; the last bucket has no upper bound
	WrittenBytes int64              // to the log
	MovedBytes   int64
	Checkpoints  int64
}

const syncBuckets = 17

// SyncBound returns the upper bound of a bucket of SyncsByTime. The bounds double from 62.5 µs.
func SyncBound(bucket int) time.Duration { return time.Millisecond / 16 << bucket }

type counters struct {
	byTime                                       [syncBuckets]atomic.Int64
	index                                        atomic.Uint64
	syncs, syncTime, written, moved, checkpoints atomic.Int64
}

func (c *counters) synced(bytes int64, took time.Duration) {
	bucket := 0
	for bucket < syncBuckets-1 && took > SyncBound(bucket) {
		bucket++
	}
	c.byTime[bucket].Add(1)
	c.syncs.Add(1)
	c.syncTime.Add(int64(took))
	c.written.Add(bytes)
}

// Stats returns the current figures. It does no I/O.
func (j *Journal) Stats() Stats {
	t, c := j.table.totals(), &j.counters
	room, refusing, low := j.inbox.pressure(t.diskBytes)
	s := Stats{
		LastIndex:    c.index.Load(),
		Bodies:       t.bodies,
		BodyBytes:    t.bodyBytes,
		Files:        t.files,
		DiskBytes:    t.diskBytes,
		Room:         room,
		LowOnRoom:    low,
		Refusing:     refusing,
		Syncs:        c.syncs.Load(),
		SyncTime:     time.Duration(c.syncTime.Load()),
		WrittenBytes: c.written.Load(),
		MovedBytes:   c.moved.Load(),
		Checkpoints:  c.checkpoints.Load(),
	}
	for i := range s.SyncsByTime {
		s.SyncsByTime[i] = c.byTime[i].Load()
	}
	if watch, ok := j.options.FS.(*diskwatch.Watch); ok {
		s.HungFor = watch.HungFor()
	}
	return s
}
