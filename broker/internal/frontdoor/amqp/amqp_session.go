package amqp

import (
	"math"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// sessionWindow never limits a peer: link credit does that.
const sessionWindow = math.MaxInt32

// amqpSession is a session in AMQP's sense: one channel of a connection, which numbers the transfers and deliveries of
// its links. It has no authority or state of its own in the queue manager.
type amqpSession struct {
	*connection
	channel uint16

	// Only the reader uses these.
	handleMax uint32
	handles   map[uint32]*link
	ended     bool

	// The connection's lock guards these.
	nextIncomingID uint32
	announcedAt    uint32 // The nextIncomingID at which the window was last sent to the peer.
	nextOutgoingID uint32
	peerWindow     uint32
	nextDeliveryID uint32
	sendQueue      []*consumerLink // Links with messages ready, in the order in which they will send.
	paused         []*consumerLink // Links that take nothing until the session catches up.
	unsettled      map[uint32]*sentMessage
	returnedUpTo   amqpcodec.Optional[uint32] // The latest delivery that went back to its queue because its link ended.
	isStalled      bool
	isTransacted   bool // It is a transacted JMS session, so every send on it is in a transaction.
	scratch        []byte
}

// begin answers on the channel that the peer chose.
func (c *connection) begin(channel uint16, value amqpcodec.Value) error {
	var begin amqpcodec.Begin
	switch err := begin.Decode(value); {
	case err != nil:
		return err
	case channel > min(maxChannel, c.peerChannelMax):
		return amqpcodec.CondFramingError.Errorf("channel %d is over channel-max, %d", channel, min(maxChannel, c.peerChannelMax))
	case c.amqpSessions[channel] != nil:
		return amqpcodec.CondIllegalState.Errorf("channel %d has a session already", channel)
	case begin.RemoteChannel.Set:
		return amqpcodec.CondIllegalState.Errorf("this begin answers one that was never sent")
	}
	c.amqpSessions[channel] = &amqpSession{
		connection: c, channel: channel,
		handleMax: min(begin.HandleMax, maxLinks), handles: make(map[uint32]*link),
		nextIncomingID: begin.NextOutgoingID, announcedAt: begin.NextOutgoingID, peerWindow: begin.IncomingWindow,
		unsettled: make(map[uint32]*sentMessage),
	}
	c.lockAndSend(channel, &amqpcodec.Begin{
		RemoteChannel: amqpcodec.Some(channel), IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow, HandleMax: maxLinks,
	})
	return nil
}

func (s *amqpSession) sendFrame(body performative) { s.send(s.channel, body) }

func (s *amqpSession) handle(kind amqpcodec.Descriptor, value amqpcodec.Value, payload []byte) error {
	switch kind {
	case amqpcodec.DescTransfer:
		var transfer amqpcodec.Transfer
		if err := transfer.Decode(value); err != nil {
			return err
		}
		return s.transfer(&transfer, payload)
	case amqpcodec.DescDisposition:
		var disposition amqpcodec.Disposition
		if err := disposition.Decode(value); err != nil {
			return err
		}
		return s.disposition(&disposition)
	case amqpcodec.DescFlow:
		var flow amqpcodec.Flow
		if err := flow.Decode(value); err != nil {
			return err
		}
		return s.flow(&flow)
	case amqpcodec.DescAttach:
		var attach amqpcodec.Attach
		if err := attach.Decode(value); err != nil {
			return err
		}
		return s.attach(&attach)
	case amqpcodec.DescDetach:
		var detach amqpcodec.Detach
		if err := detach.Decode(value); err != nil {
			return err
		}
		return s.detach(&detach)
	}
	return amqpcodec.CondIllegalState.Errorf("%s does not belong on a session", kind)
}

// failTransactionOf handles a frame that was on its way when Ferry ended the AMQP session. The frame is ignored, so
// a transaction that it belongs to must not commit.
func (s *amqpSession) failTransactionOf(kind amqpcodec.Descriptor, value amqpcodec.Value) {
	var transfer amqpcodec.Transfer
	var disposition amqpcodec.Disposition
	var id []byte
	if kind == amqpcodec.DescTransfer && transfer.Decode(value) == nil {
		id = transfer.State.TxnID
	} else if kind == amqpcodec.DescDisposition && disposition.Decode(value) == nil {
		id = disposition.State.TxnID
	}
	if txn := s.transactions.find(id); txn != nil {
		txn.markRollbackOnly(amqpcodec.CondIllegalState.Errorf("some of its work came on a session that had ended"))
	}
}

func (s *amqpSession) link(handle uint32) (*link, error) {
	if l := s.handles[handle]; l != nil {
		return l, nil
	}
	return nil, amqpSessionError{amqpcodec.CondUnattachedHandle.Errorf("handle %d is not attached", handle)}
}

func (s *amqpSession) transfer(t *amqpcodec.Transfer, payload []byte) error {
	l, err := s.link(t.Handle)
	if err != nil {
		return err
	}
	if l.name.role != amqpcodec.RoleSender {
		return amqpSessionError{amqpcodec.CondErrantLink.Errorf("a transfer came on handle %d, where the peer is the receiver", t.Handle)}
	}
	s.mu.Lock()
	s.nextIncomingID++
	if s.nextIncomingID-s.announcedAt > sessionWindow/2 {
		s.sendFlow(amqpcodec.Flow{})
	}
	admitted := !l.detached && l.producer.takeCredit()
	s.mu.Unlock()
	if !admitted {
		if txn := s.transactions.find(t.State.TxnID); txn != nil {
			txn.markRollbackOnly(amqpcodec.CondErrantLink.Errorf("one of its messages came on a link that had been detached"))
		}
		return nil
	}
	return l.producer.transfer(t, payload)
}

func (s *amqpSession) flow(f *amqpcodec.Flow) error {
	var l *link
	if f.Handle.Set {
		var err error
		if l, err = s.link(f.Handle.Value); err != nil {
			return err
		}
	}
	// What the peer has just released must be on its queue before new credit takes what is behind it.
	s.pipeline.release()
	s.mu.Lock()
	defer s.mu.Unlock()
	inFlight := s.nextOutgoingID - f.NextIncomingID.Or(0)
	s.peerWindow = f.IncomingWindow - min(inFlight, f.IncomingWindow)
	switch {
	case l == nil && f.Echo:
		s.sendFlow(amqpcodec.Flow{})
	case l == nil || l.detached:
	case l.consumer != nil:
		l.consumer.flow(f)
	default:
		l.producer.flow(f)
	}
	s.transmit()
	return nil
}

// sendFlow adds the session's part to a flow. The caller holds the lock.
func (s *amqpSession) sendFlow(f amqpcodec.Flow) {
	s.announcedAt = s.nextIncomingID
	f.NextIncomingID, f.IncomingWindow = amqpcodec.Some(s.nextIncomingID), sessionWindow
	f.NextOutgoingID, f.OutgoingWindow = s.nextOutgoingID, sessionWindow
	s.sendFrame(&f)
}

func (s *amqpSession) endedByPeer(value amqpcodec.Value) error {
	var end amqpcodec.End
	if err := end.Decode(value); err != nil {
		return err
	}
	s.end(nil, linkEndByPeer(end.Error))
	delete(s.amqpSessions, s.channel)
	return nil
}

// end answers the peer's end frame. With a cause, it ends the AMQP session from this side.
func (s *amqpSession) end(cause *amqpcodec.Error, how linkEnd) {
	if s.ended {
		return
	}
	s.closeLinks(s.stopTraffic(nil), how)
	s.lockAndSend(s.channel, &amqpcodec.End{Error: truncated(cause, s.peerFrameSize)})
}

func (s *amqpSession) stopTraffic(links []*link) []*link {
	s.ended = true
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.handles {
		l.stopTraffic()
		links = append(links, l)
	}
	return links
}
