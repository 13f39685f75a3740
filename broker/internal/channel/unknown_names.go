package channel

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// mayBecomeKnown reports whether the cause is an unknown name that a cluster might be about to learn.
func (d *deliverer) mayBecomeKnown(m *message.Message, cause error) bool {
	if !route.IsUnknownName(cause) || m.Transmission.Hops > maxHops {
		return false
	}
	to, clusters := d.target(m), d.manager.clusters
	return to.QMgr != d.manager.qm.Name() && (!clusters.HasLeft("") || clusters.HostWithdrew(to))
}

// target returns a message's address or, if that is a local alias or remote queue, the address that it stands for.
func (d *deliverer) target(m *message.Message) route.Address {
	to := addressOf(m)
	if _, isAlias := d.manager.qm.Catalog.Definition(object.Queues, to.QMgr); !isAlias && to.QMgr != "" && to.QMgr != d.manager.qm.Name() {
		return to
	}
	switch def, _ := d.manager.qm.Catalog.Definition(object.Queues, to.Queue); def.Type() {
	case object.QAlias:
		return route.Address{Queue: object.Target.Of(def)}
	case object.QRemote:
		return route.Address{Queue: object.RemoteName.Of(def), QMgr: object.RemoteQMgr.Of(def)}
	}
	return to
}

// awaitsName reports whether a message should go on waiting for its unknown address. The wait for a withdrawn member
// continues after the member returns, since its queues may follow later. The usual grace period begins only when that wait
// ends.
func (d *deliverer) awaitsName(m *message.Message) bool {
	to := addressOf(m)
	if (d.withdrawals.has(to) || d.manager.clusters.HostWithdrew(d.target(m))) && d.withdrawals.allow(to, waiting.WithdrawnGrace) {
		d.gracePeriods.forget(to)
		return true
	}
	return d.gracePeriods.allow(to, d.manager.grace)
}

// explainWait replaces the usual advice, to define the unknown name here, while the name's host may be about to return.
func (d *deliverer) explainWait(m *message.Message, cause error) error {
	if !d.withdrawals.has(addressOf(m)) || !route.IsUnknownName(cause) {
		return cause
	}
	return reason.Errorf(reason.Of(cause), "the name is unknown, and a member has withdrawn from the cluster: define its CLUSRCVR again, and any queue that it took out, within %.0f minutes, or these become dead letters",
		waiting.WithdrawnGrace.Minutes())
}

// sendToLastHost delivers a message that was put before its queue left the cluster, as if it had been routed then.
func (d *deliverer) sendToLastHost(ctx context.Context, unit *qmgr.Unit, m *message.Message) bool {
	queue := d.target(m).Queue
	host := d.manager.clusters.LastHost(queue, m.PutTime)
	return host != "" && unit.Forward(ctx, route.Request{Address: route.Address{Queue: queue, QMgr: host}}, m) == nil
}

// gracePeriods remembers when the grace period of each address began, so that a run of messages shares one.
type gracePeriods map[route.Address]time.Time

const maxGracePeriods = 1024

// allow starts the address's grace period if it has none, and reports whether that is still running.
func (g *gracePeriods) allow(to route.Address, period time.Duration) bool {
	began, known := (*g)[to]
	if !known {
		if *g == nil || len(*g) >= maxGracePeriods {
			*g = make(gracePeriods)
		}
		began = time.Now()
		(*g)[to] = began
	}
	return time.Since(began) < period
}

func (g *gracePeriods) has(to route.Address) bool {
	_, begun := (*g)[to]
	return begun
}

func (g *gracePeriods) restart(to route.Address) {
	if g.has(to) {
		(*g)[to] = time.Now()
	}
}

func (g *gracePeriods) forget(to route.Address) { delete(*g, to) }
