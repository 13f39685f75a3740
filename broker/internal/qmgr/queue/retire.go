package queue

import (
	"github.com/ferrymq/ferry/internal/mq/mqtext"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// MarkRetired is like MarkDeleted, whoever has the queue open. It still fails while a put or get is uncommitted.
func (q *Queue) MarkRetired(purge bool) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.reserved+q.held > 0:
		return reason.Errorf(reason.ObjectInUse, "queue %s has %d messages that applications have yet to commit or give back", q.settings.Name, q.reserved+q.held)
	case q.clearing != nil:
		return q.clearingError()
	case q.index.length > 0 && !purge:
		return reason.Errorf(reason.QueueNotEmpty, "queue %s holds %s", q.settings.Name, mqtext.Count(q.index.length, "message"))
	}
	q.deleted = true
	q.waiters.wakeAll()
	return nil
}
