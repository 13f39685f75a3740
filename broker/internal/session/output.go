package session

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Output is a queue or a topic to which the session may put.
type Output struct {
	*Handle // Nil unless it was opened.
	To      route.Address
	session *Session
	opened  *qmgr.Output // Nil if each put resolves the address again.
}

// OutputTo checks the right to put to an address, and opens nothing. The result needs no Close.
func (s *Session) OutputTo(to route.Address) (Output, error) {
	if err := s.Err(); err != nil {
		return Output{}, err
	}
	to, err := s.addressUnderRoot(to)
	if err != nil {
		return Output{}, err
	}
	return Output{To: to, session: s}, s.Principal().CheckAddress(to)
}

// OpenOutput opens an address for many puts. It fails if there is no route there.
func (s *Session) OpenOutput(to route.Address) (*Output, error) {
	to, err := s.addressUnderRoot(to)
	if err != nil {
		return nil, err
	}
	p, err := s.newPermit(func() error { return s.Principal().CheckAddress(to) })
	if err != nil {
		return nil, err
	}
	out := Output{To: to, session: s}
	if out.opened, err = s.qm.OpenOutput(s.ctx, to); err != nil {
		return nil, s.reportedPut(to, err)
	}
	out.Handle = s.newHandle(HandleStatus{Queue: to.Queue, QMgr: to.QMgr, Topic: to.Topic, Resolved: out.opened.Counted, Mode: ForOutput}, p, out.opened.Close)
	return &out, nil
}

// Resolve fails if a put to the address would find no route, or lack the authority. It puts nothing.
func (s *Session) Resolve(to route.Address) error {
	out, err := s.OpenOutput(to)
	if err == nil {
		out.Close()
	}
	return err
}

// NewBatchUnit returns a unit in which a door collects puts and removals that belong to no transaction, and which it
// commits without being asked to. MAXUMSGS does not apply. Any session of the same Manager may use it again afterwards,
// once it has named its own Actor.
func (s *Session) NewBatchUnit() *qmgr.Unit {
	unit := s.qm.BeginUnlimited()
	unit.ActAs(s.Actor())
	return unit
}

// Put stamps a message with its user, and adds it to a unit from NewBatchUnit.
func (o *Output) Put(unit *qmgr.Unit, m *message.Message) error {
	if err := o.stamp(m); err != nil {
		return err
	}
	return o.add(unit, m)
}

// PutOnce is Put, but does nothing if the key shows that the message is a repeat. If the original is still being
// committed, busy is closed when that has ended, and the caller then tries again.
func (o *Output) PutOnce(unit *qmgr.Unit, m *message.Message, key qmgr.PutKey) (busy <-chan struct{}, err error) {
	if err := o.stamp(m); err != nil {
		return nil, err
	}
	outcome, err := unit.Deduplicate(key, func() error { return o.add(unit, m) })
	return outcome.Busy, err
}

// IdempotencyKey returns the key for PutOnce of a message that its sender has named. Each user has keys of its own.
func (s *Session) IdempotencyKey(key string, digest []byte) (qmgr.PutKey, error) {
	return s.qm.Duplicates.IdempotencyKey(s.Principal().User(), key, digest)
}

// SendID returns the key for PutOnce of a message that a client may send again after it reconnects. See qmgr.Duplicates.
func (s *Session) SendID(fingerprint string, connection []byte, link string) qmgr.PutKey {
	return s.qm.Duplicates.SendID(fingerprint, connection, link)
}

func (s *Session) ForgetSendIDs(link string) { s.qm.Duplicates.ForgetSendIDs(link) }

// stamp also checks what the message asks for besides its put, such as reports.
func (o *Output) stamp(m *message.Message) error {
	var p *permit
	if o.Handle != nil {
		p = o.permit
	}
	if err := cmp.Or(o.session.check(p), o.session.checkLength(m)); err != nil {
		return err
	}
	return o.session.Principal().Stamp(o.To, m)
}

func (o *Output) add(unit *qmgr.Unit, m *message.Message) error {
	if o.opened != nil {
		return o.session.reportedPut(o.To, unit.Put(o.session.ctx, o.opened, m))
	}
	return o.session.reportedPut(o.To, unit.PutTo(o.session.ctx, o.To, m))
}

// PutBatch commits a batch. If one with the same idempotency key was committed before, it only reports a repeat.
// An empty key always puts.
func (s *Session) PutBatch(batch qmgr.Batch, key string) (repeat bool, err error) {
	if err := s.prepareBatch(&batch); err != nil {
		return false, err
	}
	repeat, err = s.qm.PutOnce(s.ctx, key, batch)
	return repeat, s.reportedPut(batch.To, err)
}

// PutBatchIn adds a batch to a unit of work. If only a part of it fits, the unit is backed out.
func (s *Session) PutBatchIn(in UnitRef, batch qmgr.Batch) error {
	if err := s.prepareBatch(&batch); err != nil {
		return err
	}
	var size int64
	for _, m := range batch.Messages {
		size += int64(len(m.Content))
	}
	return s.inUnit(s.ctx, in, size, func(ctx context.Context, unit *qmgr.Unit) error {
		before := unit.Len()
		err := s.reportedPut(batch.To, unit.PutBatch(ctx, batch))
		if joined := unit.Len() - before; err != nil && joined > 0 {
			return reason.Errorf(reason.BackedOut, "the unit of work was backed out, because only %d of the batch could join it: %v", joined, err)
		}
		return err
	})
}

// prepareBatch checks the authority for a batch, and stamps its messages.
func (s *Session) prepareBatch(batch *qmgr.Batch) error {
	s.place.instance.SetSubstate(channel.Putting)
	out, err := s.OutputTo(batch.To)
	if err != nil {
		return err
	}
	for _, m := range batch.Messages {
		if err := out.stamp(m); err != nil {
			return err
		}
	}
	batch.To, batch.Sender = out.To, s.Actor()
	s.manager.awaitSpaceFor(s.ctx, *batch)
	return nil
}
