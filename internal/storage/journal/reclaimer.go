package journal

import (
	"cmp"
	"errors"
	"slices"
	"time"
)

// surveyInterval bounds how long the journal is unaware of what others do to the disk.
const surveyInterval = time.Second

// reclaimer is the goroutine that takes checkpoints and gives back disk space. It alone
// moves bodies and deletes files, and none of its work appears in the log.
type reclaimer struct {
	j         *Journal
	spares    *spares
	requests  chan chan error
	warned    bool // of the present shortage
	witnessed uint64
	cleanup   cleanup
}

func newReclaimer(j *Journal, spares *spares) *reclaimer {
	// What was live before the start is not known, but the files' size bounds it.
	c := cleanup{began: time.Now(), peak: j.table.totals().diskBytes}
	return &reclaimer{j: j, spares: spares, requests: make(chan chan error), cleanup: c}
}

func (r *reclaimer) run() {
	ticker := time.NewTicker(surveyInterval)
	defer ticker.Stop()
	nudge := r.j.table.nudge
	for {
		var reply chan error
		select {
		case <-r.j.stop:
			return
		case <-r.j.Failed():
			return
		case reply = <-r.requests:
		case <-nudge:
		case <-ticker.C:
			if index := r.j.counters.index.Load(); index != r.witnessed {
				r.witnessed = index
				r.j.fail(r.j.dir.witness(index, false))
			}
		}
		nudge = r.j.table.nudge
		err := r.round(reply != nil)
		if errors.Is(err, errAbandoned) {
			r.j.logger.Warn("the disk is too full to reclaim journal space; free some", "error", err)
			nudge = nil // try again at the next tick, not at every refused put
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
	case <-r.j.stop:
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
	r.cleanup.observe(time.Now(), &u, r.j.table.totals().bodyBytes+u.liveCheckpointSize(), r.j.counters.written.Load())
	starved := r.j.inbox.takeStarved()
	if (starved || u.tight()) && r.spares.count() > u.sparesKept() {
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
	if r.j.pins.holdBack(starved) {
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
	closed, err := r.closedFiles(&u, active, starved)
	if err != nil {
		return err
	}
	sources, due := u.plan(closed, starved)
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
func (r *reclaimer) closedFiles(u *usage, active uint32, starved bool) ([]fileUse, error) {
	files := r.j.table.survey()
	usual, oldest := u.keptSegments(files, active, starved)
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
	r.j.table.nudge.raise() // one round may not have been enough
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

// checkpoint holds up the writer only while the state is streamed to the page cache.
func (r *reclaimer) checkpoint() error {
	j, w := r.j, r.j.writer
	var d draft
	var covered usage
	err := w.call(func() (err error) {
		d, err = writeCheckpoint(j.dir, j.records.resume(w.log.position, j.table), j.records.firstNeeded(w.log.segment.number), j.table, &j.parts)
		covered = w.usage
		covered.refs = j.table.totals().refs
		return err
	})
	if err != nil {
		return err
	}
	if err := d.install(checkpointName); err != nil {
		return err
	}
	j.counters.checkpoints.Add(1)
	for _, h := range d.obsolete {
		j.table.dropFile(h.number)
		j.reader.forget(h.number)
		if err := r.spares.recycle(h); err != nil {
			return err
		}
	}
	return w.call(func() error {
		w.usage.checkpointSize, w.usage.checkpointRefs = d.size, covered.refs
		w.usage.logSince -= covered.logSince
		w.usage.opsSince -= covered.opsSince
		return w.measure()
	})
}
