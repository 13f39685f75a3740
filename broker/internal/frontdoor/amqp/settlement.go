package amqp

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// sentMessage is a message that the peer has, and that is still held on its queue. The code that takes it out of
// its AMQP session's unsettled map must remove or release it, unless a transaction has it.
type sentMessage struct {
	link *consumerLink
	hold queue.Hold

	// The connection's lock guards these.
	isUnsettled bool // It is in the unsettled map.
	txn         *transaction
}

// outcome is what the peer has decided about one message, copied out of its frame.
type outcome struct {
	*sentMessage
	id                        uint32
	kind                      amqpcodec.Descriptor
	failed, undeliverableHere bool
	rejection                 *amqpcodec.Error
}

func (s *amqpSession) removeUnsettled(id uint32, d *sentMessage) {
	delete(s.unsettled, id)
	d.isUnsettled = false
	d.link.addUnsettled(-1)
	d.link.noteSettled()
	if l := d.link; l.metTooLong && l.unsettled == 0 {
		l.metTooLong = false
		l.wake()
	}
}

func (s *amqpSession) noteReturned(id uint32) {
	if !s.returnedUpTo.Set || int32(id-s.returnedUpTo.Value) > 0 {
		s.returnedUpTo = amqpcodec.Some(id)
	}
}

var errReturned = amqpcodec.CondIllegalState.Errorf(
	"it gave an outcome to a message whose link had ended, and which was back on its queue: keep a consumer open until its messages are settled")

func isOutcome(kind amqpcodec.Descriptor) bool {
	return kind >= amqpcodec.DescAccepted && kind <= amqpcodec.DescModified
}

func (s *amqpSession) disposition(d *amqpcodec.Disposition) error {
	// As a sender the peer can only confirm what Ferry has decided, and nothing is kept for that.
	if d.Role == amqpcodec.RoleSender || !d.Settled && !isOutcome(d.State.Type) {
		return nil
	}
	var txn *transaction
	if d.State.TxnID != nil && isOutcome(d.State.Type) {
		txn = s.transactions.find(d.State.TxnID)
		if txn == nil {
			return amqpSessionError{errUnknownTransaction}
		}
	}
	outcomes, late := s.collectOutcomes(d, txn)
	defer clear(outcomes)
	if txn != nil {
		if late {
			txn.markRollbackOnly(errReturned)
		}
		txn.outcomes = append(txn.outcomes, outcomes...)
		txn.NoteGets(len(outcomes))
		return nil
	}
	for i := range outcomes {
		if v := &outcomes[i]; v.kind == amqpcodec.DescRejected {
			s.pipeline.applyAlone(v)
		} else {
			s.pipeline.apply(v, s.pipeline.removalBatch().unit)
		}
	}
	if !d.Settled {
		s.confirm(d, outcomes, late)
	}
	return nil
}

// confirm settles a disposition's deliveries once their outcomes are on disk. Those that were back on their
// queues before it came are settled as released.
func (s *amqpSession) confirm(d *amqpcodec.Disposition, outcomes []outcome, late bool) {
	b := s.pipeline.removalBatch()
	state := amqpcodec.DeliveryState{Type: d.State.Type, DeliveryFailed: d.State.DeliveryFailed, UndeliverableHere: d.State.UndeliverableHere}
	if late {
		for _, v := range outcomes {
			b.confirmations = append(b.confirmations, confirmation{s, amqpcodec.Disposition{Role: amqpcodec.RoleSender, First: v.id, Settled: true, State: state}})
		}
		state = amqpcodec.DeliveryState{Type: amqpcodec.DescReleased}
	}
	b.confirmations = append(b.confirmations, confirmation{s, amqpcodec.Disposition{Role: amqpcodec.RoleSender, First: d.First, Last: d.Last, Settled: true, State: state}})
}

// collectOutcomes takes the deliveries that a disposition decides. Those that join a transaction stay unsettled
// until the peer settles them. The result is valid until the next call. late says that the disposition may name a
// delivery that has gone back to its queue.
func (s *amqpSession) collectOutcomes(d *amqpcodec.Disposition, txn *transaction) (outcomes []outcome, late bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	outcomes = s.pipeline.outcomes[:0]
	last, found := d.Last.Or(d.First), uint64(0)
	s.eachUnsettled(d.First, last, func(id uint32, delivery *sentMessage) {
		found++
		enlisted := delivery.txn != nil
		if d.Settled || txn == nil && !enlisted {
			s.removeUnsettled(id, delivery)
		}
		if enlisted {
			return
		}
		state := &d.State
		if !isOutcome(state.Type) {
			state = &delivery.link.defaultOutcome
		}
		delivery.txn, delivery.link.hasSettled = txn, true
		outcomes = append(outcomes, outcome{delivery, id, state.Type, state.DeliveryFailed, state.UndeliverableHere, state.Rejection()})
	})
	for i := 0; txn == nil && i < len(outcomes); i++ {
		outcomes[i].uncount()
	}
	s.pipeline.outcomes = outcomes
	return outcomes, s.returnedUpTo.Set && int32(s.returnedUpTo.Value-d.First) >= 0 && found <= uint64(last-d.First)
}

// eachUnsettled visits the unsettled deliveries in a range of ids, in order. It walks the range or the map,
// whichever is smaller.
func (s *amqpSession) eachUnsettled(first, last uint32, visit func(uint32, *sentMessage)) {
	span := last - first
	if uint64(span) < uint64(len(s.unsettled)) {
		for offset := range span + 1 {
			if d := s.unsettled[first+offset]; d != nil {
				visit(first+offset, d)
			}
		}
		return
	}
	var offsets []uint32
	for id := range s.unsettled {
		if id-first <= span && int32(span) >= 0 {
			offsets = append(offsets, id-first)
		}
	}
	slices.Sort(offsets)
	for _, offset := range offsets {
		visit(first+offset, s.unsettled[first+offset])
	}
}

// applyAlone gives a rejection its own unit of work. A full disk refuses a dead letter, and that must not undo
// the removals of other messages.
func (p *pipeline) applyAlone(v *outcome) {
	c := p.connection
	unit := c.session.NewBatchUnit()
	p.apply(v, unit)
	p.commit(unit, 0, false, func(err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if p.commitEnded(0, err) && err != nil {
			c.logger.Warn("a rejected message stays on its queue", "error", err)
		}
	})
}

// apply adds a removal to the unit, or lists the message for release. Only a failed delivery raises the backout count.
func (p *pipeline) apply(v *outcome, unit *qmgr.Unit) {
	rejected := v.kind == amqpcodec.DescRejected
	if v.undeliverableHere || rejected {
		v.link.input.Exclude(v.hold)
	}
	switch {
	case v.kind == amqpcodec.DescAccepted:
		unit.RemoveDelivered(v.hold)
	case rejected && p.deadLetter(v, unit):
	case v.failed || rejected:
		p.toRelease = append(p.toRelease, v.hold.Failed())
	default:
		p.toRelease = append(p.toRelease, v.hold.Unseen())
	}
}

// deadLetter reports whether the unit will move a rejected message to the dead-letter queue. One that cannot go there
// stays for other consumers.
func (p *pipeline) deadLetter(v *outcome, unit *qmgr.Unit) bool {
	c, input := p.connection, v.link.input
	cause := "the consumer rejected the message"
	if v.rejection != nil {
		cause = fmt.Sprintf("%s: %.500q", cause, v.rejection.Error())
	}
	err := input.DeadLetter(c.server.running.Context(), unit, v.hold, cause, c.origin.Application)
	if err != nil && !errors.Is(err, qmgr.ErrConfined) { // Any user can cause that, and must not fill the log.
		c.logger.Warn("a rejected message stays on its queue", "queue", input.Queue, "error", err)
	}
	return err == nil
}

func (l *consumerLink) addUnsettled(change int) {
	l.unsettled += change
	if l.input != nil {
		l.input.SetUnsettled(l.unsettled)
	}
}
