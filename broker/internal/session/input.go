package session

import (
	"context"
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type Input struct {
	*Handle
	Queue   string // The name that was opened.
	session *Session
	opened  *qmgr.Input
}

// OpenInput opens a local queue, or an alias of one, for gets.
func (s *Session) OpenInput(name string, options qmgr.InputOptions) (*Input, error) {
	if err := s.checkQueue(auth.Get, name); err != nil {
		return nil, err
	}
	return s.openInput(name, options)
}

// openInput is for callers that have checked the authority.
func (s *Session) openInput(name string, options qmgr.InputOptions) (*Input, error) {
	opened, err := s.qm.OpenInput(name, options)
	if err != nil {
		return nil, err
	}
	return &Input{s.newHandle(HandleStatus{Queue: name, Mode: ForInput}, opened.Close), name, s, opened}, nil
}

// Take holds the next messages. Each stays on the queue until the caller releases it, or commits its removal.
func (in *Input) Take(ctx context.Context, options qmgr.TakeOptions) ([]qmgr.Delivery, error) {
	if err := in.session.Err(); err != nil {
		return nil, err
	}
	return in.opened.Take(ctx, options)
}

// Exclude keeps a message from being given to this handle again.
func (in *Input) Exclude(hold queue.Hold) { in.opened.Exclude(hold) }

// DeadLetter moves a message that the application has rejected to the dead-letter queue, when the unit commits.
// After an error the caller still holds the message.
func (in *Input) DeadLetter(ctx context.Context, unit *qmgr.Unit, hold queue.Hold, cause, application string) error {
	m, err := hold.Load()
	if err != nil {
		return err
	}
	if m.DeadLetter != nil {
		return fmt.Errorf("message %s is a dead letter already", m.MessageID)
	}
	from := route.Address{Queue: in.Queue, QMgr: in.session.qm.Name()}
	err = unit.DeadLetter(ctx, qmgr.Undeliverable{Message: m, To: from, Cause: reason.Errorf(reason.BackedOut, "%s", cause), By: application})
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
}

// OpenBrowser reads a local queue, or an alias of one, from after the given key. The selector may be nil.
func (s *Session) OpenBrowser(name string, after queue.Key, match queue.Match, selector queue.Selector) (*Browser, error) {
	if err := s.checkQueue(auth.Browse, name); err != nil {
		return nil, err
	}
	opened, err := s.qm.OpenBrowser(name, after, match, selector)
	if err != nil {
		return nil, err
	}
	return &Browser{s.newHandle(HandleStatus{Queue: name, Mode: ForBrowse}, func() {}), s, opened}, nil
}

// HasNext reports whether Next would find a message now. It keeps none in memory.
func (b *Browser) HasNext(ctx context.Context) (bool, error) { return b.opened.HasNext(ctx) }

func (b *Browser) Next(ctx context.Context, want queue.Want) ([]queue.Browsed, error) {
	if err := b.session.Err(); err != nil {
		return nil, err
	}
	return b.opened.Next(ctx, want)
}
