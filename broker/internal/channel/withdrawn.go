package channel

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// mayBecomeKnown reports an unknown name that a cluster might be about to learn.
func (p *putter) mayBecomeKnown(m *message.Message, cause error) bool {
	if !route.IsUnknownName(cause) || m.Transmission.Hops > maxHops {
		return false
	}
	to, clusters := p.onward(m), p.manager.clusters
	return to.QMgr != p.manager.qm.Name() && (!clusters.HasLeft("") || clusters.HostWithdrew(to))
}

// onward returns a message's address, or the one that a local alias or remote queue of that name stands for.
func (p *putter) onward(m *message.Message) route.Address {
	to := addressOf(m)
	if _, isAlias := p.manager.qm.Definition(object.Queues, to.QMgr); !isAlias && to.QMgr != "" && to.QMgr != p.manager.qm.Name() {
		return to
	}
	switch def, _ := p.manager.qm.Definition(object.Queues, to.Queue); def.Type() {
	case object.QAlias:
		return route.Address{Queue: object.Target.Of(def)}
	case object.QRemote:
		return route.Address{Queue: object.RemoteName.Of(def), QMgr: object.RemoteQMgr.Of(def)}
	}
	return to
}

// awaitsName reports whether a message is to go on waiting for its unknown address. A wait for a withdrawn member
// outlasts its return, since its queues may follow later. The usual grace begins only when that wait ends.
func (p *putter) awaitsName(m *message.Message) bool {
	to := addressOf(m)
	if (p.withdrawals.has(to) || p.manager.clusters.HostWithdrew(p.onward(m))) && p.withdrawals.allow(to, waiting.WithdrawnGrace) {
		p.graces.forget(to)
		return true
	}
	return p.graces.allow(to, p.manager.grace)
}

// explainWait replaces the advice to define an unknown name here, while its host may be about to return.
func (p *putter) explainWait(m *message.Message, cause error) error {
	if !p.withdrawals.has(addressOf(m)) || !route.IsUnknownName(cause) {
		return cause
	}
	return reason.Errorf(reason.Of(cause), "the name is unknown, and a member has withdrawn from the cluster: define its CLUSRCVR again, and any queue that it took out, within %.0f minutes, or these become dead letters",
		waiting.WithdrawnGrace.Minutes())
}

// sendToLastHost delivers a message that was put before its queue left the cluster, as if it had been routed then.
func (p *putter) sendToLastHost(ctx context.Context, unit *qmgr.Unit, m *message.Message) bool {
	queue := p.onward(m).Queue
	host := p.manager.clusters.LastHost(queue, m.PutTime)
	return host != "" && unit.Forward(ctx, route.Request{Address: route.Address{Queue: queue, QMgr: host}}, m) == nil
}
