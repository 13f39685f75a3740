package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"
)

// measureInterval is how often the reclaimer measures the disk, which other programs may fill.
const measureInterval = time.Second

// reclaimer is the goroutine that takes checkpoints and frees disk space. Only it moves bodies and deletes files, and
// none of its work appears in the log.
type reclaimer struct {
	j         *Journal
	spares    *spares
	requests  chan chan error
	warned    bool // the current shortage has been logged
	highWater uint64
	cleanup   cleanup
}

func newReclaimer(j *Journal, spares *spares) *reclaimer {
	// The live bytes before the start are unknown, but cannot have exceeded the files' size.
	c := cleanup{began: time.Now(), peak: j.table.totals().diskBytes}
	j.table.takePeak() // What was live during the replay is not part of the first period.
	return &reclaimer{j: j, spares: spares, requests: make(chan chan error), cleanup: c}
}

func (r *reclaimer) run(ctx context.Context) {
	ticker := time.NewTicker(measureInterval)
	defer ticker.Stop()
	wakeReclaimer := r.j.table.wakeReclaimer
	for {
		var reply chan error
		select {
		case <-ctx.Done():
			return
		case <-r.j.Failed():
			return
		case reply = <-r.requests:
		case <-wakeReclaimer:
		case <-ticker.C:
			if index := r.j.counters.index.Load(); index != r.highWater {
				r.highWater = index
				r.j.fail(r.j.dir.writeHighWater(index, false))
			}
		}
		wakeReclaimer = r.j.table.wakeReclaimer
		err := r.round(reply != nil)
		if errors.Is(err, errAbandoned) {
			r.j.logger.Warn("the disk is too full to reclaim journal space; free some", "error", err)
			wakeReclaimer = nil // try again at the next tick, not at every refused put
		} else if !errors.Is(err, ErrClosed) {
			r.j.fail(err)
		}
		if reply != nil {
			reply <- err
		}
	}
}

func (r *reclaimer) force() error {
	reply := make(chan error, 1)
	select {
	case r.requests <- reply:
		return <-reply
	case <-r.j.background.Context().Done():
		return ErrClosed
	case <-r.j.Failed():
		return r.j.Err()
	}
}

func (r *reclaimer) round(forced bool) error {
	r.j.pins.reclaiming.Lock()
	defer r.j.pins.reclaiming.Unlock()
	u, active, err := r.measure()
	if err != nil {
		return err
	}
	r.logShortage()
	live, peak := r.j.table.takePeak()
	r.cleanup.observe(time.Now(), &u, live+u.liveCheckpointSize(), peak+u.liveCheckpointSize(), r.j.counters.written.Load())
	outOfRoom := r.j.inbox.takeOutOfRoom()
	if (outOfRoom || u.lowOnRoom()) && r.spares.count() > u.sparesKept() {
		if err := r.spares.trim(u.sparesKept()); err != nil {
			return err
		}
		if u, active, err = r.measure(); err != nil {
			return err
		}
	}
	if err := r.keepReserveFile(&u, active); err != nil {
		return err
	}
	if r.j.pins.blocksReclaim(outOfRoom) {
		return nil
	}
	if r.cleanup.due && r.cleanup.quiet {
		if err := r.leaveSegment(); err != nil {
			return err
		}
		if u, active, err = r.measure(); err != nil {
			return err
		}
	}
	closed, err := r.closedFiles(&u, active, outOfRoom)
	if err != nil {
		return err
	}
	sources, due := u.plan(closed, outOfRoom)
	if r.cleanup.due && !due {
		sources, due = r.cleanup.plan(&u, closed)
	}
	if due || forced {
		err = r.reclaim(sources)
	}
	if r.cleanup.due && (!due || len(sources) == 0 || err != nil) {
		return cmp.Or(r.finishCleanup(), err)
	}
	return err
}

// closedFiles lists the files that neither the writer nor another instance needs.
func (r *reclaimer) closedFiles(u *usage, active uint32, outOfRoom bool) ([]fileUse, error) {
	files := r.j.table.listFiles()
	usual, oldest := u.keptSegments(files, active, outOfRoom)
	if r.cleanup.due {
		usual, oldest = r.cleanup.keptSegments(u, files, active, usual, oldest)
	}
	var needed uint32
	err := r.j.writer.call(func() error {
		needed = r.j.records.trim(usual, oldest, active)
		return nil
	})
	return slices.DeleteFunc(files, func(f fileUse) bool { return f.kind == logFile && f.number >= needed }), err
}

func (r *reclaimer) reclaim(sources []fileUse) error {
	// Even if there is no room to move anything, a checkpoint may free whole files.
	moveErr := r.move(sources)
	if moveErr != nil && !errors.Is(moveErr, errAbandoned) {
		return moveErr
	}
	r.j.table.wakeReclaimer.Notify() // one round may not have been enough
	err := r.checkpoint()
	if errors.Is(err, errAbandoned) && r.spares.reserve.size() > 0 {
		if _, err = r.spares.reserve.release(); err == nil {
			err = r.checkpoint()
		}
	}
	return cmp.Or(err, moveErr)
}

// measure returns fresh figures, and the number of the segment being written.
func (r *reclaimer) measure() (u usage, active uint32, err error) {
	w := r.j.writer
	err = w.call(func() error {
		w.usage.reserveFile, w.usage.refs = r.spares.reserve.size(), r.j.table.totals().refs
		err := w.measure()
		u, active = w.usage, w.log.segment.number
		return err
	})
	return u, active, err
}

// checkpoint takes a checkpoint and frees the files that it makes obsolete. It blocks the writer only while the state
// is streamed to the page cache.
func (r *reclaimer) checkpoint() error {
	j, w := r.j, r.j.writer
	var cp newCheckpoint
	var covered usage
	err := w.call(func() (err error) {
		cp, err = writeCheckpoint(j.dir, j.records.resume(w.log.position, j.table), j.records.firstNeeded(w.log.segment.number), j.table, &j.parts)
		covered = w.usage
		covered.refs = j.table.totals().refs
		return err
	})
	if err != nil {
		return err
	}
	if err := cp.install(checkpointName); err != nil {
		return err
	}
	j.counters.checkpoints.Add(1)
	for _, h := range cp.obsolete {
		j.table.dropFile(h.number)
		j.reader.forget(h.number)
		if err := r.spares.recycle(h); err != nil {
			return err
		}
	}
	return w.call(func() error {
		w.usage.checkpointSize, w.usage.checkpointRefs = cp.size, covered.refs
		w.usage.logSince -= covered.logSince
		w.usage.opsSince -= covered.opsSince
		return w.measure()
	})
}
