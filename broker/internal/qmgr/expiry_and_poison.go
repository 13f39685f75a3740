package qmgr

import (
	"cmp"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// retryInterval is the time until the next try of a poison message or a deferred report that could not be moved.
const retryInterval = 10 * time.Second

// removeExpiredAndPoison removes the messages that the sweep of package queue has found on the named queue, and that no consumer
// may get. It discards those that have expired, and requeues poison messages, whose backout count has reached BOTHRESH. The two
// commit separately, since a full disk may refuse only the second.
func (m *Manager) removeExpiredAndPoison(name string, holds []queue.Hold) {
	unit := m.BeginFor("the queue manager")
	var poison []queue.Hold
	var failure error
	for _, hold := range holds {
		if !hold.Expired() {
			poison = append(poison, hold)
			continue
		}
		if hold.ReportsExpiry() {
			unit.reportRemoval(hold, message.ReportExpiry, message.FeedbackExpiry)
		}
		unit.changes.Remove(hold, queue.Expired)
		if unit.size > MaxUnitBytes/8 {
			failure = cmp.Or(unit.Commit(), failure)
		}
	}
	failure = cmp.Or(unit.Commit(), failure)
	stuck, err := unit.replaceEach(poison, func(hold queue.Hold) error { return unit.requeuePoison(name, hold) })
	if !errors.Is(err, ErrConfined) { // Any user can cause that, and must not fill the log.
		failure = errors.Join(failure, err)
	}
	if failure != nil {
		m.logger.Warn("expired or backed-out messages stay on their queue, where no consumer gets them", "queue", name, "error", failure)
	}
	queue.Postpone(stuck, retryInterval)
}

// requeuePoison puts a poison message to the queue's BOQNAME or, failing that, to the dead-letter queue.
func (u *Unit) requeuePoison(name string, hold queue.Hold) error {
	m, ctx := u.manager, u.manager.tasks.Context()
	poison, err := hold.Load()
	if err != nil {
		return err
	}
	def, found := m.Catalog.Definition(object.Queues, name)
	if !found {
		return reason.Errorf(reason.QueueDeleted, "queue %s has been deleted with its messages", name)
	}
	cause := reason.Errorf(reason.BackoutThresholdReached, "the message was backed out %d times, and %s has no BOQNAME", poison.BackoutCount, name)
	if backoutQueue := object.BackoutQueue.Of(def); backoutQueue != "" && !m.IsConfined(poison, def, backoutQueue) {
		to, err := m.destination(ctx, route.Request{Address: route.Address{Queue: backoutQueue}})
		if err == nil && to.Queue == name {
			err = errors.New("it leads back to that queue")
		}
		if err == nil {
			err = u.store(ctx, &to, poison, poison.Content.Length(), transit{})
		}
		if err == nil || errors.Is(err, reason.ClusterResolutionError) {
			return err
		}
		cause = reason.Errorf(reason.BackoutThresholdReached, "the message was backed out %d times, and the BOQNAME of %s, %s, does not take it: %v",
			poison.BackoutCount, name, backoutQueue, err)
	}
	if poison.DeadLetter != nil {
		return cause
	}
	letter := Undeliverable{Message: poison, To: route.Address{Queue: name, QMgr: m.Name()}, Cause: cause}
	switch {
	case poison.Report&message.ReportDiscard != 0:
	case !m.IsConfined(poison, def, m.DeadLetterQueue()):
		if err := u.DeadLetter(ctx, letter); err != nil {
			return err
		}
	case poison.Persistence == message.Persistent:
		return ErrConfined
	}
	u.ReportException(ctx, letter)
	return nil
}
