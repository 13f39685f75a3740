package queue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// MaxTraced bounds each list of a Trace, since an application may give many messages one id.
const MaxTraced = 100

// TraceQuery selects the messages whose message id is ID.
type TraceQuery struct {
	ID message.ID
	// Correlated also selects those whose correlation id is ID.
	Correlated bool
}

// matcher compares messages with a query.
type matcher struct {
	TraceQuery
	hash uint32
}

func (m *matcher) matchesHashes(messageHash, correlationHash uint32) bool {
	return m.hash != 0 && (messageHash == m.hash || m.Correlated && correlationHash == m.hash)
}

func (m *matcher) matchesIDs(messageID, correlationID message.ID) bool {
	return messageID == m.ID || m.Correlated && correlationID == m.ID
}

// Trace says where some messages are, and what has happened to them.
type Trace struct {
	Past []HistoryEvent // The latest events, oldest first.
	Now  []Location
	// Truncated says that one of the lists has been cut at MaxTraced.
	Truncated bool
	// OverwrittenBefore is the time of the oldest event of any message, or zero if none has been overwritten.
	OverwrittenBefore time.Time
	NoHistory         bool
}

// Trace searches the queues and the history.
func (s *Store) Trace(query TraceQuery) (Trace, error) {
	m := &matcher{query, hashID(&query.ID)}
	// In this order, a message that leaves meanwhile is in both lists rather than in neither.
	now, err := s.locate(m)
	past, overwrittenBefore := s.history.search(m)
	return Trace{
		Past: past[max(len(past)-MaxTraced, 0):], Now: now[:min(len(now), MaxTraced)], Truncated: max(len(past), len(now)) > MaxTraced,
		OverwrittenBefore: overwrittenBefore, NoHistory: s.history.isOff(),
	}, err
}

// HistoryEvent is one thing that was done with a message.
type HistoryEvent struct {
	Time   time.Time
	Action Action
	Queue  string
	By     Actor
	// For a removal whose put is not in the history, only the id that was asked for is known.
	MessageID, CorrelationID message.ID
	// For a put to a transmission queue, these say where the message is going. For a dead letter, Reason says why it is one.
	ToQueue, ToQMgr string
	Reason          reason.Code
}

// search returns the latest events, oldest first, up to one more than MaxTraced.
func (h *history) search(m *matcher) (events []HistoryEvent, overwrittenBefore time.Time) {
	var found []record
	removals := make(map[Key]int) // The places in found of the removals whose ids are not known yet.
	overwrittenBefore = h.backward(func(r *record) {
		if !m.matchesHashes(r.messageHash, r.correlationHash) {
			return
		}
		if at, wanted := removals[r.key]; wanted && r.hasIDs() {
			found[at].messageID, found[at].correlationID = r.messageID, r.correlationID
		}
		if len(found) <= MaxTraced {
			if !r.hasIDs() {
				removals[r.key] = len(found)
			}
			found = append(found, *r)
		}
	})
	for _, r := range slices.Backward(found) {
		if e := r.expand(m); m.matchesIDs(e.MessageID, e.CorrelationID) { // Another id may have the same hash.
			events = append(events, e)
		}
	}
	return events, overwrittenBefore
}

func (r *record) hasIDs() bool { return r.action == Put || r.action == Saved }

// expand takes an id that the record lacks to be the query's, if it has that hash.
func (r *record) expand(m *matcher) HistoryEvent {
	e := HistoryEvent{
		Time: time.UnixMicro(r.micro), Action: r.action, Queue: r.queue.name(), By: r.by,
		MessageID: r.messageID, CorrelationID: r.correlationID, Reason: reason.Code(r.reason),
	}
	if e.MessageID.IsZero() && r.messageHash == m.hash {
		e.MessageID = m.ID
	}
	if e.CorrelationID.IsZero() && r.correlationHash == m.hash {
		e.CorrelationID = m.ID
	}
	if r.onward != nil {
		e.ToQueue, e.ToQMgr = r.onward.Queue, r.onward.QMgr
	}
	return e
}

type Location struct {
	Queue   string
	Message *message.Message // Its Content is nil.
	Since   time.Time
	Held    bool // A consumer or a channel has it, and has not settled it.
	Delayed bool
}

// locate finds messages on all queues, whatever their state, up to one more than MaxTraced. It reads every entry, so that no
// queue is left with the cost of an index by id.
func (s *Store) locate(wanted *matcher) ([]Location, error) {
	var found []Location
	for _, q := range s.all() {
		var failure error
		for _, c := range q.pinMatching(wanted, MaxTraced+1-len(found)) {
			err := s.loadHead(context.Background(), &c)
			q.unpin(&c)
			failure = cmp.Or(failure, err)
			if err == nil && wanted.matchesIDs(c.message.MessageID, c.message.CorrelationID) {
				m, e := c.message, &c.entry
				m.Content, m.AccountingToken = nil, slices.Clone(m.AccountingToken) // Both would keep all that was read in memory.
				found = append(found, Location{q.name(), m, time.Unix(int64(e.putSecond), 0), e.state.has(held), e.state.has(delayed)})
			}
		}
		if failure != nil {
			return nil, failure
		}
	}
	slices.SortStableFunc(found, func(a, b Location) int { return cmp.Compare(a.Queue, b.Queue) })
	return found, nil
}

// pinMatching releases the lock between steps, so that a deep queue does not stall the journal.
func (q *Queue) pinMatching(m *matcher, limit int) (pinned []candidate) {
	const step = 1 << 16
	for from, more := Key(0), true; more && len(pinned) < limit; more = from != 0 {
		q.mu.Lock()
		from = q.index.walk(from, step, func(e *entry) {
			if m.matchesHashes(e.messageHash, e.correlationHash) && len(pinned) < limit {
				pinned = append(pinned, q.pin(e))
			}
		})
		q.mu.Unlock()
	}
	return pinned
}
