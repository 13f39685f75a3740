package channel

import (
	"cmp"
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	rerouteInterval = time.Second
	rerouteBatch    = 256
)

// rerouter routes a cluster sender's backlog again while its member cannot be reached, or is suspended. It never sees a
// message in doubt, since those are held, and never runs at the same time as the connection, which could overtake what it
// holds.
//
// Unbound messages, and those that a draining member has handed over, move to a member that is ready. Bound ones take
// another channel to the same member. The rest wait, even for a member that is not listed: they become dead letters only
// once an operator has removed it.
type rerouter struct {
	sender       *sender
	unknownSince time.Time // When the partner went missing from the cluster.
	addressee    string    // The queue manager of the last message that stayed.

	// An input remembers the messages that its selector has rejected, so a pass reads only those that are new since the last.
	// Those of the backlog's waiting queues come first, since their messages are older.
	inputs []*qmgr.Input
	scope  scope
	stuck  map[route.Address]bool // Addresses that cannot be served now. Their later messages stay too, to keep their order.
}

// scope says which messages a pass looks at.
type scope int

const (
	unboundOnly scope = iota // Bound messages stay, so that they do not overtake those in doubt. Drawn ones return to a queue instance.
	everything
	clusterLeft // This queue manager has been out of the partner's cluster for longer than the grace period.
	partnerGone // The partner was removed by force, and has been unknown for longer than the grace period.
)

// notePlan must see every plan, to know for how long the partner has been unknown.
func (r *rerouter) notePlan(p *plan) {
	if p.unknown == nil {
		r.unknownSince = time.Time{}
	} else if r.unknownSince.IsZero() {
		r.unknownSince = time.Now()
	}
	// A stopped channel never connects, so its partner is also recorded here: it must know which member its messages wait for.
	manager, name := r.sender.manager, r.sender.name
	if p.clustered() && p.unknown == nil && manager.hasBacklog(name) && manager.sequences.inDoubt(name) == 0 {
		if err := manager.rememberPartner(name, p.partner); err != nil {
			r.sender.logger.Debug("cannot record the partner", "error", err)
		}
	}
}

// chooseScope also starts a look-up of a missing partner that messages wait for.
func (r *rerouter) chooseScope() scope {
	manager, name := r.sender.manager, r.sender.name
	if r.unknownSince.IsZero() {
		if manager.sequences.inDoubt(name) > 0 {
			return unboundOnly
		}
		return everything
	}
	last, _ := manager.LastPartner(name)
	if member := cmp.Or(last.Name, r.addressee); member != "" && !r.sender.isDrained(route.BacklogName(name)) {
		manager.clusters.Prefetch(member)
	}
	switch graceOver := time.Since(r.unknownSince) > manager.grace; {
	case graceOver && manager.clusters.WasRemoved(last.QMID, name):
		return partnerGone
	case graceOver && manager.clusters.HasLeft(object.Cluster.Of(last.Sender)):
		return clusterLeft
	}
	return everything
}

// request asks for a route to that address that avoids this channel.
func (r *rerouter) request(to route.Address) route.Request {
	return route.Request{Address: to, Move: route.Move{FromChannel: r.sender.name, MemberRemoved: r.scope == partnerGone}}
}

// pass moves every message that can be moved now.
func (r *rerouter) pass(ctx context.Context, p *plan) {
	if r.prepare(ctx, p) != nil {
		return
	}
	for _, input := range r.inputs {
		if r.moveFrom(ctx, input) != nil {
			r.stop()
			return
		}
	}
}

func (r *rerouter) moveFrom(ctx context.Context, input *qmgr.Input) error {
	for ctx.Err() == nil {
		taken, err := input.Take(ctx, qmgr.TakeOptions{Want: queue.Want{Max: rerouteBatch, MaxBytes: maxBatchBytes}, Unseen: true})
		if len(taken) > 0 {
			if err = r.moveAll(ctx, taken); err != nil {
				r.sender.logger.Warn("cannot route waiting messages again", "error", err)
			}
		}
		if err != nil || len(taken) == 0 {
			return err
		}
	}
	return nil
}

// prepare chooses the scope, and starts again from the head of the backlog if messages that had to stay may now move.
func (r *rerouter) prepare(ctx context.Context, p *plan) error {
	manager, now := r.sender.manager, r.chooseScope()
	for to := range r.stuck {
		request := r.request(to)
		request.DryRun = true
		_, err := manager.qm.Resolve(ctx, request)
		if err == nil || now == partnerGone && route.IsUnknownName(err) {
			r.stop()
		}
	}
	if r.inputs != nil && r.scope == now {
		return nil
	}
	r.stop()
	r.scope, r.stuck = now, make(map[route.Address]bool)
	options := qmgr.InputOptions{Uncounted: true, Selector: func(m *message.Message) bool {
		return m.Transmission != nil && (m.Transmission.Unbound || m.Drawn != nil || r.scope != unboundOnly) && !r.stuck[newAddress(m)]
	}}
	for _, source := range append(manager.heldBack.From(p.xmitq), waiting.Status{Queue: p.xmitq}) {
		input, err := manager.qm.OpenInput(source.Queue, options)
		if err != nil {
			r.stop()
			return err
		}
		r.inputs = append(r.inputs, input)
	}
	return nil
}

func (r *rerouter) stop() {
	for _, input := range r.inputs {
		input.Close()
	}
	r.inputs, r.stuck = nil, nil
}

// newAddress leaves the queue manager open for a message that any instance may take. A drawn reply must go back to its host.
func newAddress(m *message.Message) route.Address {
	if m.Transmission.Unbound || m.Moves > 0 && (m.Drawn == nil || !m.Addressed()) {
		return route.Address{Queue: m.Transmission.Queue}
	}
	return addressOf(m)
}

func (r *rerouter) moveAll(ctx context.Context, taken []qmgr.Delivery) error {
	unit := r.sender.manager.qm.BeginFor("rerouting")
	var staying []qmgr.Delivery
	for _, delivery := range taken {
		if to := newAddress(delivery.Message); r.stuck[to] || !r.move(ctx, unit, delivery.Message) {
			r.stuck[to], r.addressee = true, delivery.Message.Transmission.QMgr
			staying = append(staying, delivery)
		} else {
			unit.Discard(delivery.Hold)
		}
	}
	defer qmgr.Release(staying)
	return unit.Commit()
}

func (r *rerouter) move(ctx context.Context, unit *qmgr.Unit, m *message.Message) bool {
	manager := r.sender.manager
	if r.scope == clusterLeft && manager.isDiscardable(m) {
		return true
	}
	request := r.request(newAddress(m))
	request.Move.InTransit = m.Moves > 0
	err := unit.Forward(ctx, request, m)
	if r.scope == partnerGone && route.IsUnknownName(err) {
		cause := reason.Errorf(reason.Of(err), "%s is no longer in the cluster, and no other member can take the message", m.Transmission.QMgr)
		err = manager.deadLetter(ctx, unit, object.NewChannel(object.ClusterSender, r.sender.name), parameters{}, qmgr.Undeliverable{Message: m, To: addressOf(m), Cause: cause})
	}
	return err == nil
}
