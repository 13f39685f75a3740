package pubsub

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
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

func (w *WaitingCopies) Run(ctx context.Context, clusters waiting.Withdrawals) {
	w.Queues.Serve(ctx, func(key waiting.Key) waiting.Deliver { return w.deliverer(key, clusters) })
}

func (w *WaitingCopies) deliverer(key waiting.Key, clusters waiting.Withdrawals) waiting.Deliver {
	if isWithheld(key) {
		return w.withheldDeliverer(key, clusters)
	}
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
		target, confined := formerQueue, false
		if s := w.index.ByName(name); s != nil && s.waitingKey() == key {
			target, confined = &s.target, w.isConfined(s, m)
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
		if retries.Again(err, refused) || err == nil || ctx.Err() != nil || confined {
			return err
		}
		// A copy that was published before its queue left the cluster goes where it would have gone then.
		if unknown && to.QMgr == "" {
			to.QMgr = clusters.LastHost(to.Queue, m.PutTime)
			if to.QMgr != "" && PutOne(ctx, unit, &qmgr.FanoutTarget{Address: to}, m) == nil {
				return nil
			}
		}
		return unit.DeadLetter(ctx, qmgr.Undeliverable{Message: m, To: target.Address, Cause: err, By: "subscription " + name})
	}
}

var defaultRetries = object.PubSubRetries.Of(object.New(object.QMgr, ""))

// RetriesLimited reports whether an administrator has changed PSRTYCNT. If not, a copy on a waiting queue waits for
// room for as long as it takes, since it holds back no other subscriber.
func RetriesLimited(qm *qmgr.Manager) bool {
	return object.PubSubRetries.Of(qm.Catalog.QMgrDefinition()) != defaultRetries
}

func retryTime(qm *qmgr.Manager) time.Duration {
	return time.Duration(object.PubSubRetries.Of(qm.Catalog.QMgrDefinition())) * time.Second
}

// BlockedSince records when a recipient began to refuse publications. All the publications for it count their retry
// time from then, so that it delays the other recipients once, and not at each publication.
type BlockedSince struct{ unixNano atomic.Int64 }

type blockedError struct {
	error
	since time.Time
}

func (b blockedError) Unwrap() error { return b.error }

// Errorf records a refusal, and returns a PublicationFailure that AwaitRetry takes.
func (b *BlockedSince) Errorf(format, recipient string, cause error) error {
	b.unixNano.CompareAndSwap(0, time.Now().UnixNano())
	return blockedError{reason.Errorf(reason.PublicationFailure, format, recipient, cause), time.Unix(0, b.unixNano.Load())}
}

func (b *BlockedSince) Reset() {
	if b.unixNano.Load() != 0 {
		b.unixNano.Store(0)
	}
}

// AwaitRetry is for a failed publication from a stream queue, whose publisher is not there to try again. It returns
// the failure once the recipient has been blocked for PSRTYCNT seconds. Until then it commits the unit, since a
// subscriber can make room only by getting what is committed, pauses, and returns nil.
func AwaitRetry(ctx context.Context, qm *qmgr.Manager, unit *qmgr.Unit, failure error) error {
	blocked, _ := errors.AsType[blockedError](failure)
	waited := time.Since(blocked.since)
	if waited >= retryTime(qm) {
		return failure
	}
	if err := unit.Commit(); err != nil {
		return err
	}
	if !wake.Sleep(ctx, waiting.Pause(waited)) {
		return ctx.Err()
	}
	return nil
}

// Retries decides for how long the copies on one waiting queue are tried. One goroutine uses it.
type Retries struct {
	QMgr *qmgr.Manager
	// unusableSince is when the recipient was found missing or unusable, as opposed to full. All its copies share it.
	unusableSince time.Time
}

// Again must be given the outcome of every attempt. It reports whether a refused copy is to be tried again.
func (r *Retries) Again(outcome error, refused *waiting.Refusal) bool {
	since := r.unusableSince
	r.unusableSince = time.Time{}
	if outcome == nil {
		return false
	}
	waited := refused.Note(outcome)
	switch reason.Of(outcome) {
	case reason.ClusterResolutionError, reason.Unexpected, reason.QMgrQuiescing, reason.QMgrNotAvailable:
		return true
	case reason.QueueFull, reason.PutInhibited, reason.ClusterPutInhibited:
		return !RetriesLimited(r.QMgr) || waited < retryTime(r.QMgr)
	}
	r.unusableSince = cmp.Or(since, time.Now())
	return time.Since(r.unusableSince) < retryTime(r.QMgr)
}
