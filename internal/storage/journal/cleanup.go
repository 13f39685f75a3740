package journal

import (
	"cmp"
	"slices"
	"time"
)

// cleanupPeriod is how long a journal must have been quiet, or have held much less than before, for a cleanup.
const cleanupPeriod = 15 * time.Second

// cleanup decides when to give back the space that the usual rules keep. Those wait for further traffic to pay for a
// checkpoint, and keep files for that traffic to reuse, but after a backlog has gone there may be none. Its methods do no I/O.
type cleanup struct {
	peak int64 // the most live bytes since the last cleanup

	// The present period.
	began   time.Time
	written int64 // to the log, before it
	highest int64 // live bytes

	due    bool
	quiet  bool // the last period wrote next to nothing
	shrunk bool // a quarter of the live bytes have gone
}

// observe takes the bytes that are live now, and the total that was written to the log.
func (c *cleanup) observe(now time.Time, u *usage, live, written int64) {
	c.peak, c.highest = max(c.peak, live), max(c.highest, live)
	if now.Sub(c.began) < cleanupPeriod {
		return
	}
	c.quiet, c.shrunk = written-c.written < u.segmentSize/32, c.peak-live >= max(u.segmentSize, c.peak/4)
	// While a backlog is still being drained, the usual rules have the traffic that they need.
	much := max(u.segmentSize, u.liveCheckpointSize()/2)
	c.due = c.quiet || c.peak-c.highest >= much && c.highest-live < much/4
	c.began, c.written, c.highest = now, written, live
}

func (c *cleanup) finish() { c.due, c.peak = false, c.highest }

// plan is usage.plan for a cleanup, which needs to gain only a fraction of what the checkpoint costs.
func (c *cleanup) plan(u *usage, files []fileUse) (sources []fileUse, due bool) {
	sparsePercent := int64(50)
	if c.shrunk || u.tight() {
		sparsePercent = 25
	}
	sources, gain := u.reclaimable(files, sparsePercent)
	// A checkpoint also replaces the outdated one, and ends the room that is reserved for the operations since.
	gain += u.checkpointSize - u.liveCheckpointSize() + 2*u.opsSince
	return sources, gain >= max(u.segmentSize/16, u.presentCheckpointSize()/4)
}

// keptSegments narrows what usage.keptSegments has returned. An instance that is further behind than the live data is
// large catches up sooner from a copy.
func (c *cleanup) keptSegments(u *usage, files []fileUse, active, usual, oldest uint32) (uint32, uint32) {
	var numbers []uint32
	for _, f := range files {
		if f.kind == logFile {
			numbers = append(numbers, f.number)
		}
	}
	slices.Sort(numbers)
	oldest = max(oldest, min(usual, numbers[max(len(numbers)-1-int(c.highest/u.segmentSize), 0)]))
	if c.quiet {
		usual = active
	}
	return usual, oldest
}

// leaveSegment moves the log on from a segment that holds much garbage, which cannot be reclaimed while it is written to.
func (r *reclaimer) leaveSegment() error {
	w := r.j.writer
	return w.call(func() error {
		segment := w.log.segment
		garbage := w.log.offset - r.j.table.liveIn(segment.number)
		worthwhile := max(segment.size, w.usage.segmentSize) / 2
		if w.room() < 0 {
			worthwhile /= 2
		}
		// A segment that cannot be made stops the journal, so this one must be sure.
		if garbage < worthwhile || r.spares.count() == 0 && w.usage.free < 2*w.usage.segmentSize {
			return nil
		}
		return w.roll(0)
	})
}

// finishCleanup keeps a spare only where the writer would have ordered one by now.
func (r *reclaimer) finishCleanup() error {
	defer r.cleanup.finish()
	u, active, err := r.measure()
	if err != nil {
		return err
	}
	keep, w := 1, r.j.writer
	if err := w.call(func() error {
		if r.cleanup.quiet && !w.usage.tight() && w.log.left() > w.usage.segmentSize/2 {
			keep = 0
		}
		return nil
	}); err != nil {
		return err
	}
	return cmp.Or(r.spares.trim(keep), r.keepReserveFile(&u, active))
}
