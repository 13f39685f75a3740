package qmgr

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

func (m *Manager) JournalStats() journal.Stats { return m.journal.Stats() }

type QueueStatus = queue.Status
type QueueEvent = queue.Event

// QueueStatus reports false unless the name is that of a local queue.
func (m *Manager) QueueStatus(name string) (QueueStatus, bool) {
	if found := m.Catalog.Find(object.Queues, name); found != nil && found.Queue != nil {
		return found.Queue.Status(), true
	}
	return QueueStatus{}, false
}

// Observe has observer called for every later event. It runs under the queue's lock, so it may only record the event.
func (m *Manager) Observe(observer func(QueueEvent)) { m.queues.Observe(observer) }

// maxTraced bounds each list of a Trace, since an application may give many messages one id.
const maxTraced = 100

type Trace struct {
	Past []queue.HistoryEvent // The latest events, oldest first.
	Now  []queue.Location
	// Since is when the history begins. Earlier events are not in Past.
	Since time.Time
}

// Trace says where a message is on this queue manager, and what has happened to it here.
func (m *Manager) Trace(id message.ID) (Trace, error) {
	// In this order, a message that leaves meanwhile is in both lists rather than in neither.
	now, err := m.queues.Locate(id, maxTraced)
	past, since := m.queues.History(id)
	if since.IsZero() {
		since = m.started
	}
	return Trace{Past: past[max(len(past)-maxTraced, 0):], Now: now, Since: since}, err
}
