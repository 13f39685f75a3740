package amqp

import (
	"encoding/binary"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// All of this file runs under the connection's lock.

// outgoing is what is left to send of one message: head, and then rest.
type outgoing struct {
	id         uint32
	head, rest []byte
}

// sendable also starts the wait of a message that is held back.
func (s *sending) sendable() bool {
	if s.detached || len(s.ready) == 0 || s.credit == 0 && s.partial == nil {
		return false
	}
	if s.heldBack() {
		s.holdBack()
		return false
	}
	return true
}

func (s *sending) claimTurn() {
	if !s.hasTurn && s.sendable() {
		s.hasTurn = true
		s.session.turns = append(s.session.turns, s)
	}
}

// maxTurns is how many links of a session may have messages ready before the others stop taking more.
const maxTurns = 8

func (s *session) keepingUp() bool { return s.peerWindow > 0 && len(s.turns) < maxTurns }

// admits reports whether a link may take messages. If not, it is woken when it may.
func (s *session) admits(l *sending) bool {
	if !s.keepingUp() && !l.idle {
		l.idle, s.idlers = true, append(s.idlers, l)
	}
	return s.keepingUp()
}

func (s *session) wakeIdlers() {
	if s.keepingUp() {
		for _, l := range s.idlers {
			l.idle = false
			l.wake()
		}
		s.idlers = nil
	}
}

// transmit queues transfers for as long as the peer's window and the writer keep up.
func (s *session) transmit() {
	defer s.wakeIdlers()
	var now time.Time
	for len(s.turns) > 0 {
		l := s.turns[0]
		switch {
		case !l.sendable():
			l.hasTurn = false
			s.turns = append(s.turns[:0], s.turns[1:]...)
			l.wake()
		case s.peerWindow == 0:
			return
		case len(s.out) >= transferBacklog:
			if !s.isStalled {
				s.isStalled, s.stalled = true, append(s.stalled, s)
			}
			return
		default:
			if now.IsZero() {
				now = time.Now()
			}
			l.sendTransfer(now)
		}
	}
}

// resumeTransfers lets the sessions that waited for the writer go on, in the order in which they stalled.
func (c *connection) resumeTransfers() {
	for len(c.stalled) > 0 && len(c.out) < transferBacklog {
		s := c.stalled[0]
		c.stalled, s.isStalled = c.stalled[1:], false
		s.transmit()
	}
}

// sendTransfer queues one frame of the first ready message.
func (s *sending) sendTransfer(now time.Time) {
	session := s.session
	transfer := amqpcodec.Transfer{Handle: s.handle, Settled: s.presettled}
	var tag [4]byte
	var left outgoing
	if s.partial != nil {
		left = *s.partial
	} else {
		left.head, left.rest = amqpmap.Outbound(session.scratch[:0], s.ready[0].Message, now)
		session.scratch = left.head
		// A message that was removed already is sent even so: only its header can be what is over.
		if err := s.checkSize(len(left.head) + len(left.rest)); err != nil && (s.holds() || s.browser != nil) {
			s.fail(toAMQP(err))
			return
		}
		left.id = session.nextDeliveryID
		session.nextDeliveryID++
		s.deliveryCount++
		s.credit--
		s.lastSent = now
		binary.BigEndian.PutUint32(tag[:], s.deliveryCount)
		transfer.DeliveryTag, transfer.MessageFormat = tag[:], amqpcodec.Some(uint32(0))
	}
	transfer.DeliveryID = amqpcodec.Some(left.id)
	session.appendTransfer(&transfer, &left)
	if transfer.More {
		if s.partial == nil {
			session.scratch = nil
		}
		s.partial = &outgoing{left.id, left.head, left.rest}
		return
	}
	if s.holds() {
		d := &sent{link: s, hold: s.ready[0].Hold, listed: true}
		session.unsettled[left.id] = d
		d.count(+1)
		s.unsettled++
	}
	s.ready[0] = qmgr.Delivery{}
	s.ready, s.partial = s.ready[1:], nil
}

// appendTransfer takes from left what fits in one frame, and sets More if anything remains.
func (s *session) appendTransfer(transfer *amqpcodec.Transfer, left *outgoing) {
	out, frame := amqpcodec.BeginFrame(s.out, amqpcodec.FrameAMQP, s.channel)
	start := len(out)
	out = transfer.Append(out)
	room := int(s.peerFrameSize) - frame.Len(out)
	if len(left.head)+len(left.rest) > room {
		transfer.More = true
		out = transfer.Append(out[:start])
	}
	for _, piece := range [...]*[]byte{&left.head, &left.rest} {
		n := min(room, len(*piece))
		out, *piece, room = append(out, (*piece)[:n]...), (*piece)[n:], room-n
	}
	s.out = frame.End(out)
	s.nextOutgoingID++
	s.peerWindow--
	s.wakeWriter()
}
