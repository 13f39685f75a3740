package amqp

import (
	"errors"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// departure is how links end. It decides what the messages that were left without an outcome are suspected of.
type departure uint8

const (
	endedByFerry     departure = iota
	linkClosed                 // By the peer and in good order, alone or with its session.
	connectionClosed           // Likewise.
	peerLost                   // It has vanished, or closed with an error.
)

// closing is the departure of a peer that detaches, or ends a session.
func closing(fault *amqpcodec.Error) departure {
	if fault != nil {
		return peerLost
	}
	return linkClosed
}

// departureFor reads the cause of a connection's end.
func (c *connection) departureFor(cause error) departure {
	own, byFerry := errors.AsType[*amqpcodec.Error](cause)
	switch {
	case c.server.ctx.Err() != nil:
		return endedByFerry
	case errors.Is(cause, errPeerClosed):
		return connectionClosed
	case byFerry && own != errSilent && own != errDeaf:
		return endedByFerry
	}
	return peerLost
}

// abandoned returns the hold to release for a message whose link or transaction has ended. The caller holds the lock.
func (d abandonment) abandoned(how departure) queue.Hold {
	s := d.link
	neverFails := !s.defaultOutcome.DeliveryFailed
	switch {
	case d.inPart && (how != peerLost || neverFails):
		return d.hold.Unseen()
	case how == endedByFerry:
		return d.hold
	case how == peerLost && s.holding == 1 && !d.inTransaction && s.session.lastHeard.Missed(s.lastSent):
		return d.hold // The consumer was gone before the message was sent.
	case how == peerLost && (d.inTransaction || !neverFails):
		return d.hold.Lost(d.heldAlone())
	case how == peerLost:
		return d.hold
	case d.inTransaction:
		return d.hold.Failed()
	case neverFails || how == linkClosed && s.session.settlesWhatItSaw():
		return d.hold.Unseen()
	case s.session.settlesWhatItSaw() || s.hasSettled:
		return d.hold
	}
	// A program that fails on its first message closes in good order too, on its way out.
	return d.hold.Lost(d.heldAlone())
}

// abandonment is a message that was left without an outcome, or with one in a transaction that was never discharged.
type abandonment struct {
	*sent
	inTransaction bool
	inPart        bool // Only its first frames were sent. Its size alone may end a consumer.
}

// returnAbandoned appends the holds to release. All are judged before any is taken off the counts.
// The caller holds the lock.
func returnAbandoned(returned []queue.Hold, left []abandonment, how departure) []queue.Hold {
	for _, a := range left {
		returned = append(returned, a.abandoned(how))
	}
	for _, a := range left {
		a.decided()
	}
	return returned
}
