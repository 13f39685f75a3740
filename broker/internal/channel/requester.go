package channel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	callBackTimeout = 15 * time.Second
	// stableAfter is how long a connection that brings no batch must last for the retry schedule to start again.
	stableAfter = 10 * time.Second
)

// requester decides when a RQSTR channel calls its partner. A receiver then handles the messages, which arrive on that
// connection or on one that the partner makes.
type requester struct {
	attemptLoop
	admitted bool // Its last call got as far as a receiver. Only the requester's own goroutine uses it.
}

// requester returns a channel's requester, and starts it if need be. It runs until the channel is deleted, or until Close.
func (m *Manager) requester(name string) *requester {
	m.mu.Lock()
	defer m.mu.Unlock()
	q := m.requesters[name]
	if q == nil {
		q = &requester{attemptLoop: attemptLoop{manager: m, name: name, logger: m.logger.With("channel", name)}}
		q.status.current = Status{Name: name, Type: object.Requester, State: Inactive}
		m.requesters[name] = q
		m.tasks.Go(func(ctx context.Context) { q.loop(ctx, q.showIdle, q.runAttempt) })
	}
	return q
}

// dropRequester is dropSender for a requester.
func (m *Manager) dropRequester(q *requester) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if def, _ := m.qm.Catalog.Definition(object.Channels, q.name); !isRequester(def) {
		delete(m.requesters, q.name)
		q.exit()
	}
}

func (q *requester) showIdle() { q.status.setState(Inactive, nil) }

func (q *requester) runAttempt(a *attempt, _ *requesterCall) {
	if !q.manager.awaitReady(a.waiting) {
		return
	}
	def, _ := q.manager.qm.Catalog.Definition(object.Channels, q.name)
	control := q.manager.controls.of(q.name)
	q.status.update(func(s *Status) {
		if !isRequester(def) {
			*s = Status{Name: s.Name, Type: s.Type, State: Inactive}
		}
		s.ConnName, s.NextRetry = object.ConnName.Of(def), q.nextTry
	})
	switch {
	case !isRequester(def):
		q.manager.dropRequester(q)
	case !control.Started || control.Stopped || q.idle:
		q.showIdle()
		<-a.waiting.Done()
	case time.Now().Before(q.nextTry):
		q.status.setState(Retrying, q.failure)
		wake.Sleep(a.waiting, time.Until(q.nextTry))
	default:
		if q.failure == nil {
			q.status.setState(Requesting, nil)
		}
		q.scheduleNext(a, q.request(a, def))
	}
}

// request calls the partner. It returns why the connection ended, or nil if the wait for a call back was interrupted.
func (q *requester) request(a *attempt, def object.Definition) error {
	m := q.manager
	q.admitted = false
	var greeting hello
	callsBack := false
	q.status.doing.set(Connecting)
	conn, err := m.dialer.dial(a.sending, def, func(conn *frameConn) (err error) {
		if err = sendJSON(conn, frameHello, hello{Purpose: toRequest, Channel: q.name, QMgr: m.qm.Name(), QMID: m.qm.QMID()}); err == nil {
			greeting, err = readJSON[hello](conn, frameHello)
		}
		last, _ := errors.AsType[remoteCloseError](err)
		callsBack = last.CallBack
		switch {
		case callsBack:
			return nil
		case err != nil:
			return err
		case greeting.Channel != q.name || greeting.Purpose != toSend:
			return errors.New("protocol error: the partner answered for another channel")
		}
		conn.user = m.auth.PrincipalFor(object.MCAUser.Of(def), "channel "+q.name)
		return conn.checkIdentity(greeting.QMgr, greeting.QMID)
	})
	q.status.doing.clear()
	if err != nil {
		return err
	}
	if !callsBack {
		return q.receive(a, greeting, conn)
	}
	_ = conn.socket.Close()
	if wake.Sleep(a.waiting, callBackTimeout) {
		return fmt.Errorf("the sender has not called back: its CONNAME must lead to %s; see DISPLAY CHSTATUS('%s') there", m.qm.Name(), q.name)
	}
	return nil
}

func (q *requester) receive(a *attempt, greeting hello, conn *frameConn) error {
	defer conn.socket.Close()
	defer conn.closeWith(a.connected)()
	r, err := q.manager.admit(greeting, conn)
	if err != nil {
		conn.sayGoodbye(goodbye{Cause: err.Error()})
		return err
	}
	defer context.AfterFunc(a.sending, func() {
		if q.manager.tasks.Context().Err() == nil {
			r.end(errStopped)
		}
	})()
	q.satisfyRequests(a)
	q.admitted = true
	began := time.Now()
	last := r.serve()
	status := r.status.read()
	if status.Batches > 0 || time.Since(began) > stableAfter {
		q.retries, q.failure, q.events = retrySchedule{}, nil, reporter{}
	}
	status.State = Stopping
	q.status.update(func(s *Status) { *s = status })
	conn.sayGoodbye(last)
	return context.Cause(r.ctx)
}

// scheduleNext makes the requester idle, or schedules a retry, after a call that ended with err.
func (q *requester) scheduleNext(a *attempt, err error) {
	last, _ := errors.AsType[remoteCloseError](err)
	q.idle = last.Idle
	if q.idle || err == nil || a.sending.Err() != nil {
		q.failure = nil
		q.showIdle()
		return
	}
	now := time.Now()
	if (q.failure == nil || q.failure.Error() != err.Error()) && !q.retries.isExtra(now) {
		q.logger.Warn("channel is retrying", "error", err)
	}
	// A requester has no retry attributes. It keeps a sender's default schedule, which has no end in practice.
	q.nextTry, _ = q.retries.after(object.NewChannel(object.Sender, q.name), now, q.admitted || isNetworkError(err))
	q.failure = err
	q.reportFailure()
}
