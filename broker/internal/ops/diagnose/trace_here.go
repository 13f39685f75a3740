package diagnose

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// The actions of a trace's events.
const (
	actionPut     = "put"
	actionGot     = "got"
	actionExpired = "expired"
	actionRemoved = "removed"
	actionSaved   = "saved"

	actionWaiting = "waiting"
	actionHeld    = "held"
	actionDelayed = "delayed"
)

// How much of its past a queue manager's history covers.
const (
	historyWhole       = "whole"
	historyRestarted   = "restarted"
	historyOverwritten = "overwritten"
	historyOff         = "off"
)

// traceHere describes what this queue manager knows.
func (d Diagnoser) traceHere(id message.ID, correlated bool) (client.Trace, error) {
	found, err := d.QMgr.Trace(queue.TraceQuery{ID: id, Correlated: correlated})
	self := client.Searched{QMgr: d.QMgr.Name(), Since: d.QMgr.Started().UTC(), History: historyWhole, Truncated: found.Truncated}
	switch {
	case found.NoHistory:
		self.History, self.Since = historyOff, time.Now().UTC()
	case !found.OverwrittenBefore.IsZero():
		self.History, self.Since = historyOverwritten, found.OverwrittenBefore.UTC()
	case !d.QMgr.IsFirstRun():
		self.History = historyRestarted
	}
	trace := client.Trace{MessageID: client.ID(id), Events: []client.TraceEvent{}, Now: []client.TraceEvent{}, Searched: []client.Searched{self}, Gaps: []client.TraceGap{}}
	if correlated {
		trace.CorrelationID = client.ID(id)
	}
	for _, h := range found.Past {
		trace.Events = append(trace.Events, d.describePastEvent(h))
	}
	for _, s := range found.Now {
		trace.Now = append(trace.Now, d.describeLocation(s))
	}
	return trace, err
}

func (d Diagnoser) describePastEvent(h queue.HistoryEvent) client.TraceEvent {
	event := client.TraceEvent{
		Time: h.Time.UTC(), QMgr: d.QMgr.Name(), Queue: h.Queue, Reason: int(h.Reason), MessageID: client.ID(h.MessageID), CorrelationID: client.ID(h.CorrelationID),
		By: h.By.Part, User: h.By.User, Address: object.FormatConnName(h.By.Address),
	}
	name, by := d.describeQueue(h.Queue), describeActor(event)
	switch h.Action {
	case queue.Put:
		event.Action, event.Text = actionPut, "put on "+name
		if by != "" {
			event.Text += " by " + by
		}
		if h.ToQueue != "" {
			event.To = route.Address{Queue: h.ToQueue, QMgr: h.ToQMgr}.String()
			event.Text += ", bound for " + event.To
		}
		if h.Reason != 0 {
			event.Text += fmt.Sprintf(", as a dead letter: %s (%v)", h.Reason.Meaning(), h.Reason)
		}
	case queue.Got:
		event.Action, event.Text = actionGot, fmt.Sprintf("got from %s by %s", name, cmp.Or(by, "an application"))
	case queue.Expired:
		event.Action, event.Text = actionExpired, "expired on "+name
	case queue.Removed:
		event.Action, event.Text = actionRemoved, fmt.Sprintf("taken off %s by %s", name, cmp.Or(by, "the queue manager"))
	case queue.Saved:
		event.Action, event.Text = actionSaved, fmt.Sprintf("saved from %s to a file by %s", name, cmp.Or(by, "an application"))
	}
	return event
}

// describeActor is blank if the event names nobody.
func describeActor(event client.TraceEvent) string {
	who := "an application"
	if event.User != "" {
		who = "user " + event.User
	}
	if event.Address != "" {
		who += " at " + event.Address
	}
	switch {
	case event.User+event.Address == "":
		return event.By
	case event.By == "":
		return who
	}
	return event.By + " for " + who
}

// HideApplications takes the users and the addresses out of a trace.
func HideApplications(trace *client.Trace) {
	for i := range trace.Events {
		if e := &trace.Events[i]; e.User+e.Address != "" {
			e.Text = strings.Replace(e.Text, " by "+describeActor(*e), " by "+cmp.Or(e.By, "an application"), 1)
			e.User, e.Address = "", ""
		}
	}
}

func (d Diagnoser) describeLocation(s queue.Location) client.TraceEvent {
	event := client.TraceEvent{
		Time: s.Since.UTC(), QMgr: d.QMgr.Name(), Queue: s.Queue, Action: actionWaiting,
		MessageID: client.ID(s.Message.MessageID), CorrelationID: client.ID(s.Message.CorrelationID),
	}
	details := ""
	onward, dead := s.Message.Transmission, s.Message.DeadLetter
	switch {
	case s.Held && onward != nil:
		event.Action, details = actionHeld, ", in flight or in doubt"
	case s.Held:
		event.Action, details = actionHeld, ", held by a consumer that has not committed"
	case s.Delayed:
		event.Action, details = actionDelayed, ", delayed until "+s.Message.DeliverAt.UTC().Format(timeLayout)
	}
	if dead != nil {
		event.Reason = int(dead.Reason)
		details += ", as a dead letter: " + dead.Cause
	}
	if onward != nil {
		event.To = route.Address{Queue: onward.Queue, QMgr: onward.QMgr}.String()
		details += ", bound for " + event.To + "; " + cmp.Or(d.describeChannelOf(s.Queue), "no channel serves it now")
	}
	event.Text = "on " + d.describeQueue(s.Queue) + details
	return event
}
