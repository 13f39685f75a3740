package amqp

import (
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// sent is a message that the peer has, and that is still held on its queue. Whoever takes it out of the
// session's unsettled map decides its fate, unless a transaction has it.
type sent struct {
	link *sending
	hold queue.Hold

	// The connection's lock guards these.
	listed bool // It is in the unsettled map.
	txn    *transaction
}

// verdict is the peer's outcome for one message, copied out of its frame.
type verdict struct {
	*sent
	id            uint32
	outcome       amqpcodec.Descriptor
	failed, shuns bool
	rejection     *amqpcodec.Error
}

func (s *session) forget(id uint32, d *sent) {
	delete(s.unsettled, id)
	d.listed = false
	d.link.unsettled--
}

// returning gives the hold to release. Only a delivery that failed counts.
func (d *sent) returning(failed bool) queue.Hold {
	if failed {
		return d.hold.Failed()
	}
	return d.hold.Unseen()
}

func (s *session) noteReturned(id uint32) {
	if !s.returnedUpTo.Set || int32(id-s.returnedUpTo.Value) > 0 {
		s.returnedUpTo = amqpcodec.Some(id)
	}
}

var errReturned = errorf(amqpcodec.CondIllegalState,
	"it gave an outcome to a message whose link had ended, and which was back on its queue: keep a consumer open until its messages are settled")

func isOutcome(kind amqpcodec.Descriptor) bool {
	return kind >= amqpcodec.DescAccepted && kind <= amqpcodec.DescModified
}

func (s *session) disposition(d *amqpcodec.Disposition) error {
	// As a sender the peer can only confirm what Ferry has decided, and nothing is kept for that.
	if d.Role == amqpcodec.RoleSender || !d.Settled && !isOutcome(d.State.Type) {
		return nil
	}
	var txn *transaction
	if d.State.TxnID != nil && isOutcome(d.State.Type) {
		txn = s.transactions.find(d.State.TxnID)
		if txn == nil {
			return sessionError{errUnknownTransaction}
		}
	}
	verdicts, late := s.collect(d, txn)
	defer clear(verdicts)
	if txn != nil {
		if late {
			txn.doom(errReturned)
		}
		txn.verdicts = append(txn.verdicts, verdicts...)
		return nil
	}
	for i := range verdicts {
		if v := &verdicts[i]; v.outcome == amqpcodec.DescRejected {
			s.work.carryOutAlone(v)
		} else {
			s.work.carryOut(v, s.work.removing().unit)
		}
	}
	if !d.Settled {
		s.confirm(d, verdicts, late)
	}
	return nil
}

// confirm settles a disposition's deliveries once their outcomes are on disk. Those that it came too late for are released.
func (s *session) confirm(d *amqpcodec.Disposition, verdicts []verdict, late bool) {
	b := s.work.removing()
	state := amqpcodec.DeliveryState{Type: d.State.Type, DeliveryFailed: d.State.DeliveryFailed, UndeliverableHere: d.State.UndeliverableHere}
	if late {
		for _, v := range verdicts {
			b.echoes = append(b.echoes, echo{s, amqpcodec.Disposition{Role: amqpcodec.RoleSender, First: v.id, Settled: true, State: state}})
		}
		state = amqpcodec.DeliveryState{Type: amqpcodec.DescReleased}
	}
	b.echoes = append(b.echoes, echo{s, amqpcodec.Disposition{Role: amqpcodec.RoleSender, First: d.First, Last: d.Last, Settled: true, State: state}})
}

// collect takes the deliveries that a disposition decides. Those that join a transaction stay listed until
// the peer settles them. The result is good until the next call. Late says that the disposition may name one that
// has gone back to its queue.
func (s *session) collect(d *amqpcodec.Disposition, txn *transaction) (verdicts []verdict, late bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	verdicts = s.work.verdicts[:0]
	last, found := d.Last.Or(d.First), uint64(0)
	s.eachUnsettled(d.First, last, func(id uint32, delivery *sent) {
		found++
		enlisted := delivery.txn != nil
		if d.Settled || txn == nil && !enlisted {
			s.forget(id, delivery)
		}
		if enlisted {
			return
		}
		state := &d.State
		if !isOutcome(state.Type) {
			state = &delivery.link.defaultOutcome
		}
		delivery.txn, delivery.link.hasSettled = txn, true
		verdicts = append(verdicts, verdict{delivery, id, state.Type, state.DeliveryFailed, state.UndeliverableHere, state.Rejection()})
	})
	for i := 0; txn == nil && i < len(verdicts); i++ {
		verdicts[i].decided()
	}
	s.work.verdicts = verdicts
	return verdicts, s.returnedUpTo.Set && int32(s.returnedUpTo.Value-d.First) >= 0 && found <= uint64(last-d.First)
}

// eachUnsettled takes time by the smaller of the range and the map.
func (s *session) eachUnsettled(first, last uint32, visit func(uint32, *sent)) {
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

// carryOutAlone keeps a dead letter, which a full disk refuses, from undoing other messages' removals.
func (p *pipeline) carryOutAlone(v *verdict) {
	c := p.connection
	unit := c.server.QMgr.BeginUnlimited()
	p.carryOut(v, unit)
	p.commit(unit, 0, false, func(err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if p.ended(0, err) && err != nil {
			c.logger.Warn("a rejected message stays on its queue", "error", err)
		}
	})
}

// carryOut adds a removal to the unit, or lists the message for release.
func (p *pipeline) carryOut(v *verdict, unit *qmgr.Unit) {
	rejected := v.outcome == amqpcodec.DescRejected
	if v.shuns || rejected {
		v.link.input.Shun(v.hold)
	}
	switch {
	case v.outcome == amqpcodec.DescAccepted:
		unit.Deliver(v.hold)
	case rejected && p.bury(v, unit):
		unit.Discard(v.hold)
	default:
		p.returned = append(p.returned, v.returning(v.failed || rejected))
	}
}

// bury copies a rejected message to the dead-letter queue. One that cannot go there stays for other consumers.
func (p *pipeline) bury(v *verdict, unit *qmgr.Unit) bool {
	c := p.connection
	m, err := v.hold.Load()
	if err == nil && m.DeadLetter != nil {
		err = fmt.Errorf("message %s is a dead letter already", m.MessageID)
	}
	if err == nil {
		cause := "the consumer rejected the message"
		if v.rejection != nil {
			cause = fmt.Sprintf("%s: %.500q", cause, v.rejection.Error())
		}
		err = unit.DeadLetter(c.server.ctx, qmgr.Letter{
			Message: m, To: v.link.from, Cause: reason.Errorf(reason.BackedOut, "%s", cause), By: c.origin.Application,
		})
	}
	if err != nil {
		c.logger.Warn("a rejected message stays on its queue", "queue", v.link.from.Queue, "error", err)
		return false
	}
	return true
}
