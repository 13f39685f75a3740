package channel

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// errIdle ends a connection that has had nothing to send for DISCINT.
var errIdle = errors.New("the disconnect interval has passed")

// senderConnection is one connection of a sender, from dialling until its batches in flight are settled.
type senderConnection struct {
	*sender
	plan          *plan
	requesterCall *requesterCall // Nil if the channel dials.
	input         *qmgr.Input
	conn          *frameConn
	params        parameters
	sequenceState *sequenceState
	numbering     numbering
	packer        *packer
	holdback      holdback

	inFlight  chan struct{} // A semaphore, with a token for each batch that is not fully acknowledged.
	tried     bool          // It had something to send.
	confirmed atomic.Bool   // The receiver has acknowledged a whole batch.
	firstAck  chan struct{} // Closed when confirmed is set.
	headers   []byte        // Scratch space.
}

// established reports whether the connection got past its handshake.
func (c *senderConnection) established() bool { return c.inFlight != nil }

// worked reports whether the connection delivered a batch, or had none to deliver. Its failure then restarts the retries.
func (c *senderConnection) worked() bool { return c.established() && (c.confirmed.Load() || !c.tried) }

// run always returns the reason why the connection ended.
func (c *senderConnection) run(a *attempt) error {
	if c.plan.unknown != nil && c.plan.partner.QMID == "" {
		return c.plan.unknown
	}
	if err := c.openXmitQ(); err != nil {
		return err
	}
	defer c.input.Close()
	defer c.status.disconnected()
	defer func() {
		if c.sequenceState != nil {
			c.manager.sequences.release(c.sequenceState)
		}
	}()
	if err := c.handshake(a.sending); err != nil {
		return err
	}
	defer c.conn.socket.Close()
	if c.plan.unknown != nil {
		c.conn.sayGoodbye(goodbye{Cause: "settled"})
		return c.plan.unknown
	}
	defer c.conn.closeWith(a.connected)()
	c.connection.Store(c.conn)
	defer c.connection.Store(nil)
	c.review()                    // A change during the handshake has missed the connection.
	if c.plan.partner.Suspended { // Messages that the handshake has released from doubt may go to other members.
		c.rerouter.pass(a.sending, c.plan)
		c.rerouter.stop()
	}
	return c.transfer(a)
}

func (c *senderConnection) openXmitQ() (err error) {
	qm := c.manager.qm
	if c.plan.clustered() {
		if err := errors.Join(qm.Catalog.EnsureBacklog(c.name), c.manager.rememberPartner(c.name, c.plan.partner)); err != nil {
			return err
		}
	}
	def, found := qm.Catalog.Definition(object.Queues, c.plan.xmitq)
	if !found {
		return reason.Errorf(reason.UnknownXmitQueue, "its transmission queue does not exist: DEFINE QLOCAL('%s') USAGE(XMITQ)", c.plan.xmitq)
	}
	if object.Usage.Of(def) != object.UsageXmitQ || def.Type() != object.QLocal {
		return reason.Errorf(reason.XmitQueueUsageError, "its XMITQ, %s, is not a local queue with USAGE(XMITQ)", def)
	}
	c.input, err = qm.OpenInputFor(c.agent(c.plan), c.plan.xmitq, qmgr.InputOptions{Exclusive: true})
	return err
}

func (c *senderConnection) lastNumber() uint64 {
	return c.numbering.of(c.sequenceState.confirmed.Sequence, c.params.SequenceWrap)
}

// transfer sends batches on this goroutine and reads acks on another, until either ends.
func (c *senderConnection) transfer(a *attempt) error {
	c.inFlight, c.firstAck = make(chan struct{}, window), make(chan struct{})
	sending, stopSending := context.WithCancel(a.sending)
	defer stopSending()
	c.startHoldback()
	defer c.publishDelays(nil)
	readEnded := make(chan error, 1)
	go func() {
		err := c.readAcks()
		if a.sending.Err() == nil && sending.Err() == nil {
			c.setHealth(route.Failing)
		}
		stopSending()
		_ = c.conn.socket.Close()
		readEnded <- err
	}()
	// A write that the partner does not read must not keep the channel from stopping.
	defer context.AfterFunc(sending, func() {
		c.status.update(func(s *Status) {
			if s.State == Running && a.sending.Err() != nil {
				s.State = Stopping
			}
		})
		time.AfterFunc(c.manager.quiesce, func() { _ = c.conn.socket.Close() })
	})()

	cause := c.send(sending)
	ownCause := sending.Err() == nil
	stopSending()
	if errors.Is(cause, errInterrupted) && c.manager.tasks.Context().Err() != nil {
		cause = errClosing
	}
	idle := errors.Is(cause, errIdle) || c.idleRequested() && !c.manager.controls.of(c.name).Stopped
	// The receiver answers a goodbye with its own, after its last ack.
	_ = sendJSON(c.conn, frameGoodbye, goodbye{Cause: cause.Error(), Idle: idle})
	ending := <-readEnded
	if !ownCause || errors.Is(cause, errWrite) {
		cause = ending
	}
	return errors.Join(cause, c.settleAtEnd(ending))
}

func (c *senderConnection) readAcks() error {
	for {
		payload, err := c.conn.read(frameAck, maxControlFrame)
		if err != nil {
			return err
		}
		ack, err := parseAck(payload)
		if err != nil {
			return fmt.Errorf("protocol error: an ack: %w", err)
		}
		complete, err := c.sequenceState.confirm(ack)
		if err != nil {
			return err
		}
		if complete {
			if !c.confirmed.Swap(true) {
				close(c.firstAck)
			}
			c.status.countBatch(ack.count, c.lastNumber())
			c.status.doing.batches.Add(-1)
			<-c.inFlight
		}
	}
}

// settleAtEnd settles the batches in flight if the receiver's acks are final. Otherwise the recorded ones stay in doubt.
func (c *senderConnection) settleAtEnd(ending error) error {
	if last, ok := errors.AsType[remoteCloseError](ending); ok && last.Final {
		return c.sequenceState.settleByAcks()
	}
	dropped, err := c.sequenceState.abandonUnrecorded()
	if dropped > 0 {
		c.logger.Warn("non-persistent messages in flight may be lost; NPMSPEED(NORMAL) prevents that", "messages", dropped)
	}
	return err
}
