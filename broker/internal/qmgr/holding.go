package qmgr

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// A message that a consumer draws from a cluster queue with no instance here arrives on a holding queue, from which the consumer
// gets it as from any local queue. It has its Drawn field from when it leaves its host until it is on a queue instance again.

// OpenHolding opens the holding queue of the cluster queue that name leads to. Exclusive input is for the hosts to enforce.
func (m *Manager) OpenHolding(name, clusterQueue string, options InputOptions) (in *Input, err error) {
	options.Exclusive = false
	err = m.onHolding(clusterQueue, func(local *catalog.Object) error {
		consumer, err := local.Queue.OpenConsumer(options)
		if err == nil {
			in = &Input{manager: m, name: name, aliased: name != clusterQueue, queue: local.Queue, consumer: consumer, holding: true}
			in.selector = func(msg *message.Message) bool {
				return !IsPoisonAtHost(msg) && (options.Selector == nil || options.Selector(msg))
			}
		}
		return err
	})
	return in, err
}

// onHolding runs use on a holding queue. If that is just being deleted for being idle, it runs use again on a new one.
func (m *Manager) onHolding(clusterQueue string, use func(*catalog.Object) error) error {
	try := func() error {
		local, err := m.Catalog.Holding(clusterQueue)
		if err != nil {
			return err
		}
		return use(local)
	}
	if err := try(); !errors.Is(err, reason.QueueDeleted) && !errors.Is(err, reason.UnknownObjectName) {
		return err
	}
	m.Catalog.AwaitChange()
	return try()
}

// SkipRefused keeps the messages that refused picks from a holding queue's handle. Call it before the first take.
func (in *Input) SkipRefused(refused func(message.ID) bool) { in.refused = refused }

// IsPoisonAtHost reports whether a message has reached the BOTHRESH of the queue instance that it came from.
func IsPoisonAtHost(m *message.Message) bool {
	return m.Drawn != nil && m.Drawn.BackoutLimit > 0 && m.BackoutCount >= m.Drawn.BackoutLimit
}

// takeDrawn is the take of a holding queue. It leaves out poison messages, which are then handed back like any that nobody
// takes, so that their host applies its BOQNAME.
func (in *Input) takeDrawn(ctx context.Context, want queue.Want) ([]Delivery, error) {
	for began, wait := time.Now(), want.Wait; ; {
		taken, err := in.consumer.Take(ctx, want)
		again := false
		for _, d := range taken {
			if IsPoisonAtHost(d.Message) || in.refused != nil && in.refused(d.Message.MessageID) {
				in.consumer.Exclude(d.Hold)
				again = true
			} else if d.Message.Redelivered && in.manager.restoreSuspect(d) {
				again = true
			}
		}
		if !again {
			return taken, err
		}
		Release(taken)
		if wait != queue.Forever {
			want.Wait = max(wait-time.Since(began), 0)
		}
	}
}

// maxAbsentSuspects bounds the suspects that are remembered after they were handed back.
const maxAbsentSuspects = 1 << 14

// restoreSuspect reports whether the message was a suspect when it was handed back from here, and makes it one again. Otherwise
// a message that crashes a consumer with several messages would never be found out, unless the consumer restarted at once.
func (m *Manager) restoreSuspect(d Delivery) bool {
	losses, found := m.absentSuspects.Peek(d.Message.MessageID)
	if found {
		m.absentSuspects.Remove(d.Message.MessageID)
		d.RestoreLosses(losses)
	}
	return found
}

// forwardDrawn is Forward for a message that a consumer has drawn.
func (u *Unit) forwardDrawn(ctx context.Context, request route.Request, m *message.Message) error {
	qm := u.manager
	var carried transit
	if m.Transmission != nil {
		carried.past = m.Transmission.History
	}
	storeOn := func(local *catalog.Object, m *message.Message) error {
		return u.deliverTo(ctx, &destination{route.Route{Queue: local.Definition.Name()}, local}, m, lengthFor(local, m), carried)
	}
	if m.Drawn.Host != qm.Name() && request.QMgr == qm.Name() {
		return qm.onHolding(request.Queue, func(local *catalog.Object) error { return storeOn(local, m) })
	}
	returned := *m
	returned.Drawn = nil
	// Its return to its own queue instance is a backout and no new put, so neither PUT(DISABLED) nor CLWLUSEQ applies.
	named, _ := qm.Catalog.Definition(object.Queues, request.Queue)
	if local, err := qm.ReadableQueue(request.Queue); err == nil && m.Drawn.Host == qm.Name() && named.Clustered() {
		return storeOn(local, &returned)
	}
	return u.Forward(ctx, request, &returned)
}

// HandBack says where the messages of a holding queue may go.
type HandBack struct {
	Queue string // The cluster queue.
	// Ready are the hosts that should get their own messages back. Those of other hosts go to another queue instance.
	Ready []string
	// Draining are the hosts that get their own messages back only if no other queue instance can take them.
	Draining []string
	// Down are the hosts that get back only the messages that were addressed to them.
	Down []string
}

// HandBack moves those of the messages that nobody has taken meanwhile from a holding queue to the backlogs. Each leaves the queue
// and enters a backlog in one unit of work. The error says why some of them stay.
func (m *Manager) HandBack(ctx context.Context, to HandBack, messages []queue.Unheld) (failure error) {
	unit := m.BeginFor("the hand-back of " + to.Queue)
	for _, unheld := range messages {
		hold, free := m.Claim(catalog.HoldingName(to.Queue), unheld.Key)
		if !free {
			continue
		}
		if err := unit.handBack(ctx, to, hold); err != nil {
			hold.Release()
			failure = err
			continue
		}
		unit.Discard(hold)
		if unit.size >= WorkerBatchBytes {
			if err := unit.Commit(); err != nil {
				return err
			}
		}
	}
	return errors.Join(failure, unit.Commit())
}

func (u *Unit) handBack(ctx context.Context, to HandBack, hold queue.Hold) error {
	m, err := hold.Load()
	if err != nil {
		return err
	}
	var host string
	if m.Drawn != nil {
		host = m.Drawn.Host
	}
	if hold.Losses() > 0 {
		u.manager.absentSuspects.Add(m.MessageID, hold.Losses())
	}
	send := func(request route.Request, m *message.Message) error {
		found, err := u.resolve(ctx, request, m)
		if err != nil {
			return err
		}
		return u.deliverTo(ctx, &found, m, m.Content.Length(), transitOf(m))
	}
	toHost := route.Request{Address: route.Address{Queue: to.Queue, QMgr: host}, Forwarded: true}
	if slices.Contains(to.Ready, host) || m.Addressed() && slices.Contains(to.Down, host) {
		return send(toHost, m)
	}
	moved := *m
	moved.Drawn = nil
	err = send(route.Request{Address: route.Address{Queue: to.Queue}, Move: route.Move{InTransit: true}, Length: m.Content.Length()}, &moved)
	if err != nil && slices.Contains(to.Draining, host) {
		return send(toHost, m)
	}
	return err
}

// checkNotHolding refuses a put to a holding queue, by whatever name. Its consumers would take the message for one of the
// cluster queue's.
func checkNotHolding(local *catalog.Object) error {
	if held, isHolding := catalog.HeldFor(local.Definition); isHolding {
		return reason.Errorf(reason.NotAuthorized, "%s is a holding queue, which only the queue manager fills: put to %s", local.Definition.Name(), held)
	}
	return nil
}
