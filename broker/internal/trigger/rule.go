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
	// monitorLinger is how long after a close a monitor counts as gone, unless it took a message.
	monitorLinger = 10 * time.Second
	// recheck is the time between checks of what no event reports, such as the end of a unit of work.
	recheck = time.Second
)

// A trigger after which no message is got is repeated after a pause. The pause starts at TRIGINT, kept within the first
// two bounds, and doubles up to the third.
const (
	minFirstPause = time.Second
	maxFirstPause = 5 * time.Second
	maxPause      = 30 * time.Second
)

// rule is all that a queue's definition says about triggering.
type rule struct {
	queue     string
	kind      object.TriggerKind
	priority  int
	threshold int // The number of messages that meets the condition.
	initQ     string
	process   string
	data      string
	xmitQ     bool
}

// ruleOf returns the zero rule for a definition that never triggers.
func ruleOf(def object.Definition) rule {
	kind := object.TriggerType.Of(def)
	if def.Type() != object.QLocal || !object.Trigger.Of(def) || kind == object.TriggerOnNone || !object.Get.Of(def) {
		return rule{}
	}
	r := rule{
		queue: def.Name(), kind: kind, priority: object.TriggerPriority.Of(def), threshold: 1,
		initQ: object.InitQ.Of(def), process: object.ProcessName.Of(def), data: object.TriggerData.Of(def),
		xmitQ: object.Usage.Of(def) == object.UsageXmitQ,
	}
	if kind == object.TriggerOnDepth {
		r.threshold = object.TriggerDepth.Of(def)
	}
	return r
}

func (r rule) startsChannel() bool { return r.initQ == object.ChannelInitQ }

// events is what has happened to a queue since it was last examined.
type events struct {
	puts       int       // It counts the puts on an EVERY queue.
	requested  bool      // A put since the last close, or a new definition, asks for a trigger.
	closed     time.Time // When the last reader closed the queue.
	newMonitor bool
}

// history is what is remembered about a queue from one examination to the next.
type history struct {
	untriggeredPuts int  // Puts on an EVERY queue that have had no trigger.
	requested       bool // A trigger was asked for, and since then none has fired and no reader has come.
	abandoned       bool // A reader has gone, or a monitor has come, since the last trigger.
	readerSeen      time.Time
	fired           time.Time
	getsThen        uint64 // The queue's count of gets at that time.
	pause           time.Duration
}

func (h *history) addEvents(recent events) {
	if !recent.closed.IsZero() {
		h.requested, h.abandoned, h.readerSeen = false, true, recent.closed
	}
	if recent.newMonitor {
		h.abandoned, h.pause = true, 0
	}
	h.untriggeredPuts += recent.puts
	h.requested = h.requested || recent.requested
}

// decision says to write triggers, or to examine the queue again after a time. The zero value says to wait for an event.
type decision struct {
	triggers  int
	tentative bool // A program may still be at work on the queue.
	after     time.Duration
}

// decide works out what a queue needs. It reads no clock and takes no lock.
func (h *history) decide(r rule, status qmgr.QueueStatus, now time.Time) decision {
	switch {
	case h.untriggeredPuts > 0:
		return decision{triggers: h.untriggeredPuts}
	case status.AtLeast[r.priority] < r.threshold || status.Inputs > 0:
		h.requested, h.abandoned = false, false
		return decision{}
	case status.UncommittedGets > 0:
		h.requested, h.abandoned, h.readerSeen = false, true, now
		return decision{after: recheck}
	case r.kind == object.TriggerOnEvery && !h.requested && !h.abandoned:
		return decision{}
	}
	due, tentative := h.readerSeen.Add(readerLinger), true
	if h.requested {
		due, tentative = h.readerSeen.Add(putLinger), now.Before(due)
	} else if repeat := h.fired.Add(h.pause); status.Gets == h.getsThen && repeat.After(due) {
		due = repeat
	}
	if now.Before(due) {
		return decision{after: due.Sub(now)}
	}
	// A DEPTH trigger is not repeated, so no monitor may skip it.
	return decision{triggers: 1, tentative: tentative && r.kind != object.TriggerOnDepth}
}

// noteFiring records a trigger. It lengthens the pause if no message was got after the previous one.
func (h *history) noteFiring(status qmgr.QueueStatus, now time.Time, interval time.Duration) {
	if h.requested || h.pause == 0 || status.Gets != h.getsThen {
		h.pause = min(max(interval, minFirstPause), maxFirstPause)
	} else {
		h.pause = min(2*h.pause, maxPause)
	}
	h.requested, h.abandoned, h.fired, h.getsThen = false, false, now, status.Gets
}
