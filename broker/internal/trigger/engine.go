// Package trigger writes trigger messages, and starts triggered channels.
//
// Events arrive under a queue's lock, so they are only recorded. One goroutine then reads the queue's current status
// and decides, which is why no order of events can leave messages without a trigger.
//
// engine.go has the events and that goroutine, rule.go the decision, and fire.go the trigger message. initq.go tracks
// the trigger monitors of each initiation queue, and source.go feeds a monitor that runs inside the queue manager.
package trigger

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// Channels starts the named channel or, if the name is blank, the one that serves the transmission queue.
type Channels interface {
	Trigger(channel, xmitq string) error
}

type Config struct {
	QMgr     *qmgr.Manager
	Channels Channels
	Logger   hclog.Logger
}

// Engine triggers the queues of one queue manager.
type Engine struct {
	Config
	triggered sync.Map     // It maps names to *triggeredQueue. Other queues cost only a miss here and in initQs.
	initQs    sync.Map     // It maps names to *initQ.
	interval  atomic.Int64 // TRIGINT, as a time.Duration.

	mu      sync.Mutex // It is taken under queues' locks, so nothing is called while it is held.
	pending []*triggeredQueue
	wake    wake.Signal

	running *background.Group
}

// triggeredQueue is the state of one queue that has TRIGGER. A change to its rule replaces it.
type triggeredQueue struct {
	rule
	initiation *initQ
	lastFired  atomic.Int64 // In Unix milliseconds, for TRIGINT.

	// Guarded by Engine.mu.
	events    events
	isPending bool

	// Only the engine's goroutine uses these.
	history     history
	timer       *time.Timer
	lastMessage message.ID
	lastError   string // The error that was last logged.
}

// Start also triggers the queues that hold messages already. No operator may change a definition meanwhile.
func Start(config Config) *Engine {
	e := &Engine{Config: config, wake: wake.NewSignal()}
	e.QMgr.Observe(e.observe)
	e.QMgr.Catalog.Watch(e.redefine)
	for _, def := range append(e.QMgr.Catalog.Definitions(object.Queues), e.QMgr.Catalog.QMgrDefinition()) {
		e.redefine(object.Definition{}, def)
	}
	e.running = background.Start(e.run)
	return e
}

// Close returns when no more triggers will fire.
func (e *Engine) Close() { e.running.Stop() }

// redefine follows a change to a queue's rule, or to TRIGINT.
func (e *Engine) redefine(before, after object.Definition) {
	if after.Type() == object.QMgr {
		e.interval.Store(int64(object.TriggerInterval.Of(after)) * int64(time.Millisecond))
	}
	old, now := ruleOf(before), ruleOf(after)
	if old == now {
		return
	}
	if found, was := e.triggered.LoadAndDelete(old.queue); was {
		tq := found.(*triggeredQueue)
		e.locked(func() {
			delete(tq.initiation.queues, tq)
			delete(tq.initiation.waiting, tq)
		})
	}
	if now != (rule{}) {
		tq := &triggeredQueue{rule: now, initiation: e.initQNamed(now.initQ), events: events{requested: true}}
		tq.lastFired.Store(time.Now().UnixMilli())
		e.triggered.Store(now.queue, tq)
		e.locked(func() {
			tq.initiation.queues[tq] = true
			e.schedule(tq)
		})
	}
}

// Retrigger repeats a trigger whose program did not do its work. It turns a DEPTH trigger back on, as that program would have.
func (e *Engine) Retrigger(name string) error {
	if found, ok := e.triggered.Load(name); ok {
		tq := found.(*triggeredQueue)
		e.locked(func() {
			tq.events.requested = true
			e.schedule(tq)
		})
		return nil
	}
	if def, _ := e.QMgr.Catalog.Definition(object.Queues, name); def.Type() != object.QLocal || object.TriggerType.Of(def) != object.TriggerOnDepth {
		return reason.Errorf(reason.OptionNotValidForType, "%s is not a triggered queue: give it TRIGGER and GET(ENABLED)", object.Quote(name))
	}
	return e.QMgr.Catalog.Alter(object.Queues, name, func(def object.Definition) object.Definition {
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

// observe is called under the queue's lock.
func (e *Engine) observe(event queue.Event) {
	if found, ok := e.triggered.Load(event.Queue); ok {
		e.noteEvent(found.(*triggeredQueue), event)
	}
	if event.Kind == queue.Arrived {
		return
	}
	if found, ok := e.initQs.Load(event.Queue); ok {
		e.noteMonitor(found.(*initQ), event)
	}
}

// noteEvent records the last reader's close, or a put that can cause a trigger.
func (e *Engine) noteEvent(tq *triggeredQueue, event queue.Event) {
	counts := event.Kind == queue.Arrived && event.Priority >= tq.priority
	every := tq.kind == object.TriggerOnEvery
	if event.Kind != queue.LastInputClosed && (!counts || !every && !e.meetsCondition(tq, event)) {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case !counts:
		tq.events.requested, tq.events.closed = false, time.Now()
	case every:
		tq.events.puts++
	default:
		tq.events.requested = true
	}
	e.schedule(tq)
}

// meetsCondition reports whether a put meets the trigger condition of a FIRST or DEPTH queue.
func (e *Engine) meetsCondition(tq *triggeredQueue, put queue.Event) bool {
	return put.Inputs == 0 && (put.AtLeast[tq.priority] == tq.threshold ||
		tq.kind == object.TriggerOnFirst && time.Since(time.UnixMilli(tq.lastFired.Load())) >= time.Duration(e.interval.Load()))
}

// schedule is called with mu held.
func (e *Engine) schedule(tq *triggeredQueue) {
	if !tq.isPending {
		tq.isPending = true
		e.pending = append(e.pending, tq)
		e.wake.Notify()
	}
}

func (e *Engine) run(ctx context.Context) {
	for e.wake.Wait(ctx) {
		var batch []*triggeredQueue
		e.locked(func() { batch, e.pending = e.pending, nil })
		for _, tq := range batch {
			if tq.timer != nil {
				tq.timer.Stop()
			}
			if after := e.examine(ctx, tq); after > 0 {
				tq.timer = time.AfterFunc(after, func() { e.locked(func() { e.schedule(tq) }) })
			}
		}
	}
}

// examine fires the triggers that are due, and returns how soon to examine the queue again. Zero means at the next event.
func (e *Engine) examine(ctx context.Context, tq *triggeredQueue) time.Duration {
	// The events are taken before the status, so that the status is never the older of the two.
	var recent events
	e.locked(func() {
		recent, tq.events = tq.events, events{}
		tq.isPending = false
	})
	status, exists := e.QMgr.QueueStatus(tq.queue)
	if current, _ := e.triggered.Load(tq.queue); current != tq || !exists {
		return 0
	}
	h, now := &tq.history, time.Now()
	// A put that could not be triggered at once needs its trigger only while its message is on the queue.
	h.untriggeredPuts = min(h.untriggeredPuts, status.AtLeast[tq.priority])
	h.addEvents(recent)
	d := h.decide(tq.rule, status, now)
	if d.triggers == 0 {
		return d.after
	}
	// The status may show a close that came after the events were taken. That close has scheduled another examination.
	var overtaken bool
	e.locked(func() { overtaken = !tq.events.closed.IsZero() })
	if overtaken && h.untriggeredPuts == 0 {
		return 0
	}
	trigger, err := buildTrigger(e.QMgr.Catalog, tq.rule)
	if err != nil {
		return e.fail(tq, err)
	}
	if !tq.startsChannel() && !e.hasMonitor(tq, now) {
		return 0
	}
	if h.untriggeredPuts == 0 && e.hasUnreadTrigger(tq) {
		h.requested, h.fired = false, now // The trigger message that no monitor has taken yet serves for this trigger too.
		tq.lastFired.Store(now.UnixMilli())
		return max(h.pause, recheck)
	}
	if err := e.fire(ctx, tq, trigger, d); err != nil {
		return e.fail(tq, err)
	}
	h.noteFiring(status, now, time.Duration(e.interval.Load()))
	tq.lastFired.Store(now.UnixMilli())
	tq.lastError = ""
	return h.pause
}

// fail logs each cause once, and has the trigger tried again.
func (e *Engine) fail(tq *triggeredQueue, err error) time.Duration {
	if cause := err.Error(); cause != tq.lastError {
		tq.lastError = cause
		e.Logger.Warn("cannot trigger a queue, and will keep trying", "queue", tq.queue, "error", cause)
	}
	return recheck
}
