package qmgr

import (
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// ReportDepths turns the queues' depth events on or off.
func (m *Manager) ReportDepths(on bool) {
	if !on {
		m.queues.WatchDepths(nil)
		return
	}
	m.queues.WatchDepths(func(c queue.Crossing) { m.Events.Emit(depthEvent(c)) })
}

func depthEvent(c queue.Crossing) event.Event {
	e := event.Event{Object: c.Queue, Details: event.Details{"depth": c.Depth, "max_depth": c.MaxDepth}}
	switch c.Event {
	case queue.DepthHigh:
		e.Kind, e.Details["limit"] = event.QueueHigh, c.Limit
		e.Text = fmt.Sprintf("queue %s is at a high depth, %d of MAXDEPTH(%d)", c.Queue, c.Depth, c.MaxDepth)
	case queue.DepthLow:
		e.Kind, e.Details["limit"] = event.QueueLow, c.Limit
		e.Text = fmt.Sprintf("queue %s is at a low depth again, %d of MAXDEPTH(%d)", c.Queue, c.Depth, c.MaxDepth)
	default:
		e.Kind, e.Details["full_at"] = event.QueueFull, c.FullAt
		e.Text = fmt.Sprintf("queue %s is full at its %s, and has refused a put at a depth of %d", c.Queue, c.FullAt, c.Depth)
	}
	return e
}

// BeginForEvents starts a unit whose puts cause no depth events, so that events cannot keep causing each other.
func (m *Manager) BeginForEvents() *Unit {
	unit := m.BeginFor("an event")
	unit.changes.NoDepthEvents = true
	return unit
}
