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

// retryInterval is how long a message that cannot be moved aside stays out of the way before the next try.
const retryInterval = 10 * time.Second

// removeSpent discards a queue's expired messages, and moves aside those that have reached BOTHRESH. The two commit
// apart, since a full disk may refuse only the second.
func (m *Manager) removeSpent(name string, spent []queue.Hold) {
	const part = "the queue manager"
	unit := m.BeginFor(part)
	var poison []queue.Hold
	var failure error
	for _, hold := range spent {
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
	stuck, err := m.replaceEach(part, name, poison, func(u *Unit, hold queue.Hold) error { return u.requeuePoison(name, hold) })
	failure = errors.Join(failure, err)
	if failure != nil {
		m.logger.Warn("expired or backed-out messages stay on their queue, where no consumer gets them", "queue", name, "error", failure)
	}
	if len(stuck) > 0 {
		m.queues.Postpone(stuck, retryInterval)
	}
}

func (u *Unit) requeuePoison(name string, hold queue.Hold) error {
	m, ctx := u.manager, u.manager.running
	poison, err := hold.Load()
	if err != nil {
		return err
	}
	def, _ := m.Definition(object.Queues, name)
	cause := reason.Errorf(reason.BackoutThresholdReached, "the message was backed out %d times, and %s has no BOQNAME", poison.BackoutCount, name)
	if backoutQueue := object.BackoutQueue.Of(def); backoutQueue != "" {
		to, err := m.resolve(ctx, route.Request{Address: route.Address{Queue: backoutQueue}})
		if err == nil && to.Queue == name {
			err = errors.New("it leads back to that queue")
		}
		if err == nil {
			err = u.store(ctx, &to, poison)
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
	letter := Letter{Message: poison, To: route.Address{Queue: name, QMgr: m.Name()}, Cause: cause, By: m.Name()}
	if poison.Report&message.ReportDiscard == 0 {
		if err := u.DeadLetter(ctx, letter); err != nil {
			return err
		}
	}
	u.ReportException(ctx, letter)
	return nil
}
