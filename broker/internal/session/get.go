package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// Get describes a get in one call. With neither In nor HoldFor it is a plain get.
type Get struct {
	Queue      string
	Want       queue.Want
	Selection  queue.Selection
	WholeGroup bool
	Lease      string        // If set, the get runs under that lease.
	In         UnitRef       // If set, that unit of work consumes the messages.
	HoldFor    time.Duration // If set, the messages go into a hold with that time-out.
	Memory     Memory        // If set, it bounds the size of the answer.
	// CheckSendable, if set, refuses a first message that the door's answer cannot carry.
	CheckSendable func(*message.Message) error

	permit *permit // The right to read the queue.
}

// Memory is a request's share of the memory that a door allows for answers.
type Memory interface {
	// Resize reports whether the share could be changed to that size without waiting.
	Resize(bytes int) bool
	// Await waits until the share has that size.
	Await(ctx context.Context, bytes int) error
}

type Taken struct {
	Deliveries []qmgr.Delivery
	// Unit is the unit of work or hold that has the messages. If it is nil, the door must pass them to RemoveSent or
	// ReleaseUnsent.
	Unit *qmgr.Unit
	Hold OpenHold
}

// Get opens a queue, takes messages from it, and closes it.
func (s *Session) Get(g Get) (taken Taken, err error) {
	if err := s.joinForGet(&g); err != nil {
		return Taken{}, err
	}
	s.place.instance.SetSubstate(channel.Getting)
	if g.Lease != "" {
		taken, err = s.getUnderLease(g)
	} else {
		taken, err = s.getFrom(s.ctx, g, nil)
	}
	return taken, s.finishGet(s.reported(g.Queue, err))
}

// getFrom runs a get by its queue's name, under a lease if that is not nil. The withdrawal of the right ends its wait.
func (s *Session) getFrom(ctx context.Context, g Get, under *lease) (taken Taken, err error) {
	if g.permit, err = s.permitReading(auth.Get, g.Queue, under); err != nil {
		return Taken{}, err
	}
	if g.Want.Wait > 0 {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		s.manager.permits.watch(g.permit)
		defer s.manager.permits.forget(g.permit)
		g.permit.afterWithdrawal(cancel)
	}
	var input source
	if under != nil && under.input != nil {
		if err := under.reselect(g.Selection); err != nil {
			return Taken{}, err
		}
		input = under.input
	}
	if taken, err = s.get(ctx, g, input); err != nil {
		err = cmp.Or(g.permit.Err(), err)
	}
	return taken, err
}

// Get is Session.Get on a queue that is open. It ignores Queue, Selection and Lease.
func (in *Input) Get(g Get) (Taken, error) {
	if err := in.session.check(in.permit); err != nil {
		return Taken{}, err
	}
	g.Queue, g.permit = in.Queue, in.permit
	in.session.place.instance.SetSubstate(channel.Getting)
	taken, err := in.session.get(in.session.ctx, g, in.opened)
	return taken, in.session.finishGet(in.session.reported(in.Queue, err))
}

func (s *Session) get(ctx context.Context, g Get, input source) (Taken, error) {
	if !g.In.IsZero() {
		return s.getInUnit(ctx, g, input)
	}
	deliveries, err := s.take(ctx, g, input, nil)
	if g.HoldFor > 0 && len(deliveries) > 0 {
		return s.hold(deliveries, g)
	}
	return Taken{Deliveries: deliveries}, err
}

// take returns messages for which the answer has memory. If input is nil, it opens the queue for this one call.
func (s *Session) take(ctx context.Context, g Get, input source, unit *qmgr.Unit) (_ []qmgr.Delivery, err error) {
	if input == nil {
		if input, err = s.openSource(ctx, g.Queue, g.Selection.Options()); err != nil {
			return nil, err
		}
		defer input.Close()
	}
	options := qmgr.TakeOptions{Want: g.Want, WholeGroup: g.WholeGroup, For: unit}
	for until := time.Now().Add(g.Want.Wait); ; {
		deliveries, err := s.takePermitted(ctx, input, g.permit, options)
		if err != nil {
			return nil, err
		}
		size := 0
		for _, delivery := range deliveries {
			size += len(delivery.Message.Content)
		}
		switch fits := g.Memory == nil || g.Memory.Resize(size); {
		case ctx.Err() != nil:
			qmgr.ReleaseUnseen(deliveries)
			return nil, ctx.Err()
		case !fits:
			// Only reading the messages tells their size. They wait on their queue until there is memory for them.
			qmgr.ReleaseUnseen(deliveries)
			if err := g.Memory.Await(ctx, size); err != nil {
				return nil, err
			}
			options.Wait = 0 // A wait for messages must not keep that memory from other requests.
		case len(deliveries) == 0 && time.Now().Before(until):
			options.Wait = time.Until(until)
		default:
			return s.checkSendable(g, deliveries)
		}
	}
}

// checkSendable counts a failure against a message that the answer cannot carry. BOTHRESH then moves it out of the
// way of those behind it.
func (s *Session) checkSendable(g Get, deliveries []qmgr.Delivery) ([]qmgr.Delivery, error) {
	if g.CheckSendable == nil || len(deliveries) == 0 {
		return deliveries, nil
	}
	err := g.CheckSendable(deliveries[0].Message)
	if err == nil {
		return deliveries, nil
	}
	queue.ReleaseFailed(qmgr.HoldsOf(deliveries))
	s.qm.SaveFailures()
	return nil, fmt.Errorf("%w. It stays on the queue with a higher backout count, until BOTHRESH moves it aside", err)
}
