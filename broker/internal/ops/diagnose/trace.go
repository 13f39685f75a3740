package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// Trace gathers what is known of a message. The first queue manager asks all members of its clusters. Each one that
// has seen the message also asks its other clusters, and the partner of each transmission queue that held the message.
func (d Diagnoser) Trace(ctx context.Context, id message.ID, options client.TraceOptions) (client.Trace, error) {
	trace, err := d.traceHere(id)
	seen := slices.Concat(trace.Events, trace.Now)
	if err != nil || len(options.Via) > 0 && len(seen) == 0 || slices.Contains(options.Via, d.QMgr.Name()) || len(options.Via) > maxVia {
		return trace, err
	}
	clusters := slices.DeleteFunc(d.Clusters.Names(), func(name string) bool { return slices.Contains(options.Covered, name) })
	targets, _ := d.OtherMembers(ctx, clusters...) // Doctor reports a repository that did not open.
	followed := make(map[string]bool)
	for _, event := range seen {
		if event.To != "" && !followed[event.Queue] {
			if partner, found := d.PartnerOf(event.Queue); found {
				targets = append(targets, partner)
			}
			followed[event.Queue] = true
		}
	}
	onward := client.TraceOptions{Via: append(options.Via, d.QMgr.Name()), Covered: append(options.Covered, clusters...)}
	for _, a := range remote.AskAll(d.Relay, targets, func(c *client.Client) (client.Trace, error) { return c.Trace(ctx, id.String(), onward) }) {
		if a.Err != nil {
			a.Value.Searched = []client.Searched{{QMgr: a.Name, Error: a.Err.Error()}}
		}
		merge(&trace, a.Value)
	}
	slices.SortStableFunc(trace.Events, func(a, b client.TraceEvent) int { return a.Time.Compare(b.Time) })
	slices.SortFunc(trace.Searched, func(a, b client.Searched) int { return cmp.Compare(a.QMgr, b.QMgr) })
	return trace, nil
}

// merge adds one answer to a trace, without the queue managers that have already answered by another path.
func merge(into *client.Trace, from client.Trace) {
	for _, searched := range from.Searched {
		if slices.ContainsFunc(into.Searched, func(s client.Searched) bool { return s.QMgr == searched.QMgr && s.Error == "" }) {
			continue
		}
		elsewhere := func(event client.TraceEvent) bool { return event.QMgr != searched.QMgr }
		into.Searched = append(into.Searched, searched)
		into.Events = append(into.Events, slices.DeleteFunc(slices.Clone(from.Events), elsewhere)...)
		into.Now = append(into.Now, slices.DeleteFunc(slices.Clone(from.Now), elsewhere)...)
	}
}

func (d Diagnoser) traceHere(id message.ID) (client.Trace, error) {
	found, err := d.QMgr.Trace(id)
	trace := client.Trace{
		MessageID: client.ID(id), Events: []client.TraceEvent{}, Now: []client.TraceEvent{},
		Searched: []client.Searched{{QMgr: d.QMgr.Name(), Since: found.Since.UTC()}},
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
	event := client.TraceEvent{Time: h.Time.UTC(), QMgr: d.QMgr.Name(), Queue: h.Queue, Reason: int(h.Reason)}
	h.Queue = d.describeQueue(h.Queue)
	switch h.Action {
	case queue.Put:
		event.Action, event.Text = "put", fmt.Sprintf("put on %s by %s", h.Queue, cmp.Or(h.By, "an application or the queue manager"))
		if h.By == "" && h.Reason == 0 {
			event.Text = "put on " + h.Queue
		}
		if h.ToQueue != "" {
			event.To = route.Address{Queue: h.ToQueue, QMgr: h.ToQMgr}.String()
			event.Text += ", bound for " + event.To
		}
		if h.Reason != 0 {
			event.Text += fmt.Sprintf(", as a dead letter: %s (%v)", h.Reason.Meaning(), h.Reason)
		}
	case queue.Got:
		event.Action, event.Text = "got", "got from "+h.Queue+" by an application"
	case queue.Expired:
		event.Action, event.Text = "expired", "expired on "+h.Queue
	case queue.Removed:
		event.Action, event.Text = "removed", fmt.Sprintf("taken off %s by %s", h.Queue, cmp.Or(h.By, "the queue manager"))
	}
	return event
}

func (d Diagnoser) describeLocation(s queue.Location) client.TraceEvent {
	event := client.TraceEvent{Time: s.Since.UTC(), QMgr: d.QMgr.Name(), Queue: s.Queue, Action: "waiting"}
	details := ""
	onward, dead := s.Message.Transmission, s.Message.DeadLetter
	switch {
	case s.Held && onward != nil:
		event.Action, details = "held", ", in flight or in doubt"
	case s.Held:
		event.Action, details = "held", ", held by a consumer that has not committed"
	case s.Delayed:
		event.Action, details = "delayed", ", delayed until "+s.Message.DeliverAt.UTC().Format("2006-01-02 15:04:05 MST")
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
