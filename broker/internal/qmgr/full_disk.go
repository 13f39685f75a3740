package qmgr

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// A full disk must not stop the removals that would empty it, even those that come with a put, such as a report. Those puts may
// use part of the journal's reserve. When that is gone too, the report is deferred: the message that it is about moves to
// deferredReportQueue, which writes no body, and the report replaces it when there is room.
const deferredReportQueue = "SYSTEM.DEFERRED.REPORT.QUEUE"

// removalReport is what the report on one removal has added to a unit.
type removalReport struct {
	hold            queue.Hold
	expired         bool
	puts, callbacks span
}

// span is a range of indexes, which excludes to.
type span struct{ from, to int }

// submitOrDeferReports calls submit, which adds the unit's changes to the entry and hands that to the journal. If the disk has
// no room, it defers the unit's reports and calls submit again.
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

// deferReports undoes the puts of the unit's reports, and moves the messages that they are about to deferredReportQueue.
func (u *Unit) deferReports() error {
	inhibit := func(def object.Definition) object.Definition {
		return object.Get.With(object.Put.With(def, false), false)
	}
	local, err := u.manager.Catalog.SystemQueue(deferredReportQueue, "Removed messages whose reports wait for room on the disk", inhibit)
	if err != nil {
		return err
	}
	for _, r := range u.reports {
		if err := u.changes.DeferReport(local.Queue, r.hold, r.expired); err != nil {
			return err
		}
	}
	for _, r := range slices.Backward(u.reports) {
		u.changes.DropPuts(r.puts.from, r.puts.to)
		u.afterCommit = slices.Delete(u.afterCommit, r.callbacks.from, r.callbacks.to)
	}
	u.reports = nil
	u.manager.reports.added.Notify()
	return nil
}

// replaceEach removes held messages, each in the same commit as what add puts in its place. It returns, still held,
// those for which that fails. It commits the unit, which must be empty, in batches that fit on the disk. A batch that
// does not fit is tried again one message at a time, so that a large message holds back no other.
func (u *Unit) replaceEach(holds []queue.Hold, add func(queue.Hold) error) (left []queue.Hold, failure error) {
	const headerSize = 256
	var batch []queue.Hold
	for i, hold := range holds {
		if err := add(hold); err != nil {
			left, failure = append(left, hold), cmp.Or(failure, err)
		} else {
			u.Discard(hold)
			batch = append(batch, hold)
		}
		size := int64(u.size + headerSize*len(batch))
		if i+1 < len(holds) && size < min(u.manager.journal.ReplacingRoom()/2, MaxUnitBytes/8) {
			continue
		}
		if err := u.Commit(); err != nil {
			refused := queue.ClaimAgain(batch)
			if len(refused) == 1 || !errors.Is(err, reason.SpaceNotAvailable) {
				left, failure = append(left, refused...), cmp.Or(failure, err)
				refused = nil
			}
			for single := range slices.Chunk(refused, 1) {
				stays, err := u.replaceEach(single, add)
				left, failure = append(left, stays...), cmp.Or(failure, err)
			}
		}
		batch = batch[:0]
	}
	return left, failure
}
