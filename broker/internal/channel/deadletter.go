package channel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// deadLetter adds a message that a channel cannot deliver to the dead-letter queue. If the message cannot go there, a fast
// non-persistent one is dropped, and any other gives an error that ends the channel.
func (m *Manager) deadLetter(ctx context.Context, unit *qmgr.Unit, def object.Definition, agreed parameters, letter qmgr.Undeliverable) error {
	if errors.Is(letter.Cause, reason.UnknownRemoteQMgr) && m.isDiscardable(letter.Message) {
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

func (m *Manager) isDiscardable(msg *message.Message) bool {
	return m.config.Discardable != nil && m.config.Discardable(msg)
}

// retryOrDeadLetter handles a message that could not be put. It returns no error if the message was dead-lettered or sent
// elsewhere, an error and a wait if the put should be retried, and an error alone if the channel must end.
func (d *deliverer) retryOrDeadLetter(ctx context.Context, unit *qmgr.Unit, m *message.Message, cause error, refused *waiting.Refusal) (time.Duration, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	waited := refused.Note(cause)
	retry := d.shouldRetry(m, cause, waited)
	switch {
	case lacksRoom(cause) && d.overflow(ctx, unit, m, !retry):
		return 0, nil
	case retry:
		return waiting.Pause(waited), d.explainWait(m, cause)
	case d.mayBecomeKnown(m, cause) && !errors.Is(cause, reason.UnknownRemoteQMgr) && d.sendToLastHost(ctx, unit, m):
		return 0, nil
	case endsChannel(cause):
		return 0, cause
	case isMoved(m):
		return waiting.Pause(waited), cause
	}
	return 0, d.manager.deadLetter(ctx, unit, d.def, d.params, qmgr.Undeliverable{Message: m, To: addressOf(m), Cause: cause})
}

// lacksRoom reports a refusal that ends once messages are got, or puts are enabled.
func lacksRoom(cause error) bool {
	switch reason.Of(cause) {
	case reason.QueueFull, reason.PutInhibited, reason.ClusterPutInhibited, reason.PublicationFailure:
		return true
	}
	return false
}

// endsChannel reports a failure of the queue manager, which is no evidence against any message.
func endsChannel(cause error) bool {
	switch reason.Of(cause) {
	case reason.Unexpected, reason.QMgrQuiescing, reason.QMgrNotAvailable:
		return true
	}
	return false
}

// isMoved reports a message that has been delivered once, and that being moved must not make a dead letter. One in a routing
// loop is left out, since waiting would not help it.
func isMoved(m *message.Message) bool {
	return m.Moves > 0 && m.Transmission != nil && m.Transmission.Hops <= maxHops
}

// retryTime is MRRTY × MRTMR, up to a year.
func (d *deliverer) retryTime() time.Duration {
	millis := int64(object.MessageRetryCount.Of(d.def)) * int64(object.MessageRetryInterval.Of(d.def))
	return time.Duration(min(millis, (365*24*time.Hour).Milliseconds())) * time.Millisecond
}

// shouldRetry applies MRRTY and MRTMR, and the grace periods of unknown names.
func (d *deliverer) shouldRetry(m *message.Message, cause error, waited time.Duration) bool {
	if lacksRoom(cause) {
		return isMoved(m) || waited < d.retryTime() || errors.Is(cause, reason.QueueFull) && d.isBeingConsumed(m) || d.awaitsInstance(m)
	}
	return errors.Is(cause, reason.ClusterResolutionError) || d.mayBecomeKnown(m, cause) && d.awaitsName(m)
}

// isBeingConsumed reports whether, within the time of the retries, a message has left a full queue that m could go to. Others
// have taken that room, but m's turn can still come.
func (d *deliverer) isBeingConsumed(m *message.Message) bool {
	lastGet, _ := d.manager.checkTarget(arrival(d.def, addressOf(m)))
	if time.Since(lastGet) < d.retryTime() {
		return true
	}
	return m.Transmission.Unbound && time.Since(d.manager.lastGetElsewhere(m.Transmission.Queue)) < d.retryTime()
}

// awaitsInstance reports whether m could go to a queue instance whose member cannot be reached. That member may only be restarting.
func (d *deliverer) awaitsInstance(m *message.Message) bool {
	return m.Transmission.Unbound && d.retryTime() > 0 && d.manager.qm.HasAbsentInstance(endedContext, m.Transmission.Queue, m)
}

// withoutUnsendable moves the messages that this channel can never carry to the dead-letter queue, and returns the rest.
func (c *senderConnection) withoutUnsendable(ctx context.Context, taken []qmgr.Delivery) ([]qmgr.Delivery, error) {
	kept := taken[:0]
	for i, delivery := range taken {
		cause := c.whyUnsendable(delivery.Message)
		if cause == nil {
			kept = append(kept, delivery)
			continue
		}
		unit := c.manager.qm.BeginFor("channel " + c.name)
		letter := qmgr.Undeliverable{Message: delivery.Message, To: route.Address{Queue: c.plan.xmitq, QMgr: c.manager.qm.Name()}, Cause: cause}
		if delivery.Message.Transmission != nil {
			letter.To = addressOf(delivery.Message)
		}
		err := c.manager.deadLetter(ctx, unit, c.plan.def, c.params, letter)
		if err != nil {
			// The earlier messages are sent first. The next batch starts with this one, and fails.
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

func (c *senderConnection) whyUnsendable(m *message.Message) error {
	if m.Transmission == nil {
		return reason.Errorf(reason.TransmissionHeaderError, "the message has no destination: it was on %s before that became a transmission queue", c.plan.xmitq)
	}
	if length := m.Content.Length(); length > c.params.MaxMessageLength {
		return reason.Errorf(reason.MessageTooBigForChannel, "the message has %d bytes, and channel %s carries at most %d: raise its MAXMSGL at both ends",
			length, c.name, c.params.MaxMessageLength)
	}
	return nil
}
