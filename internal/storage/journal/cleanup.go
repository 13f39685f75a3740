package journal

import (
	"cmp"
	"time"
)

// cleanupPeriod is how long a journal must be quiet, or hold much less than before, until a cleanup is due.
const cleanupPeriod = 15 * time.Second

// cleanup decides when to free the disk space that normal reclaiming leaves. Normal reclaiming takes a checkpoint only
// after enough new traffic to justify it, and keeps files for that traffic to reuse. After a backlog has been consumed
// there may be no such traffic. The methods do no I/O.
type cleanup struct {
	peak int64 // the most live bytes since the last cleanup

	// These describe the current period.
	began   time.Time
	written int64 // bytes written to the log before it began
	highest int64 // the most live bytes during it

	due    bool
	quiet  bool // the last period wrote almost nothing
	shrunk bool // a quarter of the live bytes have gone
}

// observe records the bytes that are live now, the most that were live since the last call, and the total written to
// the log. At the end of each period it decides whether a cleanup is due.
func (c *cleanup) observe(now time.Time, u *usage, live, peak, written int64) {
	c.peak, c.highest = max(c.peak, peak), max(c.highest, peak)
	if now.Sub(c.began) < cleanupPeriod {
		return
	}
	c.quiet, c.shrunk = written-c.written < u.segmentSize/32, c.peak-live >= max(u.segmentSize, c.peak/4)
	// While a backlog is still being consumed, there is enough traffic for normal reclaiming.
	much := max(u.segmentSize, u.liveCheckpointSize()/2)
	c.due = c.quiet || c.peak-c.highest >= much && c.highest-live < much/4
	c.began, c.written, c.highest = now, written, live
}

func (c *cleanup) finish() { c.due, c.peak = false, c.highest }

// plan is like usage.plan, but a cleanup needs to free only a fraction of the checkpoint's size.
func (c *cleanup) plan(u *usage, files []fileUse) (sources []fileUse, due bool) {
	sparsePercent := int64(50)
	if c.shrunk || u.lowOnRoom() {
		sparsePercent = 25
	}
	sources, gain := u.reclaimable(files, sparsePercent)
	// A new checkpoint also frees the outdated one, and the space reserved for the operations logged since.
	gain += u.checkpointSize - u.liveCheckpointSize() + 2*u.opsSince
	return sources, gain >= max(u.segmentSize/16, u.presentCheckpointSize()/4)
}

// keptSegments narrows the result of usage.keptSegments. A standby that is behind by more than the size of the live
// data catches up faster from a snapshot than from the log.
func (c *cleanup) keptSegments(u *usage, files []fileUse, active, usual, oldest uint32) (uint32, uint32) {
	oldest = max(oldest, min(usual, segmentBefore(files, int(c.highest/u.segmentSize))))
	if c.quiet {
		usual = active
	}
	return usual, oldest
}

// leaveSegment starts a new segment if the active one is mostly garbage, because the active segment cannot be
// reclaimed.
func (r *reclaimer) leaveSegment() error {
	w := r.j.writer
	return w.call(func() error {
		segment := w.log.segment
		garbage := w.log.offset - r.j.table.file(segment.number).live
		worthwhile := max(segment.size, w.usage.segmentSize) / 2
		if w.room() < 0 {
			worthwhile /= 2
		}
		// Failing to create a segment stops the journal, so do it only if there is a spare or ample space.
		if garbage < worthwhile || r.spares.count() == 0 && w.usage.free < 2*w.usage.segmentSize {
			return nil
		}
		return w.roll(0)
	})
}

// finishCleanup deletes the spares. It keeps one only if the writer would have ordered one by now.
func (r *reclaimer) finishCleanup() error {
	defer r.cleanup.finish()
	u, active, err := r.measure()
	if err != nil {
		return err
	}
	keep, w := 1, r.j.writer
	if err := w.call(func() error {
		if r.cleanup.quiet && !w.usage.lowOnRoom() && w.log.left() > w.usage.segmentSize/2 {
			keep = 0
		}
		return nil
	}); err != nil {
		return err
	}
	return cmp.Or(r.spares.trim(keep), r.keepReserveFile(&u, active))
}
