package queue

import (
	"errors"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// markAheadDepth is how far from the head a new message can be, and still count as about to be prefetched.
const markAheadDepth = 2048

// reserve counts an uncommitted put of that many bytes against MAXDEPTH and MAXFSIZE, or refuses it if the queue is full.
// markAhead says that the message will probably be delivered at once.
func (q *Queue) reserve(size int64, depthEvents bool) (markAhead, persistAll bool, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.deleted {
		return false, false, q.deletedError()
	}
	err = q.checkDepth()
	if err == nil {
		err = q.checkRoom(size)
	}
	if err != nil {
		if depthEvents && errors.Is(err, reason.QueueFull) {
			q.reportDepth(q.depthWatch.refuse())
		}
		return false, false, err
	}
	q.addReservation(size)
	if depthEvents {
		q.checkRise()
	}
	markAhead = q.prefetchers > 0 && q.settings.BackoutLimit == 0 && q.index.length-q.held < markAheadDepth
	return markAhead, q.settings.PersistAll, nil
}

func (q *Queue) checkDepth() error {
	if q.index.length+q.reserved >= q.settings.MaxDepth {
		return reason.Errorf(reason.QueueFull, "queue %s is full at MAXDEPTH(%d): get messages, or raise MAXDEPTH", q.settings.Name, q.settings.MaxDepth)
	}
	return nil
}

func (q *Queue) unreserve(size int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.endReservation(size)
	q.checkFall()
	q.checkIdle()
}
