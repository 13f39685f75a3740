package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// errWrite marks a failure to write. The reading side knows better why the connection broke.
var errWrite = errors.New("cannot write to the partner")

// send moves batches from the transmission queue to the connection, and returns why it stopped.
func (c *senderConnection) send(ctx context.Context) error {
	disconnect := time.Duration(object.DisconnectInterval.Of(c.plan.def)) * time.Second
	for lastBatch := time.Now(); ; {
		c.status.doing.set(Getting)
		select {
		case c.inFlight <- struct{}{}:
		case <-ctx.Done():
			return errInterrupted
		}
		wait := cmp.Or(c.params.heartbeat(), queue.Forever)
		if disconnect > 0 {
			wait = min(wait, disconnect-time.Since(lastBatch))
		}
		waitingQueue, taken, err := c.nextBatch(ctx, wait)
		c.status.doing.set(Sending)
		c.tried = c.tried || len(taken) > 0 || err != nil && ctx.Err() == nil
		switch {
		case err != nil:
			return err
		case len(taken) > 0:
			if err := c.sendBatch(waitingQueue, taken); err != nil {
				return err
			}
			lastBatch = time.Now()
		default:
			<-c.inFlight
			if len(c.inFlight) > 0 || len(c.holdback.targets) > 0 {
				lastBatch = time.Now()
			} else if disconnect > 0 && time.Since(lastBatch) >= disconnect {
				return errIdle
			}
			c.conn.write(frameHeartbeat)
		}
		if err := c.conn.flush(); err != nil {
			return fmt.Errorf("%w: %w", errWrite, err)
		}
		if len(taken) > 0 && c.probing() {
			if err := c.awaitFirstAck(ctx); err != nil {
				return err
			}
		}
	}
}

// probing is true while the message that ended the last connection may end this one too. That message is then sent alone, so
// that frequent retries cost little.
func (c *senderConnection) probing() bool { return c.stuck && !c.confirmed.Load() }

func (c *senderConnection) awaitFirstAck(ctx context.Context) error {
	c.status.doing.set(EndingBatch)
	beats := time.Tick(c.params.heartbeat()) // Nil if HBINT is 0.
	for {
		select {
		case <-c.firstAck:
			c.rerouter.stop()
			c.logger.Info("channel is running", "partner", c.status.read().Partner)
			c.events.started(c.manager.qm.Events, c.status.read())
			return nil
		case <-ctx.Done():
			return errInterrupted
		case <-beats:
			c.conn.write(frameHeartbeat)
			_ = c.conn.flush() // The reading side notices a broken connection.
		}
	}
}

// nextBatch returns the messages to send next, if there are any within the wait, and the waiting queue that they are on, if any.
func (c *senderConnection) nextBatch(ctx context.Context, wait time.Duration) (waitingQueue string, taken []qmgr.Delivery, err error) {
	h := &c.holdback
	untilRefusal := c.applyRefusals(ctx)
	if len(h.targets) > 0 {
		wait = min(wait, holdbackPoll)
		if c.rerouteHeldBack(ctx) || h.run >= window {
			wait = 0
		}
	}
	if len(h.targets) > 0 && h.run < window {
		waitingQueue, taken, err = c.takeHeldBack(ctx)
		h.run++
	}
	if len(taken) == 0 && err == nil {
		h.run = 0
		if taken, err = c.takeBatch(untilRefusal, c.input, wait, h.extra); err == nil {
			taken, err = c.holdBack(ctx, taken)
		}
	}
	if ctx.Err() != nil {
		qmgr.Release(taken)
		err = errInterrupted
	}
	if err != nil {
		return "", nil, err
	}
	taken, err = c.withoutUnsendable(ctx, taken)
	return waitingQueue, taken, err
}

// batchSize is the most messages that the next batch may have.
func (c *senderConnection) batchSize() int {
	if c.probing() {
		return 1
	}
	return c.params.BatchSize
}

// takeBatch takes a batch, and up to extra more messages. A batch closes at BATCHSZ, at BATCHLIM, when the queue is empty and
// BATCHINT has passed, or when ctx ends.
func (c *senderConnection) takeBatch(ctx context.Context, from *qmgr.Input, wait time.Duration, extra int) ([]qmgr.Delivery, error) {
	want := queue.Want{Max: c.batchSize() + extra, MaxBytes: maxBatchBytes, Wait: wait}
	if limit := object.BatchLimit.Of(c.plan.def) << 10; limit > 0 {
		want.MaxBytes = min(limit, maxBatchBytes)
	}
	var taken []qmgr.Delivery
	var closes time.Time
	for {
		more, err := from.Take(ctx, qmgr.TakeOptions{Want: want, Unseen: true})
		if taken == nil {
			taken, closes = more, time.Now().Add(c.batchInterval())
		} else {
			taken = append(taken, more...)
		}
		if ctx.Err() != nil {
			return taken, nil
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
		if len(more) == 0 || want.Wait <= 0 || want.Max <= extra || want.MaxBytes <= 0 {
			return taken, nil
		}
	}
}

// awaitAcks returns once no batch is in flight. The caller has the token of the next batch.
func (c *senderConnection) awaitAcks(ctx context.Context) error {
	for range window - 1 {
		select {
		case c.inFlight <- struct{}{}:
			defer func() { <-c.inFlight }()
		case <-ctx.Done():
			return errInterrupted
		}
	}
	return nil
}

// batchInterval is BATCHINT, shortened so that the partner does not take the wait for silence.
func (c *senderConnection) batchInterval() time.Duration {
	interval := time.Duration(object.BatchInterval.Of(c.plan.def)) * time.Millisecond
	if heartbeat := c.params.heartbeat(); heartbeat > 0 {
		return min(interval, (c.params.silenceLimit()-heartbeat)/2)
	}
	return interval
}

func (c *senderConnection) sendBatch(waitingQueue string, taken []qmgr.Delivery) error {
	// A move must lose no message, not even a non-persistent one.
	fast := c.params.Fast && !slices.ContainsFunc(taken, func(d qmgr.Delivery) bool { return d.Message.Moves > 0 })
	header, err := c.sequenceState.begin(waitingQueue, qmgr.HoldsOf(taken), fast)
	if err != nil {
		return err
	}
	c.status.doing.batches.Add(1)
	c.conn.write(frameBatch, header.append(c.headers[:0]))
	size := 0
	for _, delivery := range taken {
		c.headers = delivery.Message.AppendHeader(c.headers[:0])
		size += c.packer.write(c.conn, c.headers, delivery.Message.Content)
	}
	c.status.countBytes(size)
	return nil
}
