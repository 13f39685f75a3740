package channel

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// plan is a snapshot of what the definitions and the clusters tell a sender to do. Each attempt makes a new one.
type plan struct {
	def   object.Definition // Zero if the channel is gone.
	xmitq string
	// eager is set for a channel that somebody defined: it connects without waiting for a message.
	eager bool

	partner Partner
	// unknown says why a cluster sender has no partner. It then sends nothing, but may settle batches in doubt with its last one.
	unknown error
}

func (p *plan) clustered() bool { return object.ChannelType.Of(p.def) == object.ClusterSender }

// canCall is false for a server that can only wait for a requester.
func (p *plan) canCall() bool { return p.clustered() || object.ConnName.Of(p.def) != "" }

// calls reports whether the channel makes its own connections, as long as it is not stopped.
func (p *plan) calls(control controlState) bool {
	return p.clustered() || control.Started && p.canCall()
}

func (m *Manager) plan(name string) plan {
	def, _ := m.qm.Catalog.Definition(object.Channels, name)
	defined := sends(def)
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
	if last, found := m.LastPartner(name); found && m.sequences.inDoubt(name) > 0 {
		p.partner, p.def = last, last.Sender
	} else if !defined {
		p.def = object.NewChannel(object.ClusterSender, name)
	}
	return p
}

// LastPartner returns the member that a cluster sender last sent to.
func (m *Manager) LastPartner(name string) (Partner, bool) {
	last, found, _ := m.partners.Get(name)
	return last, found
}

// rememberPartner must be called before a batch is sent to the partner.
func (m *Manager) rememberPartner(name string, partner Partner) error {
	partner.Suspended, partner.Down = false, false
	if last, _ := m.LastPartner(name); last.equal(partner) {
		return nil
	}
	return m.partners.Save(name, partner)
}

// runsAs reports whether a definition is a channel of one of those kinds, and not a template.
func runsAs(def object.Definition, kinds ...object.ChannelKind) bool {
	return slices.Contains(kinds, object.ChannelType.Of(def)) && !def.IsTemplate()
}

func isRequester(def object.Definition) bool { return runsAs(def, object.Requester) }

func receives(def object.Definition) bool {
	return runsAs(def, object.Receiver, object.Requester, object.ClusterReceiver)
}

func ownsXmitQ(def object.Definition) bool { return runsAs(def, object.Sender, object.Server) }

// sends is false for a cluster sender that is named with +QMNAME+, which is only a seed.
func sends(def object.Definition) bool {
	return ownsXmitQ(def) || runsAs(def, object.ClusterSender) && !object.HasPartnerInsert(def.Name())
}

func (m *Manager) hasBacklog(channel string) bool {
	def, found := m.qm.Catalog.Definition(object.Queues, route.BacklogName(channel))
	_, isBacklog := route.BacklogChannel(def)
	return found && isBacklog
}
