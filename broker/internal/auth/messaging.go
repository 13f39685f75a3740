package auth

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// clusterXmitQ is the profile by which IBM MQ's scripts allow puts to any other member.
const clusterXmitQ = "SYSTEM.CLUSTER.TRANSMIT.QUEUE"

// CheckAddress refuses unless p may put to an address. As in IBM MQ, the right is to the name that is opened, and not
// to what that name resolves to. An alias of a topic also needs the right to publish.
func (p *Principal) CheckAddress(to route.Address) error { return p.checkAddress(Put, to) }

func (p *Principal) checkAddress(wanted Rights, to route.Address) error {
	if p == nil {
		return ErrNobody
	} else if p.IsAdmin() {
		return nil
	}
	switch {
	case to.Topic != "" && wanted == Put:
		return p.CheckTopic(Publish, to.Topic)
	case to.Topic != "":
		return p.CheckTopic(wanted, to.Topic)
	case !p.authority.isLocal(to.QMgr):
		if p.Has(wanted, Queue, to.QMgr) && p.authority.isRemoteRoute(to.QMgr) || p.Has(wanted, Queue, clusterXmitQ) {
			return nil
		}
		return p.Check(wanted, RemoteQMgr, to.QMgr)
	}
	if err := p.Check(wanted, Queue, to.Queue); err != nil {
		return err
	}
	if def, _ := p.authority.qm.Catalog.Definition(object.Queues, to.Queue); object.TargetType.Of(def) == string(object.Topic) && wanted == Put {
		if text, found := p.authority.topics.TopicString(object.Target.Of(def)); found {
			return p.CheckTopic(Publish, text)
		}
	}
	return nil
}

// isLocal reports whether a name means this queue manager. It follows queue manager aliases, since the right to put to
// such an alias would otherwise give access to every local queue.
func (a *Authority) isLocal(qmgr string) bool {
	const maxAliases = 16
	for range maxAliases {
		if qmgr == "" || qmgr == a.qm.Name() {
			return true
		}
		def, _ := a.qm.Catalog.Definition(object.Queues, qmgr)
		if def.Type() != object.QRemote || object.RemoteName.Of(def) != "" || object.RemoteQMgr.Of(def) == qmgr {
			break
		}
		qmgr = object.RemoteQMgr.Of(def)
	}
	return false
}

// isRemoteRoute reports whether a name is a remote queue definition or a transmission queue.
func (a *Authority) isRemoteRoute(name string) bool {
	def, _ := a.qm.Catalog.Definition(object.Queues, name)
	return def.Type() == object.QRemote || object.Usage.Of(def) == object.UsageXmitQ
}

// Stamp sets the user of an application's message. It also checks the rights that the message needs besides PUT: to
// claim another user's identity, and to have reports sent to its reply queue.
func (p *Principal) Stamp(to route.Address, m *message.Message) error {
	switch p {
	case nil:
		return ErrNobody
	case System:
		return nil
	}
	if m.UserID == "" || p.isOwnName(m.UserID) {
		m.UserID = p.Name
	}
	if m.UserID != p.Name {
		if err := p.checkAddress(contextRights, to); err != nil {
			return err
		}
	} else if err := p.checkSenderProperties(to, m); err != nil {
		return err
	}
	return cmp.Or(p.checkReports(m), p.checkOwnReports(to, m))
}

// checkSenderProperties treats a property that names another sender as Stamp treats another's user id.
func (p *Principal) checkSenderProperties(to route.Address, m *message.Message) error {
	for _, claim := range m.Content.SenderProperties() {
		if name := claim.Value.String(); name != p.Name && !p.isOwnName(name) {
			if err := p.checkAddress(contextRights, to); err != nil {
				return fmt.Errorf("the property %s names another user, %s, so leave it out: %w", object.Quote(claim.Name), object.Quote(name), err)
			}
		}
	}
	return nil
}

// checkOwnReports refuses reports from one of p's temporary or managed queues to another, unless p has been granted PUT on one of
// them or on the dead-letter queue. They would otherwise need no grant, and those that did not fit would be dead letters.
func (p *Principal) checkOwnReports(to route.Address, m *message.Message) error {
	if m.Report&message.ReportsWanted == 0 || m.ReplyToQueue == "" || to.Topic != "" {
		return nil
	}
	ungranted := func(to route.Address) bool {
		def, _ := p.authority.qm.Catalog.Definition(object.Queues, to.Queue)
		deleted := def.Type() == "" // Since its owner's right to it was checked.
		return (deleted || qmgr.IsTemporaryOrManaged(def)) && p.authority.isLocal(to.QMgr) && p.rights(Queue, to.Queue)&Put == 0
	}
	if !ungranted(to) || !ungranted(route.Address{Queue: m.ReplyToQueue, QMgr: m.ReplyToQMgr}) {
		return nil
	}
	deadQueue := cmp.Or(object.DeadQ.Of(p.authority.qm.Catalog.QMgrDefinition()), object.DeadLetterQueue)
	if err := p.Check(Put, Queue, deadQueue); err != nil {
		return fmt.Errorf("a report between the user's own temporary or managed queues could become a dead letter, so ask for none: %w", err)
	}
	return nil
}

// checkReports keeps a report from carrying a user's data where the user cannot put.
func (p *Principal) checkReports(m *message.Message) error {
	if m.Report&message.ReportsWanted == 0 || m.ReplyToQueue == "" {
		return nil
	}
	return p.CheckAddress(route.Address{Queue: m.ReplyToQueue, QMgr: m.ReplyToQMgr})
}

// CheckArrival checks a message that a channel is to put as this user. If a report would go to a local queue that
// the user cannot put to, the message is refused and its requests for reports are cleared.
func (p *Principal) CheckArrival(to route.Address, m *message.Message) error {
	if p == nil {
		return ErrNobody
	} else if p.IsAdmin() {
		return nil
	}
	if p.authority.isLocal(m.ReplyToQMgr) {
		if err := p.checkReports(m); err != nil {
			m.Report &^= message.ReportsWanted
			return err
		}
	}
	return p.CheckAddress(to)
}

// CheckRead is Check for GET or BROWSE. Whatever it has been granted on queues, the owner of a managed queue also needs
// a right to the subscription's topic.
func (p *Principal) CheckRead(wanted Rights, queue string) error {
	if err := p.Check(wanted, Queue, queue); err != nil || p.IsAdmin() {
		return err
	}
	if base := p.authority.qm.BaseName(queue); base != queue && p.authority.isEventQueue(base) {
		return p.Check(wanted, Queue, base)
	}
	if def, _ := p.authority.qm.Catalog.Definition(object.Queues, queue); object.Owner.Of(def) == p.Name {
		if text, managed := p.authority.topics.ManagedQueueTopic(queue); managed {
			return p.CheckTopic(Subscribe|Resume, text)
		}
	}
	return nil
}

// CheckDynamic refuses unless p may create a queue from a model. Choosing the whole name needs a right to that name,
// since the new queue could hide another.
func (p *Principal) CheckDynamic(model, pattern string) error {
	if err := p.Check(Get|Put, Queue, model); err != nil || pattern == "" || strings.HasSuffix(pattern, "*") {
		return err
	}
	return p.Check(Create|Get, Queue, pattern)
}

// CheckTemporary refuses unless p may create a temporary queue. Every role that allows GET may.
func (p *Principal) CheckTemporary() error {
	if role, exists := p.Role(); exists && role.ceiling()&Get != 0 {
		return nil
	}
	return p.CheckRole(Application, "make a temporary queue")
}
