package auth

import (
	"cmp"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// clusterXmitQ is the profile by which IBM MQ's scripts allow puts to any other member.
const clusterXmitQ = "SYSTEM.CLUSTER.TRANSMIT.QUEUE"

// CheckAddress refuses unless it may put there. As in IBM MQ, it is the name that is opened that counts, and not
// what that leads to; but an alias of a topic needs the right to publish too.
func (p *Principal) CheckAddress(to route.Address) error { return p.checkAddress(Put, to) }

func (p *Principal) checkAddress(wanted Rights, to route.Address) error {
	if p.IsAdmin() {
		return nil
	} else if p == nil {
		return errNobody
	}
	qm := p.authority.qm
	switch {
	case to.Topic != "" && wanted == Put:
		return p.CheckTopic(Publish, to.Topic)
	case to.Topic != "":
		return p.CheckTopic(wanted, to.Topic)
	case !p.authority.isHere(to.QMgr):
		if p.Has(wanted, Queue, to.QMgr) && p.authority.leadsAway(to.QMgr) || p.Has(wanted, Queue, clusterXmitQ) {
			return nil
		}
		return p.Check(wanted, RemoteQMgr, to.QMgr)
	}
	if err := p.Check(wanted, Queue, to.Queue); err != nil {
		return err
	}
	if def, _ := qm.Definition(object.Queues, to.Queue); object.TargetType.Of(def) == string(object.Topic) && wanted == Put {
		if text, found := p.authority.topics.TopicString(object.Target.Of(def)); found {
			return p.CheckTopic(Publish, text)
		}
	}
	return nil
}

// isHere sees through aliases of the queue manager, which would otherwise open every local queue.
func (a *Authority) isHere(qmgr string) bool {
	const maxAliases = 16
	for range maxAliases {
		if qmgr == "" || qmgr == a.qm.Name() {
			return true
		}
		def, _ := a.qm.Definition(object.Queues, qmgr)
		if def.Type() != object.QRemote || object.RemoteName.Of(def) != "" || object.RemoteQMgr.Of(def) == qmgr {
			break
		}
		qmgr = object.RemoteQMgr.Of(def)
	}
	return false
}

func (a *Authority) leadsAway(name string) bool {
	def, _ := a.qm.Definition(object.Queues, name)
	return def.Type() == object.QRemote || object.Usage.Of(def) == object.UsageXmitQ
}

// Stamp checks what an application's message asks for besides its put, and gives it its user.
func (p *Principal) Stamp(to route.Address, m *message.Message) error {
	switch p {
	case nil:
		return errNobody
	case System:
		return nil
	}
	if m.UserID == p.User() {
		m.UserID = ""
	}
	m.UserID = cmp.Or(m.UserID, p.Name)
	if m.UserID != p.Name {
		if err := p.checkAddress(vouching, to); err != nil {
			return err
		}
	}
	return p.checkReports(m)
}

// checkReports keeps a report from carrying a user's data where the user cannot put.
func (p *Principal) checkReports(m *message.Message) error {
	if m.Report&message.ReportsWanted == 0 || m.ReplyToQueue == "" {
		return nil
	}
	return p.CheckAddress(route.Address{Queue: m.ReplyToQueue, QMgr: m.ReplyToQMgr})
}

// CheckArrival checks a message that a channel is to put as this user. If a report of it would go to a queue here
// that the user cannot put to, it is refused, and no longer asks for any.
func (p *Principal) CheckArrival(to route.Address, m *message.Message) error {
	if p.IsAdmin() {
		return nil
	} else if p == nil {
		return errNobody
	}
	if p.authority.isHere(m.ReplyToQMgr) {
		if err := p.checkReports(m); err != nil {
			m.Report &^= message.ReportsWanted
			return err
		}
	}
	return p.CheckAddress(to)
}

// CheckDynamic refuses unless it may make a queue from a model. A name of its own choosing could hide another queue.
func (p *Principal) CheckDynamic(model, pattern string) error {
	if err := p.Check(Get|Put, Queue, model); err != nil || pattern == "" || strings.HasSuffix(pattern, "*") {
		return err
	}
	return p.Check(Create|Get, Queue, pattern)
}

// CheckTemporary refuses unless it may make a temporary queue, as anybody may who can hold the right to get.
func (p *Principal) CheckTemporary() error {
	if role, exists := p.Role(); exists && role.ceiling()&Get != 0 {
		return nil
	}
	return p.CheckRole(Application, "make a temporary queue")
}

// Owner is the name to keep with what it makes.
func (p *Principal) Owner() string {
	if p == nil {
		return ""
	}
	return p.Name
}
