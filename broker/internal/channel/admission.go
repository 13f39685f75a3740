package channel

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// identify holds what the partner says of itself to its certificate.
func (l *line) identify(name, qmid string) error {
	if !l.conn.IsNamed(name) || !l.conn.Owns(qmid) {
		return l.conn.Impostor(name + ", with QMID " + qmid)
	}
	return nil
}

func (l *line) knock(channel, partner string) auth.Knock {
	return auth.Knock{Channel: channel, QMgr: partner, Address: auth.AddressOf(l.conn.RemoteAddr().String()), Certificate: l.conn.Peer}
}

// authorize comes before any answer that would tell a caller which channels there are.
func (m *Manager) authorize(greeting hello, l *line) (err error) {
	if err := cmp.Or(greeting.checkCaller(), l.identify(greeting.QMgr, greeting.QMID)); err != nil {
		return err
	}
	if err := object.ValidateName(object.Channel, greeting.Channel); err != nil {
		return err
	}
	def, _ := m.qm.Definition(object.Channels, greeting.Channel)
	l.user, err = m.auth.AdmitChannel(def, l.knock(greeting.Channel, greeting.QMgr))
	return err
}

// check refuses a message that is in a loop, or that the channel's user, or with PUTAUT(CTX) its own, may not put.
func (p *putter) check(user *auth.Principal, m *message.Message) error {
	to := addressOf(m)
	if m.Transmission.Hops > maxHops {
		return reason.Errorf(reason.UnknownRemoteQMgr, "the message has crossed %d channels, so the routes to %s form a loop: correct them", maxHops, to)
	}
	if err := user.CheckArrival(to, m); err != nil || object.PutAuthority.Of(p.def) != "CTX" {
		return err
	}
	return p.manager.auth.Acting(cmp.Or(m.UserID, "nobody"), "channel "+p.def.Name()).CheckArrival(to, m)
}
