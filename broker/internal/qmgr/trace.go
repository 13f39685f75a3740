package qmgr

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// maxTraced bounds each list of a Trace, since an application may give many messages one id.
const maxTraced = 100

// Trace is what one queue manager knows of the messages with one id.
type Trace struct {
	Past []queue.Happening // The latest, oldest first.
	Now  []queue.Sighting
	// Since is when the history begins. What happened before is not in Past.
	Since time.Time
}

// Trace says where a message is on this queue manager, and what has happened to it here.
func (m *Manager) Trace(id message.ID) (Trace, error) {
	// In this order, a message that leaves meanwhile is in both lists rather than neither.
	now, err := m.queues.Locate(id, maxTraced)
	past, since := m.queues.History(id)
	if since.IsZero() {
		since = m.started
	}
	return Trace{Past: past[max(len(past)-maxTraced, 0):], Now: now, Since: since}, err
}
