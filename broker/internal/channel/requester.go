package channel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/mq/object"
)

const (
	callBackTimeout = 15 * time.Second
	// provenAfter is how long a connection that brings no batch must last for the retries to start afresh.
	provenAfter = 10 * time.Second
)

// requester decides when a RQSTR channel calls. What then arrives, on that connection or on one that the
// partner makes, is a receiver's work.
type requester struct {
	turns
	manager *Manager
	name    string
	logger  hclog.Logger
	gauge   gauge

	// Only the goroutine uses these.
	exit     context.CancelFunc
	admitted bool // Its last call got as far as a receiver.
	retries  retries
	nextTry  time.Time
	failure  error
	resting  bool // Its partner has disconnected on purpose, or does the calling.
}

// requester returns a channel's requester, which runs from its first mention until it is deleted, or until Close.
func (m *Manager) requester(name string) *requester {
	m.mu.Lock()
	defer m.mu.Unlock()
	q := m.requesters[name]
	if q == nil {
		q = &requester{manager: m, name: name, logger: m.logger.With("channel", name)}
		q.gauge.status = Status{Name: name, Type: object.Requester, State: Inactive}
		m.requesters[name] = q
		if m.ctx.Err() == nil {
			m.running.Go(func() { q.run(m.ctx) })
		}
	}
	return q
}

// dropRequester is dropSender for a requester.
func (m *Manager) dropRequester(name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if def, _ := m.qm.Definition(object.Channels, name); requests(def) {
		return false
	}
	delete(m.requesters, name)
	return true
}

func (q *requester) run(ctx context.Context) {
	ctx, q.exit = context.WithCancel(ctx)
	defer q.exit()
	q.eachTurn(ctx, func() { q.gauge.setState(Inactive, nil) }, q.takeTurn)
}

func (q *requester) takeTurn(t *turn, asked wishes) {
	if asked.restart || asked.rest || asked.retry {
		q.retries, q.nextTry, q.failure = retries{}, time.Time{}, nil
	}
	q.resting = asked.rest || q.resting && !asked.restart
	if !q.manager.awaitReady(t.waiting) {
		return
	}
	def, _ := q.manager.qm.Definition(object.Channels, q.name)
	given := q.manager.orders.of(q.name)
	q.gauge.update(func(s *Status) {
		if !requests(def) {
			*s = Status{Name: s.Name, Type: s.Type, State: Inactive}
		}
		s.ConnName, s.NextRetry = object.ConnName.Of(def), q.nextTry
	})
	switch {
	case !requests(def):
		if q.manager.dropRequester(q.name) {
			q.exit()
		}
	case !given.Started || given.Stopped || q.resting:
		q.gauge.setState(Inactive, nil)
		<-t.waiting.Done()
	case time.Now().Before(q.nextTry):
		q.gauge.setState(Retrying, q.failure)
		waitUntil(t.waiting, q.nextTry)
	default:
		if q.failure == nil {
			q.gauge.setState(Requesting, nil)
		}
		q.conclude(t, q.request(t, def))
	}
}

// waitUntil reports whether the moment came before ctx ended.
func waitUntil(ctx context.Context, moment time.Time) bool {
	timer := time.NewTimer(time.Until(moment))
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-ctx.Done():
		return false
	}
}

// request returns why its connection ended, or nil if the wait for a call back was cut short.
func (q *requester) request(t *turn, def object.Definition) error {
	m := q.manager
	q.admitted = false
	var greeting hello
	callsBack := false
	l, err := m.dial(t.sending, def, func(l *line) (err error) {
		if err = sendJSON(l, frameHello, hello{Purpose: toRequest, Channel: q.name, QMgr: m.qm.Name(), QMID: m.qm.QMID()}); err == nil {
			greeting, err = readJSON[hello](l, frameHello)
		}
		last, _ := errors.AsType[farewell](err)
		callsBack = last.CallBack
		if callsBack {
			return nil
		}
		if err == nil && (greeting.Channel != q.name || greeting.Purpose != toSend) {
			return errors.New("protocol error: the partner answered for another channel")
		}
		l.user = m.auth.Acting(object.MCAUser.Of(def), "channel "+q.name)
		if err == nil {
			err = l.identify(greeting.QMgr, greeting.QMID)
		}
		return err
	})
	if err != nil {
		return err
	}
	if !callsBack {
		return q.receive(t, greeting, l)
	}
	_ = l.conn.Close()
	if waitUntil(t.waiting, time.Now().Add(callBackTimeout)) {
		return fmt.Errorf("the sender has not called back: its CONNAME must lead to %s; see DISPLAY CHSTATUS('%s') there", m.qm.Name(), q.name)
	}
	return nil
}

func (q *requester) receive(t *turn, greeting hello, l *line) error {
	defer l.conn.Close()
	defer l.closeWith(t.connected)()
	r, err := q.manager.admit(greeting, l)
	if err != nil {
		l.part(goodbye{Cause: err.Error()})
		return err
	}
	defer context.AfterFunc(t.sending, func() {
		if q.manager.ctx.Err() == nil {
			r.end(errStopped)
		}
	})()
	q.fulfil(t)
	q.admitted = true
	began := time.Now()
	last := r.serve(greeting)
	status := r.gauge.read()
	if status.Batches > 0 || time.Since(began) > provenAfter {
		q.retries, q.failure = retries{}, nil
	}
	status.State = Stopping
	q.gauge.update(func(s *Status) { *s = status })
	l.part(last)
	return context.Cause(r.ctx)
}

func (q *requester) conclude(t *turn, err error) {
	last, _ := errors.AsType[farewell](err)
	q.resting = last.Idle
	if q.resting || err == nil || t.sending.Err() != nil {
		q.failure = nil
		q.gauge.setState(Inactive, nil)
		return
	}
	now := time.Now()
	if (q.failure == nil || q.failure.Error() != err.Error()) && !q.retries.isExtra(now) {
		q.logger.Warn("channel is retrying", "error", err)
	}
	// A requester has no retry attributes. It keeps a sender's default schedule, which has no end in practice.
	q.nextTry, _ = q.retries.after(object.NewChannel(object.Sender, q.name), now, q.admitted || isNetworkError(err))
	q.failure = err
}
