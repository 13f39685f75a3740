package session

import (
	"context"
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

// Limits on what applications may keep open between requests.
const (
	maxOpenWork  = 4096
	maxOpenBytes = 1 << 30 // Of uncommitted puts, in all units of work together.

	MinTimeout     = 10 * time.Millisecond
	DefaultTimeout = 30 * time.Second
	MaxTimeout     = time.Hour
)

// Kind is a kind of work that keeps something locked until a later request, or its time-out, ends it.
type Kind struct {
	letter, noun string // The letter ends its ids.
	// Committed and BackedOut are the words for its two outcomes.
	Committed, BackedOut string
}

var (
	Unit  = Kind{"u", "unit of work", "committed", "backed out"}
	Hold  = Kind{"h", "hold", "acknowledged", "released"}
	Lease = Kind{"l", "lease", "", "released"}
)

func (k Kind) endedError(committed bool) error {
	if committed {
		return reason.Errorf(reason.ObjectInUse, "the %s was already %s", k.noun, k.Committed)
	}
	return reason.Errorf(reason.BackedOut,
		"the %s was %s, on request, by its time-out or by a restart: its gets are undone", k.noun, k.BackedOut)
}

// work is one unit of work, hold or lease. Its id cannot be guessed, and any user who has the id may use it.
type work struct {
	id      string
	timeout time.Duration
	// ctx ends as soon as a backout is asked for. That ends a get that waits, which would keep the backout waiting too.
	ctx    context.Context
	cancel context.CancelFunc

	// mu is held for the whole of a request, so a repeated commit waits for the outcome of the first.
	mu           sync.Mutex
	lease        *lease // Set in a lease, which has no unit.
	unit         *qmgr.Unit
	global       *xa.GlobalUnit // Set if the unit includes databases.
	held         []queue.Hold   // A hold's messages, which join the unit when they are acknowledged.
	acknowledged int            // How many have left held in that way.
	bytes        int64
	deadline     time.Time
	timer        *time.Timer
	ended        bool
	doubt        error // Set if the disk failed during the commit.
}

type workTable struct {
	outcomes *outcomes
	bytes    atomic.Int64

	mu     sync.Mutex
	open   map[string]*work
	closed bool
}

// add starts the work's time-out.
func (t *workTable) add(w *work) error {
	w.deadline = time.Now().Add(w.timeout)
	w.mu.Lock()
	defer w.mu.Unlock()
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return ErrStopping
	}
	if len(t.open) >= maxOpenWork {
		return reason.Errorf(reason.ResourceProblem, "%d units of work, holds and leases are open, which is the limit: end some", maxOpenWork)
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.timer = time.AfterFunc(w.timeout, func() { t.expire(w) })
	t.open[w.id] = w
	return nil
}

func (t *workTable) expire(w *work) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !time.Now().Before(w.deadline) {
		t.end(w, Backout{Lost: true})
	}
}

// end backs out whatever the work has not committed. Work in doubt stays in the table. The caller holds w.mu.
func (t *workTable) end(w *work, how Backout) {
	if w.ended {
		return
	}
	w.ended = true
	w.timer.Stop()
	w.cancel()
	if w.lease != nil {
		w.lease.handle.Close()
	} else {
		hadMessages := len(w.held)+w.unit.Len() > 0
		w.returnMessages(how)
		if how.Failed && hadMessages {
			t.outcomes.qm.SaveFailures()
		}
	}
	t.bytes.Add(-w.bytes)
	if w.doubt != nil {
		return
	}
	if w.global != nil {
		w.global.End()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, w.id)
}

// lockAndEnd is end, after any commit that is under way.
func (t *workTable) lockAndEnd(w *work, how Backout) {
	w.mu.Lock()
	defer w.mu.Unlock()
	t.end(w, how)
}

func (t *workTable) find(id string) *work {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.open[id]
}

// ifOpen runs do on the work, and restarts its time-out. It reports false if the work had ended.
func (t *workTable) ifOpen(k Kind, id string, do func(*work) error) (wasOpen bool, err error) {
	if err := t.outcomes.checkID(k, id); err != nil {
		return false, err
	}
	w := t.find(id)
	if w == nil {
		return false, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return false, w.doubt
	}
	err = do(w)
	if !w.ended {
		w.deadline = time.Now().Add(w.timeout)
		w.timer.Reset(w.timeout)
	}
	return true, err
}

// use is ifOpen, but fails with the work's outcome if it had ended.
func (t *workTable) use(k Kind, id string, do func(*work) error) error {
	if wasOpen, err := t.ifOpen(k, id, do); wasOpen || err != nil {
		return err
	}
	if k == Lease {
		return errLeaseEnded
	}
	_, committed, err := t.outcomes.find(k, id)
	if err != nil {
		return err
	}
	return k.endedError(committed)
}

// OpenWork counts the open units of work, holds and leases.
func (m *Manager) OpenWork() int {
	m.work.mu.Lock()
	defer m.work.mu.Unlock()
	return len(m.work.open)
}

// Close backs out the open work, counts no failure against its messages, and refuses new work. It waits for the calls
// that are using it, so end those calls first. Connections are left to their doors.
func (m *Manager) Close() {
	m.work.mu.Lock()
	m.work.closed = true
	open := slices.Collect(maps.Values(m.work.open))
	m.work.mu.Unlock()
	for _, w := range open {
		m.work.lockAndEnd(w, Backout{})
	}
}

// Extend restarts the time-out of a unit of work, a hold or a lease.
func (s *Session) Extend(k Kind, id string) error {
	if err := s.Err(); err != nil {
		return err
	}
	return s.work.use(k, id, func(*work) error { return nil })
}
