package httpapi

import (
	"github.com/ferrymq/ferry/broker/internal/deadletter"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/client"
)

// checkCounting admits those who may browse the queue. Counts show only codes, times and the names of objects and
// applications, so a reader may count the DEADQ too.
func (h deadLetterHandlers) checkCounting(x *web.Exchange, name string) error {
	if name == h.QMgr.DeadLetterQueue() && x.Principal().CanDisplayAll() {
		return nil
	}
	browser, err := x.Session.OpenBrowser(name, 0, queue.Match{}, nil)
	if err == nil {
		browser.Close()
	}
	return err
}

func (h deadLetterHandlers) count(x *web.Exchange) error {
	name, err := deadletter.QueueName(h.QMgr, x.Query.Text("queue"))
	if err == nil {
		err = h.checkCounting(x, name)
	}
	if err != nil {
		return err
	}
	selection := selectionOf(x.Query)
	if x.Query.Err != nil {
		return x.Query.Err
	}
	local, err := h.QMgr.ReadableQueue(name)
	if err != nil {
		return err
	}
	counts, err := h.counter.Count(x.Context(), name, local.Queue, selection)
	if err != nil {
		return x.Cause(err)
	}
	answer := client.DeadLetterCounts{
		ID: counts.ID, Queue: name, Total: counts.Total, Uncounted: counts.Uncounted, AtLimit: counts.AtLimit, Selected: counts.Selected, Held: counts.Held,
		Reasons: make([]client.DeadLetterGroup, len(counts.Reasons)), Groups: make([]client.DeadLetterGroup, len(counts.Groups)),
	}
	for i, g := range counts.Reasons {
		answer.Reasons[i] = deadLetterGroup(g)
	}
	for i, g := range counts.Groups {
		answer.Groups[i] = deadLetterGroup(g)
	}
	return x.ReplyOK(answer)
}

func deadLetterGroup(g *deadletter.Group) client.DeadLetterGroup {
	first, last := g.Times()
	j := client.DeadLetterGroup{
		Count: g.Count, NoHeader: g.NoHeader, Reason: int(g.Reason), Queue: g.Queue, QMgr: g.QMgr,
		First: jsonTime(first), Last: jsonTime(last), By: g.By, ByOthers: g.ByOthers,
	}
	if !g.NoHeader {
		j.ReasonName, j.Meaning = g.Reason.Name(), g.Reason.Meaning()
	}
	return j
}
