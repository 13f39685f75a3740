package session

import (
	"cmp"
	"context"
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

type Input struct {
	*Handle
	Queue   string            // The name that was opened.
	base    object.Definition // Of the queue that it led to, which a transaction with its messages may outlast.
	session *Session
	opened  source
}

// source is a *qmgr.Input or, for a cluster queue, a *through.Input.
type source interface {
	Take(context.Context, qmgr.TakeOptions) ([]qmgr.Delivery, error)
	Exclude(queue.Hold)
	Close()
}

// openSource checks no authority.
func (s *Session) openSource(ctx context.Context, name string, options qmgr.InputOptions) (source, error) {
	local, err := s.qm.OpenInput(name, options)
	cluster := s.manager.config.Through
	switch {
	case cluster != nil && through.IsAbsent(err):
		return cluster.Open(ctx, s.consumerOf(name, options), err)
	case cluster != nil && err == nil && local.Instance() != "":
		return cluster.Continue(s.consumerOf(name, options), local), nil
	}
	return local, err
}

func (s *Session) consumerOf(name string, options qmgr.InputOptions) through.Consumer {
	if c := s.connection; c != nil {
		return through.Consumer{Name: name, InputOptions: options, Application: c.status.Application, User: c.status.User, Connected: true}
	}
	return through.Consumer{Name: name, InputOptions: options, Application: clipLabel(s.request.Application), User: s.Principal().User()}
}

// Through reports whether the handle draws its messages from other members, since its cluster queue has no instance here.
func (in *Input) Through() bool {
	cluster, isCluster := in.opened.(*through.Input)
	return isCluster && cluster.Through()
}

// OpenInput opens a local queue, a cluster queue, or an alias of either, for gets.
func (s *Session) OpenInput(name string, options qmgr.InputOptions) (*Input, error) {
	p, err := s.permitReading(auth.Get, name, nil)
	if err != nil {
		return nil, err
	}
	return s.openInput(HandleStatus{Queue: name}, p, options)
}

func (s *Session) openInput(status HandleStatus, p *permit, options qmgr.InputOptions) (*Input, error) {
	name := status.Queue
	base := s.baseQueue(name)
	status.Mode, status.Resolved = ForInput, base.Name()
	if err := s.join("", status); err != nil {
		return nil, err
	}
	options.KeepsGroups = true
	opened, err := s.openSource(s.ctx, name, options)
	if err != nil {
		if s.connection == nil {
			s.request.failed = true
		}
		return nil, s.reported(name, err)
	}
	return &Input{s.newHandle(status, p, opened.Close), name, base, s, opened}, nil
}

// Take holds the next messages. Each stays on the queue until the caller releases it, or commits its removal.
func (in *Input) Take(ctx context.Context, options qmgr.TakeOptions) ([]qmgr.Delivery, error) {
	if err := in.session.check(in.permit); err != nil {
		return nil, err
	}
	deliveries, err := in.session.takePermitted(ctx, in.opened, in.permit, options)
	return deliveries, in.session.reported(in.Queue, err)
}

// takePermitted hands over nothing if the authority was withdrawn while it waited.
func (s *Session) takePermitted(ctx context.Context, input source, p *permit, options qmgr.TakeOptions) ([]qmgr.Delivery, error) {
	deliveries, err := input.Take(ctx, options)
	if refusal := s.check(p); refusal != nil {
		qmgr.ReleaseUnseen(deliveries)
		return nil, refusal
	}
	if err != nil {
		return deliveries, err
	}
	return s.passDeliveries(deliveries, options.WholeGroup)
}

// Exclude keeps a message from being given to this handle again.
func (in *Input) Exclude(hold queue.Hold) { in.opened.Exclude(hold) }

// DeadLetter moves a message that the application has rejected to the dead-letter queue, when the unit commits.
// After an error the caller still holds the message.
//
// A message that is confined to its queue is discarded if it is not persistent. Otherwise the error is qmgr.ErrConfined.
func (in *Input) DeadLetter(ctx context.Context, unit *qmgr.Unit, hold queue.Hold, cause, application string) error {
	m, err := hold.Load()
	if err != nil {
		return err
	}
	if m.DeadLetter != nil {
		return fmt.Errorf("message %s is a dead letter already", m.MessageID)
	}
	if p := m.Publication; p != nil && topic.IsEvent(p.Topic) { // Those who read the dead-letter queue may not be allowed to read events.
		unit.Discard(hold)
		return nil
	}
	if qm := in.session.qm; qm.IsConfined(m, in.base, qm.DeadLetterQueue()) {
		if m.Persistence == message.Persistent {
			return qmgr.ErrConfined
		}
		unit.Discard(hold)
		return nil
	}
	from := route.Address{Queue: in.Queue, QMgr: in.session.qm.Name()}
	by := "application " + cmp.Or(application, "with no name")
	err = unit.DeadLetter(ctx, qmgr.Undeliverable{Message: m, To: from, Cause: reason.Errorf(reason.BackedOut, "%s", cause), By: by})
	if err == nil {
		unit.Discard(hold)
	}
	return err
}

// Browser reads a queue's messages in order, and leaves them there.
type Browser struct {
	*Handle
	session *Session
	opened  *queue.Browser
	tooLong error // Set once it has met a message that its channel does not carry.
}

// OpenBrowser reads a local queue, or an alias of one, from after the given key. The selector may be nil.
func (s *Session) OpenBrowser(name string, after queue.Key, match queue.Match, selector queue.Selector) (*Browser, error) {
	return s.openBrowser(name, nil, after, match, selector)
}

// OpenLeasedBrowser is OpenBrowser for the queue of a lease. A blank id names no lease.
func (s *Session) OpenLeasedBrowser(id, name string, after queue.Key, match queue.Match, selector queue.Selector) (b *Browser, err error) {
	if id == "" {
		return s.OpenBrowser(name, after, match, selector)
	}
	err = s.underLease(id, name, func(w *work) (err error) {
		b, err = s.openBrowser(name, w.lease, after, match, selector)
		return err
	})
	return b, err
}

func (s *Session) openBrowser(name string, under *lease, after queue.Key, match queue.Match, selector queue.Selector) (*Browser, error) {
	p, err := s.permitReading(auth.Browse, name, under)
	if err != nil {
		return nil, err
	}
	opened, err := s.qm.OpenBrowser(name, after, match, selector)
	if err != nil {
		return nil, err
	}
	return &Browser{s.newHandle(HandleStatus{Queue: name, Mode: ForBrowse}, p, func() {}), s, opened, nil}, nil
}

// HasNext reports whether Next would find a message now. It keeps none in memory.
func (b *Browser) HasNext(ctx context.Context, want queue.Want) (bool, error) {
	return b.opened.HasNext(ctx, want)
}

func (b *Browser) Next(ctx context.Context, want queue.Want) ([]queue.Browsed, error) {
	if err := cmp.Or(b.session.check(b.permit), b.tooLong); err != nil {
		return nil, err
	}
	found, err := b.opened.Next(ctx, want)
	if refusal := b.session.check(b.permit); refusal != nil {
		return nil, refusal
	}
	return b.passBrowsed(found, err)
}
