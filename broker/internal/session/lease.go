package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/through"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// lease keeps something open between requests, as a connection's handle would: a temporary queue, exclusive input
// or a non-durable subscription.
type lease struct {
	queue  string
	input  source // Nil unless the lease is for exclusive input.
	handle *Handle
	// selector is the one that the input was opened with. If it is blank, each get may have its own.
	selector string
	calls    int // Those under way that do not hold the work's lock, which guards this.
}

var errLeaseEnded = reason.Errorf(reason.ConnectionBroken, "the lease has ended, on request, by its time-out, by an administrator or by a restart: take a new one")

// LeaseExclusive opens a queue for the gets that name the lease. A selection applies to all of them.
func (s *Session) LeaseExclusive(name string, selection queue.Selection, timeout time.Duration) (id string, err error) {
	options := selection.Options()
	options.Exclusive = true
	in, err := s.OpenInput(name, options)
	if err != nil {
		return "", err
	}
	return s.addLease(&lease{queue: name, input: in.opened, handle: in.Handle, selector: selection.Text}, in.permit.Err, timeout)
}

// reselect prepares the lease's input for a get with the selection.
func (l *lease) reselect(selection queue.Selection) error {
	if l.selector != "" {
		if selection.Text != "" && selection.Text != l.selector {
			return InvalidError("the lease was taken with another selector: leave the selector out, or take a lease without one")
		}
		return nil
	}
	if cluster, isCluster := l.input.(*through.Input); isCluster {
		return cluster.Reselect(selection)
	}
	l.input.(*qmgr.Input).Reselect(selection)
	return nil
}

// LeaseTemporary keeps a temporary queue until the lease ends. After an error the queue is deleted.
func (s *Session) LeaseTemporary(q DynamicQueue, timeout time.Duration) (id string, err error) {
	return s.addLease(&lease{queue: q.Name, handle: q.Handle}, s.Principal().CheckTemporary, timeout)
}

// Lease keeps the subscription open until the lease ends. After an error it is closed.
func (sub *Subscription) Lease(timeout time.Duration) (id string, err error) {
	return sub.session.addLease(&lease{queue: sub.Destination().Queue, handle: sub.own}, sub.own.permit.Err, timeout)
}

// addLease keeps a handle open for as long as check passes.
func (s *Session) addLease(l *lease, check func() error, timeout time.Duration) (id string, err error) {
	l.handle.disown()
	w := &work{id: s.work.outcomes.newID(Lease), lease: l, timeout: timeout}
	if err := s.addWork(w, check); err != nil {
		l.handle.Close()
		return "", err
	}
	return w.id, nil
}

// underLease runs do on a lease for the named queue, which cannot time out meanwhile. Calls run side by side, as those
// that wait for different replies must, unless the lease has an input, which serves one at a time.
func (s *Session) underLease(id, name string, do func(*work) error) error {
	if err := s.Err(); err != nil {
		return err
	}
	var shared *work
	err := s.useWork(Lease, id, func(w *work) error {
		switch refusal := w.permit.Err(); {
		case refusal != nil:
			return refusal
		case w.lease.queue != name:
			return InvalidError(fmt.Sprintf("the lease is for the queue %s, not %s", w.lease.queue, object.Quote(name)))
		case w.lease.input != nil:
			return do(w)
		}
		shared = w
		w.lease.calls++
		return nil
	})
	if shared == nil {
		return err
	}
	defer func() {
		shared.mu.Lock()
		defer shared.mu.Unlock()
		shared.lease.calls--
		shared.restartTimeout()
	}()
	return do(shared)
}

// getUnderLease runs a get whose wait ends with the lease.
func (s *Session) getUnderLease(g Get) (taken Taken, err error) {
	err = s.underLease(g.Lease, g.Queue, func(w *work) (err error) {
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		defer context.AfterFunc(w.ctx, cancel)()
		taken, err = s.getFrom(ctx, g, w.lease)
		if err != nil && w.ctx.Err() != nil {
			return cmp.Or(w.permit.Err(), errLeaseEnded)
		}
		return err
	})
	return taken, err
}
