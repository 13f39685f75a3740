package amqp

import (
	"errors"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// linkEnd is the way in which links end. It decides what is counted against the messages that have no outcome.
type linkEnd uint8

const (
	endedByFerry     linkEnd = iota
	linkClosed               // The peer closed the link, or its AMQP session, in good order.
	connectionClosed         // The peer closed the connection in good order.
	peerLost                 // The peer has vanished, or closed with an error.
)

func linkEndByPeer(peerErr *amqpcodec.Error) linkEnd {
	if peerErr != nil {
		return peerLost
	}
	return linkClosed
}

// linkEndFor classifies the cause of a connection's end. A peer that went idle or stopped reading counts as lost.
func (c *connection) linkEndFor(cause error) linkEnd {
	own, byFerry := errors.AsType[*amqpcodec.Error](cause)
	switch {
	case c.server.running.Context().Err() != nil:
		return endedByFerry
	case errors.Is(cause, errPeerClosed):
		return connectionClosed
	case byFerry && own != errIdle && own != errNotReading:
		return endedByFerry
	}
	return peerLost
}

// holdToRelease marks the hold of a message whose link or transaction has ended: as unseen, as possibly seen (no mark),
// as lost with its consumer, or as failed. The caller holds the lock.
func (d abandonedMessage) holdToRelease(how linkEnd) queue.Hold {
	l := d.link
	neverFails := !l.defaultOutcome.DeliveryFailed // The link's default outcome is released.
	settlesWhatItSaw := l.conn.origin.JMS
	switch {
	case d.inPart && (how != peerLost || neverFails):
		return d.hold.Unseen()
	case how == endedByFerry || l.withdrawn != nil: // The withdrawal is why its transaction did not commit.
		return d.hold
	case how == peerLost && l.holding == 1 && !d.inTransaction && l.conn.lastInput.Missed(l.lastSent):
		return d.hold // The consumer was gone before the message was sent.
	case how == peerLost && (d.inTransaction || !neverFails):
		return d.hold.Lost(d.heldAlone())
	case how == peerLost:
		return d.hold
	case d.inTransaction:
		return d.hold.Failed()
	case neverFails || how == linkClosed && settlesWhatItSaw:
		return d.hold.Unseen()
	case settlesWhatItSaw || l.hasSettled:
		return d.hold
	}
	// A program that fails on its first message closes in good order too, on its way out.
	return d.hold.Lost(d.heldAlone())
}

// abandonedMessage is a message that was left without an outcome, or with one in a transaction that was never discharged.
type abandonedMessage struct {
	*sentMessage
	inTransaction bool
	inPart        bool // Only its first frames were sent. Its size alone may crash a consumer.
}

// appendAbandoned appends the holds to release. It marks them all before it takes any off the counts, which
// the marks depend on. The caller holds the lock.
func appendAbandoned(toRelease []queue.Hold, abandoned []abandonedMessage, how linkEnd) []queue.Hold {
	for _, a := range abandoned {
		toRelease = append(toRelease, a.holdToRelease(how))
	}
	for _, a := range abandoned {
		a.uncount()
	}
	return toRelease
}
