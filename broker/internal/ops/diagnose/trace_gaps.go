package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/client"
)

const timeLayout = "2006-01-02 15:04:05 MST"

// The kinds of gap that are neither a failure to answer nor the state of a history.
const (
	gapOlder     = "older"
	gapTruncated = "truncated"
	gapTrail     = "trail"
)

// conclude decides what the answers prove, and lists what they leave open. It does no I/O.
//
// Every history begins at some time, so that alone is no gap. It is one only if the events do not account for the message
// from its first put to its last removal, or if other messages with the correlation id may have passed since. A queue manager
// that does not answer is always a gap, but it does not put the end of such a complete account in doubt.
func conclude(trace client.Trace) (client.TraceState, []client.TraceGap) {
	t := followTrail(trace)
	correlated := trace.CorrelationID != client.ID{}
	gaps, uncertain := []client.TraceGap{}, len(t.looseEnds) > 0
	var mayHaveForgotten []client.TraceGap
	for _, s := range trace.Searched {
		add := func(kind, text string) { gaps = append(gaps, client.TraceGap{QMgr: s.QMgr, Kind: kind, Text: text}) }
		switch {
		case s.Error != "":
			uncertain = uncertain || correlated || !t.hasOrigin
			add(cmp.Or(s.Failure, failureUnreachable), describeFailure(s))
			continue
		case s.History == "" && correlated:
			uncertain = true
			add(gapOlder, s.QMgr+" runs an older release, which cannot search by correlation id.")
		case s.History == "" && t.seenAt[s.QMgr]:
			add(gapOlder, s.QMgr+" runs an older release, which does not record users and addresses.")
		case s.Truncated:
			uncertain = true
			add(gapTruncated, fmt.Sprintf("%s has more matches, and lists only its latest %d events and %[2]d queued messages: trace one message by its own id.", s.QMgr, queue.MaxTraced))
		}
		beginsLate := s.Since.After(t.first) && (correlated || !t.hasOrigin || len(t.looseEnds) > 0)
		if s.History != historyWhole && (t.first.IsZero() || beginsLate || t.lacksEvents[s.QMgr] && !s.Truncated) {
			uncertain = uncertain || t.first.IsZero() || correlated && beginsLate
			mayHaveForgotten = append(mayHaveForgotten, client.TraceGap{QMgr: s.QMgr, Kind: cmp.Or(s.History, gapOlder), Text: describeHistory(s)})
		}
	}
	gaps = append(append(gaps, t.looseEnds...), mayHaveForgotten...)
	switch {
	case len(trace.Now) > 0:
		return client.TraceQueued, gaps
	case uncertain:
		return client.TraceUnknown, gaps
	case len(trace.Events) > 0:
		return client.TraceGone, gaps
	}
	return client.TraceAbsent, gaps
}

func describeFailure(s client.Searched) string {
	switch s.Failure {
	case failureDown:
		return fmt.Sprintf("No answer from %s, which is down: %s", s.QMgr, s.Error)
	case failureRefused:
		return fmt.Sprintf("No answer from %s, which refuses the question: %s", s.QMgr, s.Error)
	}
	return fmt.Sprintf("No answer from %s: %s", s.QMgr, s.Error)
}

func describeHistory(s client.Searched) string {
	begins := fmt.Sprintf("The history of %s begins at %s", s.QMgr, s.Since.UTC().Format(timeLayout))
	switch s.History {
	case historyOff:
		return s.QMgr + " keeps no history, since it has trace_history = 0."
	case historyRestarted:
		return begins + ", when it restarted or failed over."
	case historyOverwritten:
		return begins + ", since later events have overwritten the rest: raise trace_history to keep more."
	}
	return begins + ", and its release does not say whether it has forgotten anything."
}

// trail is what the events of a trace say about each other.
type trail struct {
	first     time.Time // Of the earliest event, or else of an arrival. It is zero if there is none.
	hasOrigin bool      // An application's put is among the events.
	seenAt    map[string]bool
	// lacksEvents has the queue managers that must have had events which the trace does not have.
	lacksEvents map[string]bool
	// looseEnds are the places where a message was last seen, and where it is not known to have ended.
	looseEnds []client.TraceGap
}

// place is a queue that a message has been on, or a channel that has taken it from a queue manager.
type place struct {
	message              client.ID
	qmgr, queue, channel string
}

// balance counts a message's entries into each place, less its exits. Being found on a queue counts as an exit.
type balance struct {
	counts map[place]int
	order  []place
	final  map[place]bool // The message was got there, has expired there, or is there.
}

func balanceOf(events []client.TraceEvent) *balance {
	b := &balance{counts: map[place]int{}, final: map[place]bool{}}
	var saved []place
	for _, e := range events {
		on := place{message: e.MessageID, qmgr: e.QMgr, queue: e.Queue}
		switch e.Action {
		case actionPut:
			b.add(on, +1)
			if name, from, carried := arrival(e); carried {
				b.add(place{message: e.MessageID, qmgr: from, channel: name}, -1)
			}
		case actionSaved:
			saved = append(saved, on)
		case actionRemoved:
			b.add(on, -1)
			if name, left := departure(e); left {
				b.add(place{message: e.MessageID, qmgr: e.QMgr, channel: name}, +1)
			}
		default:
			b.add(on, -1)
			b.final[on] = true
		}
	}
	for _, on := range saved {
		if _, seenOtherwise := b.counts[on]; !seenOtherwise {
			b.add(on, +1)
		}
	}
	return b
}

func (b *balance) add(at place, count int) {
	if _, known := b.counts[at]; !known {
		b.order = append(b.order, at)
	}
	b.counts[at] += count
}

// looseEnds lists the places that a message has entered and not left. One that has ended on a queue whose put is forgotten
// accounts for one departure by a channel.
func (b *balance) looseEnds() (ends []place) {
	unexplained := map[client.ID]int{}
	for at := range b.final {
		unexplained[at.message] += max(-b.counts[at], 0)
	}
	for _, at := range b.order {
		switch count := b.counts[at]; {
		case count <= 0:
		case at.channel != "" && at.message != client.ID{} && unexplained[at.message] >= count:
			unexplained[at.message] -= count
		default:
			ends = append(ends, at)
		}
	}
	return ends
}

func followTrail(trace client.Trace) trail {
	t := trail{seenAt: map[string]bool{}, lacksEvents: map[string]bool{}}
	events := slices.Concat(trace.Events, trace.Now)
	if len(events) > 0 {
		t.first = events[0].Time
	}
	for _, e := range events {
		t.seenAt[e.QMgr] = true
		t.hasOrigin = t.hasOrigin || e.Action == actionPut && e.By == ""
	}
	b := balanceOf(events)
	for at, count := range b.counts {
		t.lacksEvents[at.qmgr] = t.lacksEvents[at.qmgr] || count < 0
	}
	// A list that was cut short explains any imbalance, and is a gap already.
	if !slices.ContainsFunc(trace.Searched, func(s client.Searched) bool { return s.Truncated }) {
		for _, at := range b.looseEnds() {
			t.looseEnds = append(t.looseEnds, client.TraceGap{QMgr: at.qmgr, Kind: gapTrail, Text: describeLooseEnd(at)})
		}
	}
	return t
}

func describeLooseEnd(at place) string {
	if at.channel != "" {
		return fmt.Sprintf("A message left %s by channel %s, and no queue manager that answered has a record of its arrival.", at.qmgr, at.channel)
	}
	return fmt.Sprintf("A message was on %s at %s, and there is no record of how it left. It may have moved during the search: trace it again.", at.queue, at.qmgr)
}

// departure returns the channel that has taken a message off its queue.
func departure(e client.TraceEvent) (channel string, left bool) {
	channel, byChannel := strings.CutPrefix(e.By, "channel ")
	return channel, byChannel && e.Action == actionRemoved
}

// arrival returns the channel that has put a message, and the queue manager at its sending end. That is the event's own for a
// message that the sender has set aside, on a waiting queue or as a dead letter.
func arrival(e client.TraceEvent) (channel, from string, carried bool) {
	rest, carried := strings.CutPrefix(e.By, "channel ")
	channel, from, _ = strings.Cut(rest, " from ")
	return channel, cmp.Or(from, e.QMgr), carried
}
