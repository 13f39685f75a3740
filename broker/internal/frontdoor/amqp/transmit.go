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

// sendable reports whether the link can send a frame now. It also starts the delay of a message that is held back.
func (s *consumerLink) sendable() bool {
	if s.detached || len(s.ready) == 0 || s.credit == 0 && s.partial == nil {
		return false
	}
	if s.heldBack() {
		s.holdBack()
		return false
	}
	return true
}

func (s *consumerLink) queueForSending() {
	if !s.queued && s.sendable() {
		s.queued = true
		s.amqpSession.sendQueue = append(s.amqpSession.sendQueue, s)
	}
}

// maxSendQueue is how many links of a session may have messages ready before the others stop taking more.
const maxSendQueue = 8

func (s *amqpSession) keepingUp() bool { return s.peerWindow > 0 && len(s.sendQueue) < maxSendQueue }

// mayTake reports whether a link may take messages. If not, it is woken when it may.
func (s *amqpSession) mayTake(l *consumerLink) bool {
	if !s.keepingUp() && !l.isPaused {
		l.isPaused = true
		s.paused = append(s.paused, l)
	}
	return s.keepingUp()
}

func (s *amqpSession) wakePaused() {
	if s.keepingUp() {
		for _, l := range s.paused {
			l.isPaused = false
			l.wake()
		}
		s.paused = nil
	}
}

// transmit queues transfers for as long as the peer's window and the writer keep up.
func (s *amqpSession) transmit() {
	defer s.wakePaused()
	var now time.Time
	for len(s.sendQueue) > 0 {
		l := s.sendQueue[0]
		switch {
		case !l.sendable():
			l.queued = false
			s.sendQueue = append(s.sendQueue[:0], s.sendQueue[1:]...)
			l.wake()
		case s.peerWindow == 0:
			return
		case len(s.out) >= transferBacklog:
			if !s.isStalled {
				s.isStalled = true
				s.stalled = append(s.stalled, s)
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
		c.stalled = c.stalled[1:]
		s.isStalled = false
		s.transmit()
	}
}

// sendTransfer queues one frame of the first ready message.
func (s *consumerLink) sendTransfer(now time.Time) {
	parent := s.amqpSession
	transfer := amqpcodec.Transfer{Handle: s.handle, Settled: s.presettled}
	var tag [4]byte
	var left outgoing
	if s.partial != nil {
		left = *s.partial
	} else {
		left.head, left.rest = amqpmap.Outbound(parent.scratch[:0], s.ready[0].Message, now)
		parent.scratch = left.head
		// A message that was removed already is sent even so. Its content was checked, so only its header is over the limit.
		if err := s.checkSize(len(left.head) + len(left.rest)); err != nil && (s.holds() || s.browser != nil) {
			s.fail(toAMQP(err))
			return
		}
		left.id = parent.nextDeliveryID
		parent.nextDeliveryID++
		s.deliveryCount++
		s.credit--
		s.lastSent = now
		binary.BigEndian.PutUint32(tag[:], s.deliveryCount)
		transfer.DeliveryTag, transfer.MessageFormat = tag[:], amqpcodec.Some(uint32(0))
	}
	transfer.DeliveryID = amqpcodec.Some(left.id)
	parent.appendTransfer(&transfer, &left)
	if transfer.More {
		if s.partial == nil {
			parent.scratch = nil
		}
		s.partial = &outgoing{left.id, left.head, left.rest}
		return
	}
	if s.holds() {
		d := &sentMessage{link: s, hold: s.ready[0].Hold, isUnsettled: true}
		parent.unsettled[left.id] = d
		d.count(+1)
		s.unsettled++
	}
	s.ready[0] = qmgr.Delivery{}
	s.ready, s.partial = s.ready[1:], nil
}

// appendTransfer takes from left what fits in one frame, and sets More if anything remains.
func (s *amqpSession) appendTransfer(transfer *amqpcodec.Transfer, left *outgoing) {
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
		out = append(out, (*piece)[:n]...)
		*piece = (*piece)[n:]
		room -= n
	}
	s.out = frame.End(out)
	s.nextOutgoingID++
	s.peerWindow--
	s.wakeWriter()
}
