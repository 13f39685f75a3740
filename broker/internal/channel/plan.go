package channel

import (
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// plan is what the definitions and the clusters say, at one moment, that a sender is to do.
type plan struct {
	def   object.Definition // Zero if the channel is gone.
	xmitq string
	// eager is set for a channel that somebody defined: it connects without waiting for a message.
	eager bool

	partner Partner
	// unknown says why a cluster sender has no partner. It sends nothing then, but may settle with its last one.
	unknown error
}

func (p *plan) clustered() bool { return object.ChannelType.Of(p.def) == object.ClusterSender }

// canCall is false for a server that can only wait for a requester.
func (p *plan) canCall() bool { return p.clustered() || object.ConnName.Of(p.def) != "" }

// calls reports whether the channel makes its own connections, as long as it is not stopped.
func (p *plan) calls(given orders) bool { return p.clustered() || given.Started && p.canCall() }

func (m *Manager) plan(name string) plan {
	def, defined := m.qm.Definition(object.Channels, name)
	defined = defined && sends(def)
	if ownsXmitQ(def) {
		return plan{def: def, xmitq: object.XmitQ.Of(def), eager: true}
	}
	if !defined && !m.hasBacklog(name) {
		return plan{}
	}
	p := plan{def: def, xmitq: route.BacklogName(name), eager: defined}
	p.partner, p.unknown = m.clusters.Partner(name)
	if p.unknown == nil {
		p.def = p.partner.Sender
		return p
	}
	if last, found, _ := m.partners.Get(name); found && m.ledger.inDoubt(name) > 0 {
		p.partner, p.def = last, last.Sender
	} else if !defined {
		p.def = object.NewChannel(object.ClusterSender, name)
	}
	return p
}

// LastPartner returns the member that a cluster sender last led to.
func (m *Manager) LastPartner(name string) (Partner, bool) {
	last, found, _ := m.partners.Get(name)
	return last, found
}

// rememberPartner stores where a cluster sender's batches go, before it sends any.
func (m *Manager) rememberPartner(name string, partner Partner) error {
	partner.Suspended, partner.Down = false, false
	if last, _, _ := m.partners.Get(name); last.equal(partner) {
		return nil
	}
	return m.partners.Save(name, partner)
}
