// Package trigger writes trigger messages, and starts triggered channels.
//
// Events arrive under a queue's lock, so they are only noted. One goroutine then looks at the queue as it is and
// decides, which is why no order of events can leave messages without a trigger.
package trigger

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Channels starts a channel, or with no name the one that serves the transmission queue.
type Channels interface {
	Trigger(channel, xmitq string) error
}

// Config names the parts that triggering works with.
type Config struct {
	QMgr     *qmgr.Manager
	Channels Channels
	Logger   hclog.Logger
}

// Engine triggers the queues of one queue manager.
type Engine struct {
	Config
	triggered sync.Map     // Of *watched, by name. A miss here and in initQs is all that other queues cost.
	initQs    sync.Map     // Of *initQ, by name.
	interval  atomic.Int64 // TRIGINT, as a time.Duration.

	mu      sync.Mutex // Taken under queues' locks, so nothing is called while it is held.
	pending []*watched
	wake    chan struct{}

	stop context.CancelFunc
	done chan struct{}
}

// watched is a triggered queue. A change to its rule makes a new one.
type watched struct {
	rule
	initiation *initQ
	lastFired  atomic.Int64 // In Unix milliseconds, for TRIGINT.

	// Guarded by Engine.mu.
	news      news
	isPending bool

	// The goroutine's own.
	history     history
	timer       *time.Timer
	lastMessage message.ID
	fault       string // As last logged.
}

// Start also triggers the queues that hold messages already. No operator may change a definition meanwhile.
func Start(config Config) *Engine {
	ctx, stop := context.WithCancel(context.Background())
	e := &Engine{Config: config, wake: make(chan struct{}, 1), stop: stop, done: make(chan struct{})}
	e.QMgr.Observe(e.observe)
	e.QMgr.Watch(e.redefine)
	for _, def := range append(e.QMgr.Definitions(object.Queues), e.QMgr.QMgrDefinition()) {
		e.redefine(object.Definition{}, def)
	}
	go e.run(ctx)
	return e
}

// Close returns when no more triggers will fire.
func (e *Engine) Close() {
	e.stop()
	<-e.done
}

func (e *Engine) redefine(before, after object.Definition) {
	if after.Type() == object.QMgr {
		e.interval.Store(int64(object.TriggerInterval.Of(after)) * int64(time.Millisecond))
	}
	old, now := ruleOf(before), ruleOf(after)
	if old == now {
		return
	}
	if found, was := e.triggered.LoadAndDelete(old.queue); was {
		w := found.(*watched)
		e.locked(func() {
			delete(w.initiation.queues, w)
			delete(w.initiation.parked, w)
		})
	}
	if now != (rule{}) {
		w := &watched{rule: now, initiation: e.initQNamed(now.initQ), news: news{called: true}}
		w.lastFired.Store(time.Now().UnixMilli())
		e.triggered.Store(now.queue, w)
		e.locked(func() {
			w.initiation.queues[w] = true
			e.schedule(w)
		})
	}
}

// Again makes good a trigger that achieved nothing. It turns a DEPTH trigger back on, as the program would have.
func (e *Engine) Again(name string) error {
	if found, ok := e.triggered.Load(name); ok {
		w := found.(*watched)
		e.locked(func() {
			w.news.called = true
			e.schedule(w)
		})
		return nil
	}
	if def, _ := e.QMgr.Definition(object.Queues, name); def.Type() != object.QLocal || object.TriggerType.Of(def) != object.TriggerOnDepth {
		return reason.Errorf(reason.OptionNotValidForType, "%s is not a triggered queue: give it TRIGGER and GET(ENABLED)", object.Quote(name))
	}
	return e.QMgr.Amend(object.Queues, name, func(def object.Definition) object.Definition {
		if def.Type() != object.QLocal {
			return def
		}
		return object.Trigger.With(def, true)
	})
}

func (e *Engine) locked(do func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	do()
}

func (e *Engine) observe(event qmgr.QueueEvent) {
	if found, ok := e.triggered.Load(event.Queue); ok {
		e.noteEvent(found.(*watched), event)
	}
	if event.Kind == queue.Arrived {
		return
	}
	if found, ok := e.initQs.Load(event.Queue); ok {
		e.noteMonitor(found.(*initQ), event)
	}
}

func (e *Engine) noteEvent(w *watched, event qmgr.QueueEvent) {
	counts := event.Kind == queue.Arrived && event.Priority >= w.priority
	every := w.kind == object.TriggerOnEvery
	if event.Kind != queue.LastInputClosed && (!counts || !every && !e.callsForTrigger(w, event)) {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case !counts:
		w.news.called, w.news.closed = false, time.Now()
	case every:
		w.news.puts++
	default:
		w.news.called = true
	}
	e.schedule(w)
}

// callsForTrigger judges a put on a FIRST or DEPTH queue.
func (e *Engine) callsForTrigger(w *watched, put qmgr.QueueEvent) bool {
	return put.Inputs == 0 && (put.AtLeast[w.priority] == w.enough ||
		w.kind == object.TriggerOnFirst && time.Since(time.UnixMilli(w.lastFired.Load())) >= time.Duration(e.interval.Load()))
}

// schedule is called with mu held.
func (e *Engine) schedule(w *watched) {
	if !w.isPending {
		w.isPending, e.pending = true, append(e.pending, w)
		select {
		case e.wake <- struct{}{}:
		default:
		}
	}
}

func (e *Engine) run(ctx context.Context) {
	defer close(e.done)
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.wake:
		}
		var batch []*watched
		e.locked(func() { batch, e.pending = e.pending, nil })
		for _, w := range batch {
			if w.timer != nil {
				w.timer.Stop()
			}
			if after := e.examine(ctx, w); after > 0 {
				w.timer = time.AfterFunc(after, func() { e.locked(func() { e.schedule(w) }) })
			}
		}
	}
}

// examine fires what is due, and returns when to look again. Zero leaves that to an event.
func (e *Engine) examine(ctx context.Context, w *watched) time.Duration {
	// The news is taken before the status, so that the status is never the older of the two.
	var n news
	e.locked(func() { n, w.news, w.isPending = w.news, news{}, false })
	status, exists := e.QMgr.QueueStatus(w.queue)
	if current, _ := e.triggered.Load(w.queue); current != w || !exists {
		return 0
	}
	h, now := &w.history, time.Now()
	// What could not be triggered at once is owed only while its message is there.
	h.owed = min(h.owed, status.AtLeast[w.priority])
	h.learn(n)
	v := h.judge(w.rule, status, now)
	if v.triggers == 0 {
		return v.after
	}
	var overtaken bool // By a close that the status shows and the news did not. That has scheduled another look.
	e.locked(func() { overtaken = !w.news.closed.IsZero() })
	if overtaken && h.owed == 0 {
		return 0
	}
	trigger, err := e.compose(w.rule)
	if err != nil {
		return e.fail(w, err)
	}
	if !w.startsChannel() && !e.hasMonitor(w, now) {
		return 0
	}
	if h.owed == 0 && e.isWaiting(w) {
		h.called, h.fired = false, now // The message that no monitor has taken yet stands for this one too.
		w.lastFired.Store(now.UnixMilli())
		return max(h.pause, recheck)
	}
	if err := e.fire(ctx, w, trigger, v); err != nil {
		return e.fail(w, err)
	}
	h.noteFiring(status, now, time.Duration(e.interval.Load()))
	w.lastFired.Store(now.UnixMilli())
	w.fault = ""
	return h.pause
}

// fail logs each cause once, and has the trigger tried again.
func (e *Engine) fail(w *watched, err error) time.Duration {
	if cause := err.Error(); cause != w.fault {
		w.fault = cause
		e.Logger.Warn("cannot trigger a queue, and will keep trying", "queue", w.queue, "error", cause)
	}
	return recheck
}
