package session

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// list describes the connections.
func (t *requestTable) list() (statuses []ConnectionStatus) {
	var work [][]ownedWork
	t.mu.Lock()
	t.prune(time.Now())
	for _, c := range t.byID {
		if !c.isIdle() || c.mayPoll() {
			statuses, work = append(statuses, c.describe()), append(work, slices.Clone(c.work))
		}
	}
	t.mu.Unlock()
	for i := range statuses {
		for _, w := range work[i] {
			w.describe(&statuses[i])
		}
	}
	return statuses
}

// mayPoll is false for a client that has asked only once, and for one that kept its socket open and has closed it.
func (c *requestConnection) mayPoll() bool {
	return c.reused && (c.keptSocket == nil || !c.keptSocket.IsClosed())
}

// describe leaves out the connection's work. The caller holds the table's lock.
func (c *requestConnection) describe() ConnectionStatus {
	key := c.client.key
	status := ConnectionStatus{
		Client: Client{Protocol: key.protocol, Address: c.address, User: key.user, Application: key.application},
		ID:     c.id, Since: c.since, Channel: c.channel, ClientID: key.id,
	}
	for _, l := range c.requests {
		if h := l.request.reading; h.Queue != "" {
			h.Active = true
			status.Handles = append(status.Handles, h)
		}
	}
	if c.isIdle() && c.lastRead.Queue != "" {
		status.Handles = append(status.Handles, c.lastRead)
	}
	return status
}

func (w *work) describe(status *ConnectionStatus) {
	if w.lease != nil {
		status.inputOn(w.lease.queue, "")
		return
	}
	status.noteUnit(UnitStatus{State: UnitActive, ID: w.id, Since: w.began})
	if from := w.heldFrom; from.Gets > 0 {
		status.inputOn(from.Queue, "").Gets += from.Gets
		status.Unit.Gets += from.Gets
	}
	status.addUncommitted(w.tally.Counts())
}

// noteUnit keeps the oldest of a connection's units of work.
func (c *ConnectionStatus) noteUnit(unit UnitStatus) {
	if c.Unit.State == "" || unit.Since.Before(c.Unit.Since) {
		unit.Puts, unit.Gets = c.Unit.Puts, c.Unit.Gets
		c.Unit = unit
	}
}

// addUncommitted gives the connection a handle on each queue on which it has uncommitted messages.
func (c *ConnectionStatus) addUncommitted(counts []queue.Uncommitted) {
	for _, count := range counts {
		c.Unit.Puts, c.Unit.Gets = c.Unit.Puts+count.Puts, c.Unit.Gets+count.Gets
		if count.Gets > 0 {
			c.inputOn(count.Queue, count.Queue).Gets += count.Gets
		}
		if count.Puts > 0 {
			c.Handles = append(c.Handles, HandleStatus{Queue: count.Queue, Resolved: count.Queue, Mode: ForOutput, Puts: count.Puts})
		}
	}
}

// inputOn returns the connection's input handle on a queue, and adds one if it has none.
func (c *ConnectionStatus) inputOn(name, resolved string) *HandleStatus {
	i := slices.IndexFunc(c.Handles, func(h HandleStatus) bool {
		return h.Mode == ForInput && (h.Queue == name || catalog.HoldingName(h.Queue) == name)
	})
	if i < 0 {
		i, c.Handles = len(c.Handles), append(c.Handles, HandleStatus{Queue: name, Resolved: resolved, Mode: ForInput})
	}
	return &c.Handles[i]
}
