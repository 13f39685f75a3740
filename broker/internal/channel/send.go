package channel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// errWrite marks a failure to write. The reading side knows better why the connection broke.
var errWrite = errors.New("cannot write to the partner")

// send moves batches from the transmission queue to the line, and returns why it stopped.
func (c *call) send(ctx context.Context) error {
	disconnect := time.Duration(object.DisconnectInterval.Of(c.plan.def)) * time.Second
	for lastBatch := time.Now(); ; {
		select {
		case c.inFlight <- struct{}{}:
		case <-ctx.Done():
			return errInterrupted
		}
		wait := queue.Forever
		if c.terms.heartbeat() > 0 {
			wait = c.terms.heartbeat()
		}
		if disconnect > 0 {
			wait = min(wait, disconnect-time.Since(lastBatch))
		}
		taken, err := c.gather(ctx, wait)
		c.tried = c.tried || len(taken) > 0 || err != nil && ctx.Err() == nil
		switch {
		case err != nil:
			return err
		case len(taken) > 0:
			if err := c.sendBatch(taken); err != nil {
				return err
			}
			lastBatch = time.Now()
		default:
			<-c.inFlight
			if len(c.inFlight) > 0 {
				lastBatch = time.Now()
			} else if disconnect > 0 && time.Since(lastBatch) >= disconnect {
				return errIdle
			}
			c.line.write(frameHeartbeat)
		}
		if err := c.line.flush(); err != nil {
			return fmt.Errorf("%w: %w", errWrite, err)
		}
		if len(taken) > 0 && c.probing() {
			if err := c.awaitFirstReceipt(ctx); err != nil {
				return err
			}
		}
	}
}

// probing is true while the message that ended the last connection may end this one too. It then goes alone, so
// that frequent tries cost little.
func (c *call) probing() bool { return c.stuck && !c.confirmed.Load() }

func (c *call) awaitFirstReceipt(ctx context.Context) error {
	var beats <-chan time.Time
	if interval := c.terms.heartbeat(); interval > 0 {
		beats = time.Tick(interval)
	}
	for {
		select {
		case <-c.flowing:
			c.mover.stop()
			c.logger.Info("channel is running", "partner", c.gauge.read().Partner)
			return nil
		case <-ctx.Done():
			return errInterrupted
		case <-beats:
			c.line.write(frameHeartbeat)
			_ = c.line.flush() // The reading side notices a broken connection.
		}
	}
}

// gather takes the next batch. It closes at BATCHSZ, at BATCHLIM, or when the queue is empty and BATCHINT is spent.
func (c *call) gather(ctx context.Context, wait time.Duration) ([]qmgr.Delivery, error) {
	want := queue.Want{Max: c.terms.BatchSize, MaxBytes: maxBatchBytes, Wait: wait}
	if limit := object.BatchLimit.Of(c.plan.def) << 10; limit > 0 {
		want.MaxBytes = min(limit, maxBatchBytes)
	}
	if c.probing() {
		want.Max = 1
	}
	var taken []qmgr.Delivery
	var closes time.Time
	for {
		more, err := c.input.Take(ctx, qmgr.TakeOptions{Want: want, Unseen: true})
		if taken == nil {
			taken, closes = more, time.Now().Add(c.batchInterval())
		} else {
			taken = append(taken, more...)
		}
		if ctx.Err() != nil {
			err = errInterrupted
		}
		if err != nil {
			qmgr.Release(taken)
			return nil, err
		}
		for _, delivery := range more {
			want.Max--
			want.MaxBytes -= len(delivery.Message.Content)
		}
		want.Wait = time.Until(closes)
		if len(more) == 0 || want.Wait <= 0 || want.Max <= 0 || want.MaxBytes <= 0 {
			return c.withoutUnsendable(ctx, taken)
		}
	}
}

// batchInterval is cut to what the partner will bear in silence.
func (c *call) batchInterval() time.Duration {
	interval := time.Duration(object.BatchInterval.Of(c.plan.def)) * time.Millisecond
	if heartbeat := c.terms.heartbeat(); heartbeat > 0 {
		return min(interval, (c.terms.silence()-heartbeat)/2)
	}
	return interval
}

// withoutUnsendable moves what this channel can never carry to the dead-letter queue.
func (c *call) withoutUnsendable(ctx context.Context, taken []qmgr.Delivery) ([]qmgr.Delivery, error) {
	kept := taken[:0]
	for i, delivery := range taken {
		cause := c.whyUnsendable(delivery.Message)
		if cause == nil {
			kept = append(kept, delivery)
			continue
		}
		unit := c.manager.qm.BeginFor("channel " + c.name)
		letter := qmgr.Letter{Message: delivery.Message, To: route.Address{Queue: c.plan.xmitq, QMgr: c.manager.qm.Name()}, Cause: cause}
		if delivery.Message.Transmission != nil {
			letter.To = addressOf(delivery.Message)
		}
		err := c.manager.giveUp(ctx, unit, c.plan.def, c.terms, letter)
		if err != nil {
			// What came before it goes first; the next batch starts with it, and fails.
			qmgr.Release(taken[i:])
			if len(kept) > 0 {
				return kept, nil
			}
			return nil, err
		}
		unit.Discard(delivery.Hold)
		if err := unit.Commit(); err != nil {
			qmgr.Release(append(kept, taken[i+1:]...))
			return nil, err
		}
	}
	return kept, nil
}

func (c *call) whyUnsendable(m *message.Message) error {
	if m.Transmission == nil {
		return reason.Errorf(reason.TransmissionHeaderError, "the message has no destination: it was on %s before that became a transmission queue", c.plan.xmitq)
	}
	if length := m.Content.Length(); length > c.terms.MaxMessageLength {
		return reason.Errorf(reason.MessageTooBigForChannel, "the message has %d bytes, and channel %s carries at most %d: raise its MAXMSGL at both ends",
			length, c.name, c.terms.MaxMessageLength)
	}
	return nil
}

func (c *call) sendBatch(taken []qmgr.Delivery) error {
	holds := make([]queue.Hold, len(taken))
	for i, delivery := range taken {
		holds[i] = delivery.Hold
	}
	header, err := c.stream.begin(holds, c.terms.Fast)
	if err != nil {
		return err
	}
	c.line.write(frameBatch, header.append(c.headers[:0]))
	size := 0
	for _, delivery := range taken {
		c.headers = delivery.Message.AppendHeader(c.headers[:0])
		size += c.packer.write(c.line, c.headers, delivery.Message.Content)
	}
	c.gauge.countBytes(size)
	return nil
}

// giveUp adds a message that a channel cannot deliver to the dead-letter queue. If it cannot go there, a fast
// non-persistent one is dropped, and any other must end the channel.
func (m *Manager) giveUp(ctx context.Context, unit *qmgr.Unit, def object.Definition, agreed terms, letter qmgr.Letter) error {
	if errors.Is(letter.Cause, reason.UnknownRemoteQMgr) && m.discardable(letter.Message) {
		m.logger.Debug("a notice for a queue manager that is gone is discarded", "channel", def.Name(), "to", letter.To.String())
		return nil
	}
	letter.By = "channel " + def.Name()
	err := fmt.Errorf("%w; and channel %s has USEDLQ(NO)", letter.Cause, def.Name())
	discard := letter.Message.Report&message.ReportDiscard != 0
	if object.UseDLQ.Of(def) && !discard {
		err = unit.DeadLetter(ctx, letter)
	}
	logger := m.logger.With("channel", def.Name(), "message", letter.Message.MessageID.String(), "to", letter.To.String())
	switch {
	case discard:
		logger.Info("message discarded, as its report options ask", "cause", letter.Cause)
	case err == nil:
		logger.Warn("message goes to the dead-letter queue", "cause", letter.Cause)
	case agreed.Fast && letter.Message.Persistence != message.Persistent:
		logger.Warn("non-persistent message dropped", "cause", err)
	default:
		return fmt.Errorf("cannot deliver message %s to %s: %w", letter.Message.MessageID, letter.To, err)
	}
	unit.ReportException(ctx, letter)
	return nil
}
