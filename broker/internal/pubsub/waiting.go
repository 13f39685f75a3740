package pubsub

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// WaitingCopies holds the copies that a subscriber must get and cannot take yet, when there is no publisher to refuse.
// Each subscription has its own waiting queue, so the other subscribers get their copies meanwhile.
type WaitingCopies struct {
	*shared
	Queues *waiting.Set
}

const subscriptionTarget = "subscription "

// waitingKey is the same for a later subscription with the same name and queue, so that its copies keep their order.
// That does not apply to a managed queue, which is deleted with its subscription, though the next has the same name.
func (s *Subscription) waitingKey() waiting.Key {
	source := s.Destination().String()
	if isManaged(s.Destination()) {
		source = s.ID().String()
	}
	return waiting.Key{Target: subscriptionTarget + s.Name(), Source: source}
}

func isManaged(to route.Address) bool {
	return strings.HasPrefix(to.Queue, durablePrefix) || strings.HasPrefix(to.Queue, nonDurablePrefix)
}

// PutOne adds one copy to the unit. After an error the unit is as it was.
func PutOne(ctx context.Context, unit *qmgr.Unit, target *qmgr.FanoutTarget, m *message.Message) error {
	return unit.Fanout(func(fanout *qmgr.Fanout) error { return fanout.Put(ctx, target, m) })
}

// Run delivers the copies as their subscribers make room, until ctx ends.
func (w *WaitingCopies) Run(ctx context.Context, clusters waiting.Withdrawals) {
	w.Queues.Serve(ctx, func(key waiting.Key) waiting.Deliver { return w.deliverer(key, clusters) })
}

func (w *WaitingCopies) deliverer(key waiting.Key, clusters waiting.Withdrawals) waiting.Deliver {
	name, retries := strings.TrimPrefix(key.Target, subscriptionTarget), Retries{QMgr: w.qm}
	var formerQueue *qmgr.FanoutTarget // It gets the copies of a subscription that has been deleted or altered.
	var hostWithdrawn time.Time        // When the host of the subscriber's queue was last known to have withdrawn.
	return func(ctx context.Context, unit *qmgr.Unit, m *message.Message, refused *waiting.Refusal) error {
		if m.Transmission == nil {
			return errors.New("the first message has no destination: get it from the queue")
		}
		to := route.Address{Queue: m.Transmission.Queue, QMgr: m.Transmission.QMgr}
		if formerQueue == nil || formerQueue.Address != to {
			formerQueue = &qmgr.FanoutTarget{Address: to}
		}
		target := formerQueue
		if s := w.index.ByName(name); s != nil && s.waitingKey() == key {
			target = &s.target
		} else if isManaged(to) {
			return nil // The messages for a managed queue are deleted with their subscription.
		}
		err := PutOne(ctx, unit, target, m)
		unknown := route.IsUnknownName(err)
		if unknown && clusters.HostWithdrew(to) {
			hostWithdrawn = time.Now()
		} else if err == nil {
			hostWithdrawn = time.Time{}
		}
		// The wait goes on after the host has returned, since its queues may be advertised later.
		if unknown && time.Since(hostWithdrawn) < waiting.WithdrawnGrace {
			return reason.Errorf(reason.Of(err), "%s is unknown, and a member has withdrawn from the cluster: bring it back, with its queues", to)
		}
		if retries.Again(err, refused) || err == nil || ctx.Err() != nil {
			return err
		}
		// A copy that was published before its queue left the cluster goes where it would have gone then.
		if unknown && to.QMgr == "" {
			to.QMgr = clusters.LastHost(to.Queue, m.PutTime)
			if to.QMgr != "" && PutOne(ctx, unit, &qmgr.FanoutTarget{Address: to}, m) == nil {
				return nil
			}
		}
		return unit.DeadLetter(ctx, qmgr.Undeliverable{Message: m, To: target.Address, Cause: err, By: "a subscription"})
	}
}
