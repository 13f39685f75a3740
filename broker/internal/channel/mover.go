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

const moverPoll = time.Second

// MissingMembers is what channels ask about a member that the clusters do not offer. No method waits.
type MissingMembers interface {
	// Seek looks a member up in the background, since a partial repository knows only those that it has asked for.
	Seek(name string)
	// WasRemoved reports that an operator has removed by force the member with that QMID or, if the QMID is blank,
	// one that had the cluster receiver.
	WasRemoved(qmid, channel string) bool
	// HasLeft reports that no channel of this queue manager is in the cluster or, if that is blank, in any.
	HasLeft(cluster string) bool
	waiting.Withdrawals
}

// mover routes a backlog's messages again while their member cannot be reached, or is suspended. It never sees one
// that is in doubt, since those are held, and never runs beside the connection, which could overtake what it holds.
// Unbound messages, and those that an instance has handed over, move to a member that is ready. Bound ones take
// another channel to the same member. The rest wait, even for a member that is not listed: they become dead letters
// only once an operator has removed it.
type mover struct {
	sender       *sender
	unknownSince time.Time // When the partner went missing from the cluster.
	addressee    string    // The queue manager of the last message that stayed.

	// The input remembers what it has turned down, so a pass reads only what has come since the last.
	input *qmgr.Input
	scope scope
	stuck map[route.Address]bool // Addresses that cannot be served now. Their later messages stay too, to keep their order.
}

// scope says which messages a pass looks at.
type scope int

const (
	unboundOnly scope = iota // Bound messages do not overtake those in doubt.
	everything
	clusterLeft // This queue manager has been out of the partner's cluster for longer than the grace period.
	partnerGone // It was removed by force, and has been unknown for longer than the grace period.
)

// notePlan must see every plan, to know for how long the partner has been unknown.
func (v *mover) notePlan(p *plan) {
	if p.unknown == nil {
		v.unknownSince = time.Time{}
	} else if v.unknownSince.IsZero() {
		v.unknownSince = time.Now()
	}
	// A channel that is stopped makes no call, and must know all the same whom its messages wait for.
	if manager, name := v.sender.manager, v.sender.name; p.clustered() && p.unknown == nil && manager.hasBacklog(name) && manager.ledger.inDoubt(name) == 0 {
		if err := manager.rememberPartner(name, p.partner); err != nil {
			v.sender.logger.Debug("cannot record the partner", "error", err)
		}
	}
}

// seekPartner looks for a missing partner, and reports whether it was removed by force.
func (v *mover) seekPartner() (removed bool) {
	manager := v.sender.manager
	last, _, _ := manager.partners.Get(v.sender.name)
	if name := cmp.Or(last.Name, v.addressee); name != "" && !v.sender.isDrained(route.BacklogName(v.sender.name)) {
		manager.clusters.Seek(name)
	}
	return manager.clusters.WasRemoved(last.QMID, v.sender.name)
}

func (v *mover) hasLeftCluster() bool {
	last, _ := v.sender.manager.LastPartner(v.sender.name)
	return v.sender.manager.clusters.HasLeft(object.Cluster.Of(last.Sender))
}

// request asks for another way for a message to that address.
func (v *mover) request(to route.Address) route.Request {
	return route.Request{Address: to, Move: route.Move{FromChannel: v.sender.name, MemberRemoved: v.scope == partnerGone}}
}

// watch makes passes until ctx ends.
func (v *mover) watch(ctx context.Context, p *plan) {
	ticker := time.NewTicker(moverPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			v.pass(ctx, p)
		}
	}
}

func (v *mover) pass(ctx context.Context, p *plan) {
	if v.prepare(ctx, p) != nil {
		return
	}
	for ctx.Err() == nil {
		taken, err := v.input.Take(ctx, qmgr.TakeOptions{Want: queue.Want{Max: 256, MaxBytes: maxBatchBytes}, Unseen: true})
		if len(taken) > 0 {
			if err = v.moveAll(ctx, taken); err != nil {
				v.sender.logger.Warn("cannot route waiting messages again", "error", err)
			}
		}
		if err != nil {
			v.stop()
		}
		if err != nil || len(taken) == 0 {
			return
		}
	}
}

// prepare starts again from the head of the backlog if what was turned down may now move.
func (v *mover) prepare(ctx context.Context, p *plan) (err error) {
	manager, now := v.sender.manager, unboundOnly
	unknown := !v.unknownSince.IsZero()
	removed := unknown && v.seekPartner()
	switch {
	case removed && time.Since(v.unknownSince) > manager.grace:
		now = partnerGone
	case unknown && time.Since(v.unknownSince) > manager.grace && v.hasLeftCluster():
		now = clusterLeft
	case unknown || manager.ledger.inDoubt(v.sender.name) == 0:
		now = everything
	}
	for to := range v.stuck {
		request := v.request(to)
		request.Trial = true
		_, err := manager.qm.Resolve(ctx, request)
		if err == nil || now == partnerGone && route.IsUnknownName(err) {
			v.stop()
		}
	}
	if v.input != nil && v.scope == now {
		return nil
	}
	v.stop()
	v.scope, v.stuck = now, make(map[route.Address]bool)
	v.input, err = manager.qm.OpenInput(p.xmitq, qmgr.InputOptions{Uncounted: true, Selector: func(m *message.Message) bool {
		return m.Transmission != nil && (m.Transmission.Unbound || v.scope != unboundOnly) && !v.stuck[newAddress(m)]
	}})
	return err
}

func (v *mover) stop() {
	if v.input != nil {
		v.input.Close()
	}
	v.input, v.stuck = nil, nil
}

func newAddress(m *message.Message) route.Address {
	if m.Transmission.Unbound || m.Moves > 0 {
		return route.Address{Queue: m.Transmission.Queue}
	}
	return addressOf(m)
}

func (v *mover) moveAll(ctx context.Context, taken []qmgr.Delivery) error {
	unit := v.sender.manager.qm.BeginFor("rerouting")
	var staying []qmgr.Delivery
	for _, delivery := range taken {
		if to := newAddress(delivery.Message); v.stuck[to] || !v.move(ctx, unit, delivery.Message) {
			v.stuck[to], v.addressee = true, delivery.Message.Transmission.QMgr
			staying = append(staying, delivery)
		} else {
			unit.Discard(delivery.Hold)
		}
	}
	defer qmgr.Release(staying)
	return unit.Commit()
}

func (v *mover) move(ctx context.Context, unit *qmgr.Unit, m *message.Message) bool {
	manager := v.sender.manager
	if v.scope == clusterLeft && manager.discardable(m) {
		return true
	}
	request := v.request(newAddress(m))
	request.Move.Handed = m.Moves > 0
	err := unit.Forward(ctx, request, m)
	if v.scope == partnerGone && route.IsUnknownName(err) {
		cause := reason.Errorf(reason.Of(err), "%s is no longer in the cluster, and no other member can take the message", m.Transmission.QMgr)
		err = manager.giveUp(ctx, unit, object.NewChannel(object.ClusterSender, v.sender.name), terms{}, qmgr.Letter{Message: m, To: addressOf(m), Cause: cause})
	}
	return err == nil
}

func addressOf(m *message.Message) route.Address {
	return route.Address{Queue: m.Transmission.Queue, QMgr: m.Transmission.QMgr}
}
