package amqp

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// maxUses bounds the queues and topics that are remembered of one connection. One that has used more does not move.
const maxUses = 256

// usage is what a connection has open, and has used. The connection's lock guards it.
type usage struct {
	openLinks map[*link]struct{}
	made      map[string]bool // The dynamic queues of those links, which tie it only for as long as the links last.
	// uses has one address for all the queues of a named queue manager, since replies go to many.
	uses                 map[balance.Use]balance.Use
	subscribed, consumed bool
}

// send is what a move needs to know of a producer's message.
type send struct {
	use                    balance.Use
	replyQueue             string // Set if replies will be addressed to this member.
	transacted, presettled bool
}

func (u *usage) addLink(l *link) {
	if u.openLinks == nil {
		u.openLinks, u.made, u.uses = make(map[*link]struct{}), make(map[string]bool), make(map[balance.Use]balance.Use)
	}
	u.openLinks[l] = struct{}{}
	u.consumed = u.consumed || l.consumer != nil && l.consumer.input != nil
	switch {
	case l.dynamic.Name != "":
		u.made[l.dynamic.Name] = true
	case l.producer != nil && l.producer.coordinator:
		l.amqpSession.isTransacted = l.conn.origin.JMS
	case l.producer != nil && l.producer.output != nil:
		u.add(balance.Use{Address: l.producer.output.To})
	case l.consumer == nil:
	case l.consumer.subscription != nil:
		u.subscribed = true
	case l.consumer.input != nil:
		u.add(balance.Use{Address: route.Address{Queue: l.consumer.input.Queue}, Input: true})
	}
}

func (u *usage) removeLink(l *link) {
	if _, open := u.openLinks[l]; open {
		delete(u.openLinks, l)
		delete(u.made, l.dynamic.Name)
	}
}

func (u *usage) add(use balance.Use) {
	key := use
	if use.QMgr != "" {
		key.Queue = ""
	}
	if len(u.uses) <= maxUses && !u.made[use.Queue] {
		u.uses[key] = use
	}
}

// noteSend takes the lock only if the message differs from the link's last.
func (r *producerLink) noteSend(s send) {
	if s != r.lastSend {
		r.conn.mu.Lock()
		defer r.conn.mu.Unlock()
		r.lastSend = s
		r.conn.add(s.use)
		if s.replyQueue != "" {
			r.conn.add(balance.Use{Address: route.Address{Queue: s.replyQueue}, ReplyTo: true})
		}
	}
}

// noteDelivery records the first message that was addressed to a named queue manager. The caller holds the lock.
func (l *consumerLink) noteDelivery(m *message.Message) {
	if !l.gotAddressed && l.subscription == nil && m.Addressed() {
		l.gotAddressed = true
		l.conn.add(balance.Use{Address: route.Address{Queue: l.input.Queue}, Input: true, Addressed: true})
	}
}

func (c *connection) State() (s balance.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.Consumes, s.Uses = c.consumed, slices.Collect(maps.Values(c.uses))
	if c.subscribed {
		s.Obstacle = balance.Obstaclef(balance.UsesLocal, "it has subscribed to a topic")
	} else if len(c.uses) > maxUses {
		s.Obstacle = balance.Obstaclef(balance.UsesLocal, "it has used more than %d queues and topics", maxUses)
	}
	for l := range c.openLinks {
		if o := l.obstacle(); o != nil && (s.Obstacle == nil || o.Text < s.Obstacle.Text) { // The same one each time.
			s.Obstacle = o
		}
		if r := l.producer; r != nil && r.output != nil && r.lastSend != (send{}) {
			s.Handles = append(s.Handles, r.output.To)
		}
	}
	return s
}

func (l *link) obstacle() *balance.Obstacle {
	switch consumer := l.consumer; {
	case l.dynamic.Name != "":
		return balance.Obstaclef(balance.AwaitsReply, "it has made the queue %s", l.dynamic.Name)
	case consumer == nil || consumer.subscription != nil:
	case consumer.input == nil:
		return balance.Obstaclef(balance.UsesLocal, "it has a browser, which would start again")
	case l.exclusive:
		return balance.Obstaclef(balance.UsesLocal, "it has %s open for exclusive input", consumer.input.Queue)
	case consumer.presettled:
		return balance.Obstaclef(balance.UsesLocal, "it takes messages from %s settled, and would lose those that it has prefetched", consumer.input.Queue)
	}
	return nil
}
