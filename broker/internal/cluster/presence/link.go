package presence

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/wake"
)

// A call of callKind carries requests one way, and reports the other. A host reports on a queue when it is asked to watch it,
// and after each change.
const callKind = "consumers"

type (
	request map[string]bool // By queue: true to watch it, and false to stop.
	report  map[string]bool // By queue: whether it has a consumer.
)

const (
	maxRequestNames       = 10_000 // This keeps a request within what a call carries.
	firstRetry, lastRetry = 250 * time.Millisecond, 8 * time.Second
)

// link asks one host about all the queues that are watched there. The tracker's lock guards it.
type link struct {
	tracker *Tracker
	host    peer.Member
	stop    context.CancelFunc
	queues  map[string]*Queue
	unsent  request
	changed wake.Signal
	silent  bool // The host has not reported since a call failed, or since it was waited for in vain.
}

func (t *Tracker) linkTo(host peer.Member) *link {
	if t.links[host] == nil {
		ctx, stop := context.WithCancel(t.tasks.Context())
		l := &link{tracker: t, host: host, stop: stop, queues: make(map[string]*Queue), unsent: make(request), changed: wake.NewSignal()}
		t.links[host] = l
		t.tasks.Go(func(context.Context) { l.run(ctx) })
	}
	return t.links[host]
}

func (l *link) watch(q *Queue) {
	l.queues[q.name], l.unsent[q.name] = q, true
	l.changed.Notify()
}

func (l *link) forget(q *Queue) {
	l.record(q, route.ConsumersUnknown)
	delete(l.queues, q.name)
	l.unsent[q.name] = false
	l.changed.Notify()
	if len(l.queues) == 0 {
		delete(l.tracker.links, l.host)
		l.stop()
	}
}

func (l *link) record(q *Queue, consumers route.Consumers) {
	if q.reports[l.host.QMID] != consumers {
		q.reports[l.host.QMID] = consumers
		q.version.Add(1)
	}
}

// run keeps a call open. A failure is not logged, since the host's channel meets and reports the same.
func (l *link) run(ctx context.Context) {
	for pause := firstRetry; ctx.Err() == nil; pause = min(2*pause, lastRetry) {
		began := time.Now()
		if call, err := l.tracker.peers.Open(ctx, l.host, callKind); err == nil {
			converse(ctx, call, l.changed, l.nextRequest, l.apply)
		}
		l.startOver()
		if time.Since(began) > lastRetry {
			pause = firstRetry
		}
		wake.Sleep(ctx, pause)
	}
}

func (l *link) nextRequest() request {
	l.tracker.mu.Lock()
	defer l.tracker.mu.Unlock()
	next := make(request)
	for name, watch := range l.unsent {
		if len(next) == maxRequestNames {
			l.changed.Notify()
			break
		}
		next[name] = watch
		delete(l.unsent, name)
	}
	return next
}

func (l *link) apply(r report) bool {
	defer l.tracker.reported.Notify()
	l.tracker.mu.Lock()
	defer l.tracker.mu.Unlock()
	l.silent = false
	for name, served := range r {
		if q := l.queues[name]; q != nil {
			l.record(q, consumersOf(served))
		}
	}
	return true
}

// startOver forgets what the host has reported, and has the next call ask about every queue.
func (l *link) startOver() {
	defer l.tracker.reported.Notify()
	l.tracker.mu.Lock()
	defer l.tracker.mu.Unlock()
	l.silent = true
	clear(l.unsent)
	for _, q := range l.queues {
		l.record(q, route.ConsumersUnknown)
		l.watch(q)
	}
}

// converse sends what next returns after each signal, and passes what arrives to apply. It closes the call once either end has
// finished, or apply returns false.
func converse[Out, In ~map[string]bool](ctx context.Context, call *peer.Call, changed wake.Signal, next func() Out, apply func(In) bool) {
	ctx, cancel := context.WithCancel(ctx)
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		defer cancel()
		for changed.Wait(ctx) {
			if out := next(); len(out) > 0 && call.Send(out) != nil {
				return
			}
		}
	}()
	for {
		var in In
		if call.Receive(ctx, &in) != nil || !apply(in) {
			break
		}
	}
	cancel()
	<-sent
	call.Close()
}
