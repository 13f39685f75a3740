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
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Where there is no publisher to refuse, a copy that a subscriber must get and cannot goes to a waiting queue of
// that subscription's. The other subscribers get theirs.

const subscriptionTarget = "subscription "

// waitingKey is shared with a later subscription of the same name and queue, so that its copies overtake none.
// A managed queue goes with its subscription, though the next has the same name.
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

// DeliverWaiting puts the copies that wait as their subscribers make room, until ctx ends.
func (e *Engine) DeliverWaiting(ctx context.Context, withdrawals waiting.Withdrawals) {
	e.withdrawals = withdrawals
	e.waiting.Run(ctx)
}

// Waiting lists the subscriptions' waiting queues.
func (e *Engine) Waiting() []waiting.Status { return e.waiting.Statuses() }

// CopiesWait reports whether any subscription has a waiting queue.
func (e *Engine) CopiesWait() bool { return !e.waiting.Empty() }

type lenientKey struct{}

// Leniently returns a context in which a put to a topic makes a lenient publication.
func Leniently(ctx context.Context) context.Context {
	return context.WithValue(ctx, lenientKey{}, true)
}

// putCopy adds one subscriber's copy, which may have to wait, and reports whether it has.
func (e *Engine) putCopy(ctx context.Context, spread *qmgr.Spread, s *Subscription, p *Publication, m *message.Message) (bool, error) {
	keepsOrder := p.Lenient && !e.waiting.Empty() && (p.Message.Persistence == message.Persistent || p.mustReach(s))
	if !keepsOrder || !e.waiting.Holds(s.waitingKey()) {
		err := spread.Put(ctx, &s.target, m)
		if err == nil {
			return true, nil
		}
		if !p.Lenient || !p.mustReach(s) || s.isGone(err) || ctx.Err() != nil {
			return false, e.miss(ctx, spread, s, p, m, err)
		}
	}
	to := s.Destination()
	err := e.waiting.Add(ctx, spread.Unit(), s.waitingKey(), m, message.Transmission{Queue: to.Queue, QMgr: to.QMgr})
	return err == nil, err
}

func (e *Engine) deliverWaiting(key waiting.Key) waiting.Deliver {
	name, retries := strings.TrimPrefix(key.Target, subscriptionTarget), e.NewRetries()
	var orphans *qmgr.Target // Where the copies go that a deleted or altered subscription has left.
	var awaited time.Time    // When its queue's host was last known to have withdrawn.
	return func(ctx context.Context, unit *qmgr.Unit, m *message.Message, refused *waiting.Refusal) error {
		if m.Transmission == nil {
			return errors.New("the first message has no destination: get it from the queue")
		}
		to := route.Address{Queue: m.Transmission.Queue, QMgr: m.Transmission.QMgr}
		if orphans == nil || orphans.Address != to {
			orphans = &qmgr.Target{Address: to}
		}
		target := orphans
		if s := e.Subscription(name); s != nil && s.waitingKey() == key {
			target = &s.target
		} else if isManaged(to) {
			return nil // A managed queue's messages go with their subscription.
		}
		err := unit.Spread(func(spread *qmgr.Spread) error { return spread.Put(ctx, target, m) })
		unknown := route.IsUnknownName(err)
		if unknown && e.withdrawals.HostWithdrew(to) {
			awaited = time.Now()
		} else if err == nil {
			awaited = time.Time{}
		}
		// The wait outlasts the host's return, since its queues may follow later.
		if unknown && time.Since(awaited) < waiting.WithdrawnGrace {
			return reason.Errorf(reason.Of(err), "%s is unknown, and a member has withdrawn from the cluster: bring it back, with its queues", to)
		}
		if retries.Again(err, refused) || err == nil || ctx.Err() != nil {
			return err
		}
		if unknown && to.QMgr == "" && e.sendToLastHost(ctx, unit, to.Queue, m) {
			return nil
		}
		return unit.DeadLetter(ctx, qmgr.Letter{Message: m, To: target.Address, Cause: err, By: "a subscription"})
	}
}

// sendToLastHost delivers a copy that was published before its queue left the cluster, as if it had been routed then.
func (e *Engine) sendToLastHost(ctx context.Context, unit *qmgr.Unit, queue string, m *message.Message) bool {
	host := e.withdrawals.LastHost(queue, m.PutTime)
	if host == "" {
		return false
	}
	target := qmgr.Target{Address: route.Address{Queue: queue, QMgr: host}}
	return unit.Spread(func(spread *qmgr.Spread) error { return spread.Put(ctx, &target, m) }) == nil
}

// Retries decides for how long the copies on one waiting queue are tried. One goroutine uses it.
type Retries struct {
	engine *Engine
	broken time.Time // Since when the recipient has been missing or unfit. All its copies share that one wait.
}

// NewRetries starts with a recipient that has refused nothing.
func (e *Engine) NewRetries() *Retries { return &Retries{engine: e} }

// Again must hear the outcome of every try. It reports whether a refused copy is to be tried again.
func (r *Retries) Again(outcome error, refused *waiting.Refusal) bool {
	if outcome == nil {
		r.broken = time.Time{}
		return false
	}
	waited := refused.Note(outcome)
	switch reason.Of(outcome) {
	case reason.ClusterResolutionError, reason.Unexpected, reason.QMgrQuiescing, reason.QMgrNotAvailable:
		r.broken = time.Time{}
		return true
	case reason.QueueFull, reason.PutInhibited, reason.ClusterPutInhibited:
		r.broken = time.Time{}
		return !r.engine.LimitsWaiting() || waited < r.engine.retryTime()
	}
	if r.broken.IsZero() {
		r.broken = time.Now()
	}
	return time.Since(r.broken) < r.engine.retryTime()
}

var defaultRetries = object.PubSubRetries.Of(object.New(object.QMgr, ""))

// LimitsWaiting reports whether an administrator has chosen a PSRTYCNT. Otherwise a copy waits for room for as long
// as it takes, since it holds back nobody else.
func (e *Engine) LimitsWaiting() bool {
	return object.PubSubRetries.Of(e.qm.QMgrDefinition()) != defaultRetries
}

func (e *Engine) retryTime() time.Duration {
	return time.Duration(object.PubSubRetries.Of(e.qm.QMgrDefinition())) * time.Second
}
