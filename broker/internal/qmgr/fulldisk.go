package qmgr

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// A full disk must not stop the removals that would empty it, though the queue manager adds puts to some. Those puts
// may use part of the journal's reserve. When that is gone too, a report is deferred: the message that it is about
// moves to deferredReports, which writes no body, and the report takes its place when there is room.
const deferredReportQueue = "SYSTEM.DEFERRED.REPORT.QUEUE"

// removalReport is what the report on one removal has added to a unit.
type removalReport struct {
	hold            queue.Hold
	expired         bool
	puts, callbacks span
}

type span struct{ from, to int }

// submitOrDeferReports calls submit, which adds the unit's changes to the entry and hands that to the journal. If there is no room, it
// does so again with the reports deferred.
func (u *Unit) submitOrDeferReports(entry *journal.Entry, submit func() error) error {
	others := entry.Size()
	entry.Replacing = !u.applicationPut && u.changes.Removes()
	err := submit()
	if err == nil || !errors.Is(err, reason.SpaceNotAvailable) || len(u.reports) == 0 {
		return err
	}
	entry.Rewind(others)
	if failure := u.deferReports(); failure != nil {
		return reason.Errorf(reason.SpaceNotAvailable, "%v; and the reports cannot wait on %s: %v", journal.ErrNoSpace, deferredReportQueue, failure)
	}
	return submit()
}

func (u *Unit) deferReports() error {
	m := u.manager
	err := m.ensureSystemQueue(deferredReportQueue, "Removed messages whose reports wait for room on the disk", func(def object.Definition) object.Definition {
		return object.Get.With(object.Put.With(def, false), false)
	})
	if err != nil {
		return err
	}
	local, err := m.localQueue(deferredReportQueue)
	if err != nil {
		return err
	}
	for _, r := range u.reports {
		if err := u.changes.DeferReport(local.queue, r.hold, r.expired); err != nil {
			return err
		}
	}
	for _, r := range slices.Backward(u.reports) {
		u.changes.DropPuts(r.puts.from, r.puts.to)
		u.afterCommit = slices.Delete(u.afterCommit, r.callbacks.from, r.callbacks.to)
	}
	u.reports = nil
	m.reportsPending()
	return nil
}

// deferredPass is what a pass over deferredReports had to work with. One that made no report is not repeated every
// second, since it may read large messages.
type deferredPass struct {
	room  int64
	puts  uint64
	began time.Time
}

// makeDeferredReports replaces as many messages as there is room for with their reports.
func (m *Manager) makeDeferredReports(ctx context.Context, lastFailed *deferredPass) {
	const leastRoom, batch = 4 << 10, 1024
	local, err := m.localQueue(deferredReportQueue)
	if err != nil {
		return
	}
	now := deferredPass{m.journal.ReplacingRoom(), local.queue.Status().Puts, time.Now()}
	if now.puts == lastFailed.puts && now.room <= lastFailed.room && time.Since(lastFailed.began) < retryInterval {
		return
	}
	progress := false
	for after := queue.Key(0); ctx.Err() == nil && m.journal.ReplacingRoom() >= leastRoom; {
		holds := local.queue.ClaimAfter(after, batch)
		if len(holds) == 0 {
			break
		}
		after = holds[len(holds)-1].Key()
		left, err := m.replaceEach("a deferred report", deferredReportQueue, holds, (*Unit).makeDeferredReport)
		queue.ReleaseAll(left)
		progress = progress || len(left) < len(holds)
		if err != nil && !errors.Is(err, reason.SpaceNotAvailable) {
			m.logger.Warn("a deferred report cannot be made", "queue", deferredReportQueue, "error", err)
		}
	}
	*lastFailed = now
	if progress {
		*lastFailed = deferredPass{}
	}
}

func (u *Unit) makeDeferredReport(hold queue.Hold) error {
	m, err := hold.Load()
	switch {
	case err != nil:
		return err
	case hold.ReportsDelivery():
		u.addReport(u.manager.running, m, message.ReportDelivery, message.FeedbackDelivery)
	case hold.ReportsExpiry():
		u.addReport(u.manager.running, m, message.ReportExpiry, message.FeedbackExpiry)
	default:
		return errors.New("the message asks for no report")
	}
	return nil
}

// replaceEach removes held messages of one queue, each together with what add puts in its place. It returns, still
// held, those for which that fails. One that is too large for the disk holds back no other.
func (m *Manager) replaceEach(part, name string, holds []queue.Hold, add func(*Unit, queue.Hold) error) (left []queue.Hold, failure error) {
	unit := m.BeginFor(part)
	var batch []queue.Key
	for i, hold := range holds {
		if err := add(unit, hold); err != nil {
			left, failure = append(left, hold), cmp.Or(failure, err)
		} else {
			unit.Discard(hold)
			batch = append(batch, hold.Key())
		}
		const headerSize = 256
		if size := int64(unit.size + headerSize*len(batch)); i+1 < len(holds) && size < min(m.journal.ReplacingRoom()/2, MaxUnitBytes/8) {
			continue
		}
		err := unit.Commit()
		if err != nil {
			refused := m.claimEach(name, batch)
			if len(refused) == 1 || !errors.Is(err, reason.SpaceNotAvailable) {
				left, failure, refused = append(left, refused...), cmp.Or(failure, err), nil
			}
			for alone := range slices.Chunk(refused, 1) {
				skip, err := m.replaceEach(part, name, alone, add)
				left, failure = append(left, skip...), cmp.Or(failure, err)
			}
		}
		batch = batch[:0]
	}
	return left, failure
}

func (m *Manager) claimEach(name string, keys []queue.Key) (holds []queue.Hold) {
	for _, key := range keys {
		if hold, free := m.Claim(name, key); free {
			holds = append(holds, hold)
		}
	}
	return holds
}
