package channel

import (
	"cmp"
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

// call is one connection of a sender, from dialling to settlement.
type call struct {
	*sender
	plan      *plan
	visit     *visit // Nil if the channel dials.
	input     *qmgr.Input
	line      *line
	terms     terms
	stream    *stream
	numbering numbering
	packer    *packer

	inFlight  chan struct{} // A token for each batch without a full receipt.
	tried     bool          // It had something to send.
	confirmed atomic.Bool
	flowing   chan struct{} // Closed when confirmed is set.
	headers   []byte        // Scratch space.
}

// began reports that the connection got past its handshake.
func (c *call) began() bool { return c.inFlight != nil }

// proven reports that the connection worked, so that its failure starts the retries afresh.
func (c *call) proven() bool { return c.began() && (c.confirmed.Load() || !c.tried) }

// run always returns the reason why the connection ended.
func (c *call) run(t *turn) error {
	if c.plan.unknown != nil && c.plan.partner.QMID == "" {
		return c.plan.unknown
	}
	if err := c.openXmitQ(); err != nil {
		return err
	}
	defer c.input.Close()
	defer func() {
		if c.stream != nil {
			c.manager.ledger.release(c.stream)
		}
	}()
	if err := c.reachPartner(t.sending); err != nil {
		return err
	}
	defer c.line.conn.Close()
	if c.plan.unknown != nil {
		c.line.part(goodbye{Cause: "settled"})
		return c.plan.unknown
	}
	defer c.line.closeWith(t.connected)()
	if c.plan.partner.Suspended { // What the handshake has freed from doubt may go elsewhere.
		c.mover.pass(t.sending, c.plan)
		c.mover.stop()
	}
	return c.converse(t)
}

func (c *call) openXmitQ() (err error) {
	qm := c.manager.qm
	if c.plan.clustered() {
		if err := errors.Join(qm.EnsureBacklog(c.name), c.manager.rememberPartner(c.name, c.plan.partner)); err != nil {
			return err
		}
	}
	def, found := qm.Definition(object.Queues, c.plan.xmitq)
	if !found {
		return reason.Errorf(reason.UnknownXmitQueue, "its transmission queue does not exist: DEFINE QLOCAL('%s') USAGE(XMITQ)", c.plan.xmitq)
	}
	if object.Usage.Of(def) != object.UsageXmitQ || def.Type() != object.QLocal {
		return reason.Errorf(reason.XmitQueueUsageError, "its XMITQ, %s, is not a local queue with USAGE(XMITQ)", def)
	}
	c.input, err = qm.OpenInput(c.plan.xmitq, qmgr.InputOptions{Exclusive: true})
	return err
}

// reachPartner settles all doubt with the requester that has called, or else with the first address that welcomes it.
func (c *call) reachPartner(ctx context.Context) (err error) {
	greeting := c.manager.helloOf(c.plan)
	var answer welcome
	greet := func(l *line) (err error) {
		answer, err = introduce(l, greeting)
		return err
	}
	if c.visit == nil {
		c.line, err = c.manager.dial(ctx, c.plan.def, greet)
	} else {
		c.line, c.visit.used = c.visit.line, true
		detach := c.line.closeWith(ctx)
		err = greet(c.line)
		detach()
	}
	if err != nil {
		return err
	}
	c.terms = greeting.Terms.agree(answer.Terms)
	if err = c.settle(answer); err != nil {
		c.line.part(goodbye{Cause: err.Error()})
		_ = c.line.conn.Close()
	}
	return err
}

func (c *call) settle(answer welcome) (err error) {
	if err := answer.Compression.check(); err != nil {
		return err
	}
	c.stream, err = c.manager.ledger.acquire(streamID{c.name, c.plan.xmitq, answer.QMID})
	if c.stream == nil {
		return errors.Join(err, errors.New("the channel is being resolved"))
	}
	order := c.manager.orders.of(c.name).Reset
	if err := c.stream.settleAt(answer.Checkpoint, order.Bridge || answer.Reset.Bridge && c.bridgesSafely(answer.Checkpoint)); err != nil {
		return err
	}
	if c.numbering, err = c.stream.renumber(cmp.Or(order.Next, answer.Reset.Next)); err != nil {
		return err
	}
	if err := c.manager.finishReset(c.name, order); err != nil {
		return err
	}
	if c.plan.unknown != nil {
		return nil
	}
	if err := sendJSON(c.line, frameBegin, c.numbering); err != nil {
		return err
	}
	c.line.watch(c.terms)
	c.failure, c.packer = nil, newPacker(answer.Compression)
	c.gauge.connected(answer.QMgr, answer.QMID, c.terms, answer.Compression, c.lastNumber())
	if c.visit != nil {
		c.gauge.update(func(s *Status) { s.ConnName = c.line.partnerAddress() })
	}
	c.enter(Running, route.Ready)
	if !c.stuck {
		c.logger.Info("channel is running", "partner", answer.QMgr)
	}
	if count := c.manager.ledger.inDoubt(c.name); count > 0 {
		c.logger.Warn("messages are in doubt with an earlier partner: settle them with RESOLVE CHANNEL", "messages", count)
	}
	return nil
}

func (c *call) lastNumber() uint64 {
	return c.numbering.of(c.stream.confirmed.Sequence, c.terms.SequenceWrap)
}

// converse sends on this goroutine and reads receipts on another, until either has a reason to end.
func (c *call) converse(t *turn) error {
	c.inFlight, c.flowing = make(chan struct{}, window), make(chan struct{})
	sending, stopSending := context.WithCancel(t.sending)
	defer stopSending()
	heard := make(chan error, 1)
	go func() {
		err := c.readReceipts()
		if t.sending.Err() == nil && sending.Err() == nil {
			c.setHealth(route.Failing)
		}
		stopSending()
		_ = c.line.conn.Close()
		heard <- err
	}()
	// A write that the partner does not read must not keep the channel from stopping.
	defer context.AfterFunc(sending, func() {
		c.gauge.update(func(s *Status) {
			if s.State == Running && t.sending.Err() != nil {
				s.State = Stopping
			}
		})
		time.AfterFunc(c.manager.quiesce, func() { _ = c.line.conn.Close() })
	})()

	cause := c.send(sending)
	ownCause := sending.Err() == nil
	stopSending()
	// The receiver answers a goodbye with its own, after its last receipt.
	if errors.Is(cause, errInterrupted) && c.manager.ctx.Err() != nil {
		cause = errClosing
	}
	idle := errors.Is(cause, errIdle) || c.toldToRest() && !c.manager.orders.of(c.name).Stopped
	_ = sendJSON(c.line, frameGoodbye, goodbye{Cause: cause.Error(), Idle: idle})
	ending := <-heard
	if !ownCause || errors.Is(cause, errWrite) {
		cause = ending
	}
	return errors.Join(cause, c.wrapUp(ending))
}

func (c *call) readReceipts() error {
	for {
		payload, err := c.line.read(frameReceipt, maxControlFrame)
		if err != nil {
			return err
		}
		r, err := parseReceipt(payload)
		if err != nil {
			return fmt.Errorf("protocol error: a receipt: %w", err)
		}
		complete, err := c.stream.confirm(r)
		if err != nil {
			return err
		}
		if complete {
			if !c.confirmed.Swap(true) {
				close(c.flowing)
			}
			c.gauge.countBatch(r.count, c.lastNumber())
			<-c.inFlight
		}
	}
}

func (c *call) wrapUp(ending error) error {
	if last, ok := errors.AsType[farewell](ending); ok && last.Final {
		return c.stream.settleByReceipts()
	}
	dropped, err := c.stream.abandonUnrecorded()
	if dropped > 0 {
		c.logger.Warn("non-persistent messages in flight may be lost; NPMSPEED(NORMAL) prevents that", "messages", dropped)
	}
	return err
}
