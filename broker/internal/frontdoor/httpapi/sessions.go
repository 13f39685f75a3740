package httpapi

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Limits on what clients may keep open between requests.
const (
	maxSessions    = 4096
	maxOpenBytes   = 1 << 30 // Of uncommitted puts, in all units together.
	minTimeout     = 10 * time.Millisecond
	defaultTimeout = 30 * time.Second
	maxTimeout     = time.Hour
)

// sessionKind tells a unit of work, a hold and a lease apart. Each keeps something locked until a later request ends it.
type sessionKind struct{ letter, noun, committed, undone string }

var (
	unitKind  = sessionKind{"u", "unit of work", "committed", "backed out"}
	holdKind  = sessionKind{"h", "hold", "acknowledged", "released"}
	leaseKind = sessionKind{letter: "l", noun: "lease", undone: "released"}
)

type session struct {
	id      string
	timeout time.Duration
	// undoing ends a get that waits in the unit, which would otherwise keep a backout waiting too.
	undoing context.Context
	undo    context.CancelFunc

	// mu is held for the whole of a request, so a repeated commit waits for the outcome of the first.
	mu           sync.Mutex
	leased       *leased // Set in a lease, which has no unit.
	unit         *qmgr.Unit
	global       *xa.Global   // Set if the unit takes in databases.
	held         []queue.Hold // A hold's messages, which join the unit when they are acknowledged.
	acknowledged int          // Those that have left held to do so.
	bytes        int64
	deadline     time.Time
	timer        *time.Timer
	ended        bool
	doubt        error // Set if the disk failed during the commit.
}

// sessions holds the open units of work and holds.
type sessions struct {
	manager  *qmgr.Manager
	outcomes *outcomes
	limit    int
	bytes    atomic.Int64

	mu     sync.Mutex
	open   map[string]*session
	closed bool
}

func newSessions(manager *qmgr.Manager) *sessions {
	return &sessions{manager: manager, outcomes: newOutcomes(manager), limit: maxSessions, open: map[string]*session{}}
}

func (t *sessions) add(k sessionKind, s *session) (string, error) {
	s.id, s.deadline = cmp.Or(s.id, t.outcomes.newID(k)), time.Now().Add(s.timeout)
	s.mu.Lock()
	defer s.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return "", errStopping
	}
	if len(t.open) >= t.limit {
		return "", reason.Errorf(reason.ResourceProblem, "%d units of work, holds and leases are open, which is the limit: end some", t.limit)
	}
	s.undoing, s.undo = context.WithCancel(context.Background())
	s.timer = time.AfterFunc(s.timeout, func() { t.expire(s) })
	t.open[s.id] = s
	return s.id, nil
}

func (t *sessions) expire(s *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !time.Now().Before(s.deadline) {
		t.end(s, ending{lost: true})
	}
}

// end backs out whatever the session has not committed. The caller holds s.mu.
func (t *sessions) end(s *session, how ending) {
	if s.ended {
		return
	}
	s.ended = true
	s.timer.Stop()
	s.undo()
	if s.leased != nil {
		s.leased.close()
	} else {
		hadWork := len(s.held)+s.unit.Len() > 0
		s.giveBack(how)
		if how.failed && hadWork {
			t.manager.SaveFailures()
		}
	}
	t.bytes.Add(-s.bytes)
	if s.doubt == nil && s.global != nil {
		s.global.End()
	}
	if s.doubt == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.open, s.id)
	}
}

func (t *sessions) lookUp(id string) *session {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open[id]
}

// ifOpen runs do on the session, and starts its time-out anew. It reports false if the session had ended.
func (t *sessions) ifOpen(k sessionKind, id string, do func(*session) error) (bool, error) {
	if err := t.outcomes.checkID(k, id); err != nil {
		return false, err
	}
	s := t.lookUp(id)
	if s == nil {
		return false, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return false, s.doubt
	}
	err := do(s)
	if !s.ended {
		s.deadline = time.Now().Add(s.timeout)
		s.timer.Reset(s.timeout)
	}
	return true, err
}

// use is ifOpen for work that an ended session must refuse.
func (t *sessions) use(k sessionKind, id string, do func(*session) error) error {
	if open, err := t.ifOpen(k, id, do); open || err != nil {
		return err
	}
	if k == leaseKind {
		return errLeaseEnded
	}
	_, committed, err := t.outcomes.find(k, id)
	if err != nil {
		return err
	}
	return endedError(k, committed)
}

func endedError(k sessionKind, committed bool) error {
	if committed {
		return reason.Errorf(reason.ObjectInUse, "the %s was already %s", k.noun, k.committed)
	}
	return reason.Errorf(reason.BackedOut,
		"the %s was %s, on request, by its time-out or by a restart: its gets are undone", k.noun, k.undone)
}

func (t *sessions) work(ctx context.Context, id string, size int64, do func(context.Context, *qmgr.Unit) error) error {
	return t.use(unitKind, id, func(s *session) error {
		if t.bytes.Add(size) > maxOpenBytes {
			t.bytes.Add(-size)
			return reason.Errorf(reason.ResourceProblem, "the open units of work would hold over %d MiB: commit some", maxOpenBytes>>20)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.undoing, cancel)()
		err := do(ctx, s.unit)
		if err == nil {
			s.bytes += size
			return nil
		}
		t.bytes.Add(-size)
		if errors.Is(err, reason.BackedOut) {
			t.end(s, ending{failed: true})
		} else if s.undoing.Err() != nil {
			return endedError(unitKind, false)
		}
		return err
	})
}

func (t *sessions) hold(ctx context.Context, what taking, timeout time.Duration) ([]qmgr.Delivery, string, error) {
	deliveries, err := take(ctx, t.manager, what)
	if len(deliveries) == 0 {
		return nil, "", err
	}
	id, err := t.add(holdKind, &session{unit: t.manager.BeginUnlimited(), held: holdsOf(deliveries), timeout: timeout})
	if err != nil {
		qmgr.ReleaseUnseen(deliveries)
		return nil, "", err
	}
	return deliveries, id, nil
}

// commit ends a session for good. Of a hold it removes the first count messages, or all if count is zero.
func (t *sessions) commit(k sessionKind, id string, count int, rest ending) (record commitRecord, err error) {
	open, err := t.ifOpen(k, id, func(s *session) error {
		if count > len(s.held) {
			return badRequest("count is %d, but the hold has only %d", count, len(s.held))
		}
		defer func() {
			if record.Released == 0 {
				rest = ending{} // A commit that the queue manager could not make is no failure of the messages.
			}
			t.end(s, rest)
		}()
		s.acknowledged = cmp.Or(count, len(s.held))
		for _, hold := range s.held[:s.acknowledged] {
			s.unit.Deliver(hold)
		}
		s.held = s.held[s.acknowledged:]
		if s.global != nil {
			if err := s.global.Decide(s.undoing, s.unit); err != nil {
				return err
			}
		}
		record = commitRecord{Messages: s.unit.Len(), Released: len(s.held)}
		if k == holdKind {
			record.Messages = s.acknowledged // The unit also counts the reports of their delivery.
		}
		err := t.outcomes.commit(s.unit, id, record)
		if errors.Is(err, reason.OutcomePending) {
			s.doubt = err
		}
		return err
	})
	if open || err != nil {
		return record, err
	}
	record, committed, err := t.outcomes.find(k, id)
	switch {
	case err != nil:
	case !committed:
		err = endedError(k, false)
	case count != record.Messages && (count != 0 || record.Released > 0):
		err = reason.Errorf(reason.ObjectInUse,
			"the hold has ended otherwise: %d acknowledged, and %d released", record.Messages, record.Released)
	}
	return record, err
}

func (t *sessions) backout(k sessionKind, id string, how ending) error {
	if s := t.lookUp(id); s != nil && t.outcomes.checkID(k, id) == nil {
		s.undo()
	}
	err := t.use(k, id, func(s *session) error {
		t.end(s, how)
		return nil
	})
	if errors.Is(err, reason.BackedOut) || errors.Is(err, errLeaseEnded) {
		return nil
	}
	return err
}

func (t *sessions) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.open)
}

// close backs out every session, after any commit that is under way. It counts no failure.
func (t *sessions) close() {
	t.mu.Lock()
	t.closed = true
	open := slices.Collect(maps.Values(t.open))
	t.mu.Unlock()
	for _, s := range open {
		s.mu.Lock()
		t.end(s, ending{})
		s.mu.Unlock()
	}
}
