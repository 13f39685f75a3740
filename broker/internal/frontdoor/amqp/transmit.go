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
func (l *consumerLink) sendable() bool {
	if l.detached || len(l.ready) == 0 || l.credit == 0 && l.partial == nil {
		return false
	}
	if l.heldBack() {
		l.holdBack()
		return false
	}
	return true
}

func (l *consumerLink) queueForSending() {
	if !l.queued && l.sendable() {
		l.queued = true
		l.amqpSession.sendQueue = append(l.amqpSession.sendQueue, l)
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
func (l *consumerLink) sendTransfer(now time.Time) {
	parent := l.amqpSession
	transfer := amqpcodec.Transfer{Handle: l.handle, Settled: l.presettled}
	var tag [4]byte
	var unsent outgoing
	if l.partial != nil {
		unsent = *l.partial
	} else {
		unsent.head, unsent.rest = amqpmap.Outbound(parent.scratch[:0], l.ready[0].Message, now)
		parent.scratch = unsent.head
		// A message that was removed already is sent even so. Its content was checked, so only its header is over the limit.
		if err := l.checkSize(len(unsent.head) + len(unsent.rest)); err != nil && (l.holdsUntilSettled() || l.browser != nil) {
			l.fail(toAMQP(err))
			return
		}
		unsent.id = parent.nextDeliveryID
		parent.nextDeliveryID++
		l.deliveryCount++
		l.credit--
		l.lastSent = now
		binary.BigEndian.PutUint32(tag[:], l.deliveryCount)
		transfer.DeliveryTag, transfer.MessageFormat = tag[:], amqpcodec.Some(uint32(0))
	}
	transfer.DeliveryID = amqpcodec.Some(unsent.id)
	parent.appendTransfer(&transfer, &unsent)
	if transfer.More {
		if l.partial == nil {
			parent.scratch = nil
		}
		l.partial = &outgoing{unsent.id, unsent.head, unsent.rest}
		return
	}
	if l.holdsUntilSettled() {
		d := &sentMessage{link: l, hold: l.ready[0].Hold, isUnsettled: true}
		parent.unsettled[unsent.id] = d
		d.count(+1)
		l.addUnsettled(+1)
		l.noteDelivery(l.ready[0].Message)
	}
	l.ready[0] = qmgr.Delivery{}
	l.ready, l.partial = l.ready[1:], nil
}

// appendTransfer takes from unsent what fits in one frame, and sets More if anything remains.
func (s *amqpSession) appendTransfer(transfer *amqpcodec.Transfer, unsent *outgoing) {
	out, frame := amqpcodec.BeginFrame(s.out, amqpcodec.FrameAMQP, s.channel)
	start := len(out)
	out = transfer.Append(out)
	room := int(s.peerFrameSize) - frame.Len(out)
	if len(unsent.head)+len(unsent.rest) > room {
		transfer.More = true
		out = transfer.Append(out[:start])
	}
	for _, piece := range [...]*[]byte{&unsent.head, &unsent.rest} {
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
