package session

import (
	"context"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// lease keeps something open between requests, as a connection's handle would: a temporary queue, exclusive input
// or a non-durable subscription.
type lease struct {
	queue  string
	input  *qmgr.Input // Nil unless the lease is for exclusive input.
	handle *Handle
}

var errLeaseEnded = reason.Errorf(reason.ConnectionBroken, "the lease has ended, on request, by its time-out or by a restart: take a new one")

func (s *Session) LeaseExclusive(name string, timeout time.Duration) (id string, err error) {
	in, err := s.OpenInput(name, qmgr.InputOptions{Exclusive: true})
	if err != nil {
		return "", err
	}
	return s.addLease(&lease{name, in.opened, in.Handle}, timeout)
}

// LeaseTemporary keeps a temporary queue until the lease ends. After an error the queue is deleted.
func (s *Session) LeaseTemporary(q DynamicQueue, timeout time.Duration) (id string, err error) {
	return s.addLease(&lease{queue: q.Name, handle: q.Handle}, timeout)
}

// Lease keeps the subscription open until the lease ends. After an error it is closed.
func (sub *Subscription) Lease(timeout time.Duration) (id string, err error) {
	return sub.session.addLease(&lease{queue: sub.Destination().Queue, handle: sub.own}, timeout)
}

func (s *Session) addLease(l *lease, timeout time.Duration) (id string, err error) {
	l.handle.disown()
	w := &work{id: s.work.outcomes.newID(Lease), lease: l, timeout: timeout}
	if err = s.Err(); err == nil {
		err = s.work.add(w)
	}
	if err != nil {
		l.handle.Close()
		return "", err
	}
	return w.id, nil
}

// getUnderLease runs a get during which the lease cannot time out. Releasing the lease ends the get's wait.
func (s *Session) getUnderLease(g Get) (taken Taken, err error) {
	err = s.work.use(Lease, g.Lease, func(w *work) (err error) {
		if w.lease.queue != g.Queue {
			return InvalidError(fmt.Sprintf("the lease is for the queue %s, not %s", w.lease.queue, object.Quote(g.Queue)))
		}
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		defer context.AfterFunc(w.ctx, cancel)()
		taken, err = s.get(ctx, g, w.lease.input)
		if err != nil && w.ctx.Err() != nil {
			return errLeaseEnded
		}
		return err
	})
	return taken, err
}
