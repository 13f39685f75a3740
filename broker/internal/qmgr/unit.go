package qmgr

import (
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// MaxUnitBytes bounds the contents of one unit of work's puts, which wait in memory for the commit.
const MaxUnitBytes = 512 << 20

// Unit is a unit of work: its puts stay invisible and its gets can be undone until it commits. One goroutine uses
// it at a time. When it has ended it is empty, and can be used again.
type Unit struct {
	manager         *Manager
	changes         queue.Changes
	entry           journal.Entry
	size            int // The bytes of content that it puts.
	enforceMaxUMsgs bool
	extraCopies     int // Puts that Len leaves out, since a publication counts as one however many copies it has.
	inFanout        bool
	afterCommit     []func()
	claims          []*keyClaim
	outcome         chan error
	suspectSince    time.Time    // When a message was first withheld from the unit because of a suspect. See suspectDelay.
	unacknowledged  atomic.Int32 // Responses that the application's machine has not yet acknowledged.

	// These decide what happens on a full disk. See full_disk.go.
	applicationPut bool
	reports        []removalReport
}

// Begin starts an application's unit of work, which MAXUMSGS limits.
func (m *Manager) Begin() *Unit {
	return &Unit{manager: m, changes: m.queues.NewChanges(), enforceMaxUMsgs: true}
}

// BeginUnlimited starts a unit of work for the queue manager's own use, which bounds it by other means.
func (m *Manager) BeginUnlimited() *Unit {
	return &Unit{manager: m, changes: m.queues.NewChanges()}
}

// BeginFor is like BeginUnlimited. The messages' history names the given part, such as "channel A.B", as the actor.
func (m *Manager) BeginFor(part string) *Unit {
	unit := m.BeginUnlimited()
	unit.ActAs(Actor{Part: part})
	return unit
}

// Actor is who puts or removes a message, as the history records it.
type Actor = queue.Actor

// ActAs names the actor of the puts and gets that are added from here on.
func (u *Unit) ActAs(actor Actor) { u.changes.ActAs(actor) }

// Len counts the unit's puts and gets.
func (u *Unit) Len() int { return u.changes.Len() - u.extraCopies }

func (u *Unit) Size() int { return u.size }

// Entry is where the caller adds durable changes of its own, which then commit with the unit.
func (u *Unit) Entry() *journal.Entry { return &u.entry }

// AfterCommit has do called once the unit has committed, in the order of the commits. do must not block.
func (u *Unit) AfterCommit(do func()) { u.afterCommit = append(u.afterCommit, do) }

func (u *Unit) checkRoom(size int) error {
	if limit := u.manager.Catalog.Settings().MaxUncommitted; u.enforceMaxUMsgs && u.Len() >= limit {
		return reason.Errorf(reason.SyncpointLimitReached, "the unit of work holds MAXUMSGS(%d) messages: commit it, or raise the limit", limit)
	}
	if u.size+size > MaxUnitBytes {
		return reason.Errorf(reason.SyncpointLimitReached, "the unit of work would hold over %d MiB: commit it", MaxUnitBytes>>20)
	}
	return nil
}

// Consume makes the removal of a taken message part of the unit, which from then on owns it:
// a backout releases it. After an error the caller still owns it.
func (u *Unit) Consume(delivery Delivery) error {
	if err := u.checkRoom(0); err != nil {
		return err
	}
	u.RemoveDelivered(delivery.Hold)
	return nil
}

// RemoveDelivered removes a held message that an application has got, and adds its COD report if it asks for one.
func (u *Unit) RemoveDelivered(hold queue.Hold) {
	if hold.ReportsDelivery() {
		u.reportRemoval(hold, message.ReportDelivery, message.FeedbackDelivery)
	}
	u.changes.Remove(hold, queue.Got)
}

// Discard removes a held message for the queue manager's own purposes. MAXUMSGS does not limit it.
func (u *Unit) Discard(hold queue.Hold) { u.changes.Remove(hold, queue.Removed) }

// Commit returns when the unit's persistent changes are on disk and all are visible. After an error the unit
// is backed out, unless the reason is OutcomePending.
func (u *Unit) Commit() error {
	if u.outcome == nil {
		u.outcome = make(chan error, 1)
	}
	if err := u.Submit(false, func(err error) { u.outcome <- err }); err != nil {
		return err
	}
	return <-u.outcome
}

// Submit starts a commit. Either it backs the unit out and returns an error, or it calls done once with the outcome: at once,
// or on the journal's goroutine, where done must not block. Do not use the unit until then.
//
// Set follows if the unit must take effect after one that was submitted earlier and is not done yet.
func (u *Unit) Submit(follows bool, done func(error)) error {
	err := u.submitOrDeferReports(&u.entry, func() error { return u.submit(follows, done) })
	if err != nil {
		u.Backout()
	}
	return err
}

func (u *Unit) submit(follows bool, done func(error)) error {
	u.changes.Stage(&u.entry, follows)
	if u.entry.Empty() && !follows && u.manager.journal.Leased() {
		u.finish()
		done(nil)
		return nil
	}
	err := u.manager.journal.Submit(&u.entry, func(err error) {
		if err != nil {
			// Its messages stay held and its room reserved: only a restart can tell what became of them.
			actor := u.changes.Actor()
			u.changes = u.manager.queues.NewChanges()
			u.ActAs(actor)
			u.reset()
			done(unknownOutcome(err))
			return
		}
		u.finish()
		done(nil)
	})
	if err != nil {
		return journalRefusal(err)
	}
	return nil
}

func (u *Unit) finish() {
	u.changes.Finish()
	for _, claim := range u.claims {
		claim.committed = true
	}
	for _, do := range u.afterCommit {
		do()
	}
	u.reset()
}

// Backout undoes the unit. It does nothing to one that has ended, so it can be deferred.
// It counts no failure against the messages that the unit got.
func (u *Unit) Backout() {
	u.changes.Abandon()
	u.reset()
}

// MarkFailed makes the next Backout count a failure against each get. Call it if the application asked for the backout.
func (u *Unit) MarkFailed() { u.changes.MarkFailed() }

// MarkLost makes the next Backout treat the gets as those of an application that has vanished. It does nothing while the
// application may not have received them.
func (u *Unit) MarkLost() {
	if !u.AwaitingAck() {
		u.changes.MarkLost()
	}
}

// ExpectAck records that messages are being sent to an application that may be gone already. Until acknowledged is called, the
// loss of the application is no evidence against them. Any goroutine may call either function.
func (u *Unit) ExpectAck() (acknowledged func()) {
	u.unacknowledged.Add(1)
	return func() { u.unacknowledged.Add(-1) }
}

func (u *Unit) AwaitingAck() bool { return u.unacknowledged.Load() > 0 }

// suspectDelay returns how much longer a taken message must be withheld from the unit. A message with which two consumers were
// lost does not share a unit with others from its queue. An application that gets in batches commits when it is offered nothing
// more, and so ends up alone with the message that makes it fail. An application that keeps asking needs several messages, and
// gets them after the delay.
func (u *Unit) suspectDelay(from *queue.Queue, hold queue.Hold) time.Duration {
	first, holding := u.changes.FirstRemovalFrom(from)
	losses := max(first.Losses(), hold.Losses())
	if !holding || losses < 2 {
		return 0
	}
	if u.suspectSince.IsZero() {
		u.suspectSince = time.Now()
	}
	return queue.SuspectWait(losses) - time.Since(u.suspectSince)
}

func (u *Unit) reset() {
	for _, claim := range u.claims {
		claim.end()
	}
	u.claims, u.suspectSince = nil, time.Time{}
	u.entry.Reset()
	u.size, u.extraCopies, u.afterCommit = 0, 0, nil
	u.applicationPut, u.reports = false, nil
}
