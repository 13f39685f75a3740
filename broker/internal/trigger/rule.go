package trigger

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// An HTTP get opens and closes its queue, so a close does not show that the reader has gone. Only time does.
const (
	// readerLinger is how long messages sit after a close before they count as left behind.
	readerLinger = 2 * time.Second
	// putLinger is how long a new message waits for a reader that has just closed.
	putLinger = 250 * time.Millisecond
	// monitorLinger is the absence after which a monitor counts as gone, unless it left with a message.
	monitorLinger = 10 * time.Second
	// recheck is the time between looks at what no event reports, such as the end of a unit of work.
	recheck = time.Second
)

// The pause before a trigger that achieved nothing is repeated starts at TRIGINT, within the first two bounds, and
// doubles up to the third.
const (
	minFirstPause = time.Second
	maxFirstPause = 5 * time.Second
	maxPause      = 30 * time.Second
)

// rule is all that a queue's definition says about triggering.
type rule struct {
	queue    string
	kind     object.TriggerKind
	priority int
	enough   int
	initQ    string
	process  string
	data     string
	xmitQ    bool
}

// ruleOf returns the zero rule for a definition that never triggers.
func ruleOf(def object.Definition) rule {
	kind := object.TriggerType.Of(def)
	if def.Type() != object.QLocal || !object.Trigger.Of(def) || kind == object.TriggerOnNone || !object.Get.Of(def) {
		return rule{}
	}
	r := rule{
		queue: def.Name(), kind: kind, priority: object.TriggerPriority.Of(def), enough: 1,
		initQ: object.InitQ.Of(def), process: object.ProcessName.Of(def), data: object.TriggerData.Of(def),
		xmitQ: object.Usage.Of(def) == object.UsageXmitQ,
	}
	if kind == object.TriggerOnDepth {
		r.enough = object.TriggerDepth.Of(def)
	}
	return r
}

func (r rule) startsChannel() bool { return r.initQ == object.ChannelInitQ }

// news is what has happened to a queue since it was last looked at.
type news struct {
	puts       int       // Of an EVERY queue.
	called     bool      // By a put since the last close, or by a new definition.
	closed     time.Time // The last reader's close.
	newMonitor bool
}

// history is what is remembered of a queue from one look to the next.
type history struct {
	owed       int  // Puts on an EVERY queue that have had no trigger.
	called     bool // As in news, until a trigger or a reader answers.
	abandoned  bool // A reader has gone, or a monitor has come, since the last trigger.
	readerSeen time.Time
	fired      time.Time
	getsThen   uint64 // The queue's count of gets at that time.
	pause      time.Duration
}

func (h *history) learn(n news) {
	if !n.closed.IsZero() {
		h.called, h.abandoned, h.readerSeen = false, true, n.closed
	}
	if n.newMonitor {
		h.abandoned, h.pause = true, 0
	}
	h.owed += n.puts
	h.called = h.called || n.called
}

// verdict is to write triggers, or to look again after a time, or (if zero) to wait for an event.
type verdict struct {
	triggers  int
	tentative bool // A program may still be at work on the queue.
	after     time.Duration
}

// judge reads no clock and takes no lock.
func (h *history) judge(r rule, status qmgr.QueueStatus, now time.Time) verdict {
	switch {
	case h.owed > 0:
		return verdict{triggers: h.owed}
	case status.AtLeast[r.priority] < r.enough || status.Inputs > 0:
		h.called, h.abandoned = false, false
		return verdict{}
	case status.UncommittedGets > 0:
		h.called, h.abandoned, h.readerSeen = false, true, now
		return verdict{after: recheck}
	case r.kind == object.TriggerOnEvery && !h.called && !h.abandoned:
		return verdict{}
	}
	due, tentative := h.readerSeen.Add(readerLinger), true
	if h.called {
		due, tentative = h.readerSeen.Add(putLinger), now.Before(due)
	} else if repeat := h.fired.Add(h.pause); status.Gets == h.getsThen && repeat.After(due) {
		due = repeat
	}
	if now.Before(due) {
		return verdict{after: due.Sub(now)}
	}
	// A DEPTH trigger is not repeated, so no monitor may pass over it.
	return verdict{triggers: 1, tentative: tentative && r.kind != object.TriggerOnDepth}
}

// noteFiring lengthens the pause if the last trigger achieved nothing.
func (h *history) noteFiring(status qmgr.QueueStatus, now time.Time, interval time.Duration) {
	if h.called || h.pause == 0 || status.Gets != h.getsThen {
		h.pause = min(max(interval, minFirstPause), maxFirstPause)
	} else {
		h.pause = min(2*h.pause, maxPause)
	}
	h.called, h.abandoned, h.fired, h.getsThen = false, false, now, status.Gets
}
