package session

import (
	"cmp"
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
		"the %s was %s, on request, by its time-out, by an administrator or by a restart: its gets are undone", k.noun, k.BackedOut)
}

// work is one unit of work, hold or lease. Only the user who opened it may use its id.
type work struct {
	id    string
	user  string
	table *workTable
	// These are for DISPLAY CONN, which cannot wait for mu.
	owner    *requestConnection // Nil if a lasting connection has opened it.
	began    time.Time
	heldFrom queue.Uncommitted // Of a hold, with the name that its get gave.
	tally    queue.Tally
	// The withdrawal of permit ends the work. That of reading, the right by which a hold got its messages, only keeps the
	// hold from being extended: the application has the messages, and they would come twice if it could not acknowledge them.
	permit, reading *permit
	timeout         time.Duration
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
	permits  *permitList
	bytes    atomic.Int64

	mu     sync.Mutex
	open   map[string]*work
	closed bool
}

// addWork opens work for the session's user. It lasts only while the user may connect and check, if not nil, passes.
func (s *Session) addWork(w *work, check func() error) (err error) {
	if err := s.join("", HandleStatus{}); err != nil {
		return err
	}
	admitted := s.admitted
	if w.permit, err = s.newPermit(func() error {
		if err := admitted.Err(); err != nil || check == nil {
			return err
		}
		return check()
	}); err != nil {
		return err
	}
	w.user, w.owner = s.Principal().User(), s.request.connection
	return s.work.add(w)
}

// add starts the work's time-out.
func (t *workTable) add(w *work) error {
	w.table, w.began = t, time.Now()
	w.deadline = w.began.Add(w.timeout)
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
	if err := w.owner.own(w); err != nil {
		w.cancel()
		return err
	}
	w.timer = time.AfterFunc(w.timeout, func() { t.expire(w) })
	t.open[w.id] = w
	t.permits.watch(w.permit)
	w.permit.afterWithdrawal(func(error) { t.withdraw(w) })
	return nil
}

// withdraw ends work whose user has lost the authority for it, and counts nothing against its messages. A lease stays in
// the table until its time-out, so that its user is told the cause.
func (t *workTable) withdraw(w *work) {
	w.cancel()
	if w.lease != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.lease.handle.Close()
		w.owner.release(w)
	} else {
		t.lockAndEnd(w, Backout{})
	}
}

func (t *workTable) expire(w *work) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !time.Now().Before(w.deadline) && (w.lease == nil || w.lease.calls == 0) {
		t.end(w, Backout{Lost: w.permit.Err() == nil && w.reading.Err() == nil})
	}
}

// end backs out whatever the work has not committed. Work in doubt stays in the table. The caller holds w.mu.
func (t *workTable) end(w *work, how Backout) {
	if w.ended {
		return
	}
	w.ended = true
	w.timer.Stop()
	t.permits.forget(w.permit)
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
	w.owner.release(w)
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

// hasLease reports whether a user has a lease for the queue.
func (t *workTable) hasLease(user, queue string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, w := range t.open {
		if w.lease != nil && w.user == user && w.lease.queue == queue && w.ctx.Err() == nil {
			return true
		}
	}
	return false
}

// checkUser refuses another user's work. It does not say whose that is.
func (s *Session) checkUser(k Kind, user string) error {
	if user != s.Principal().User() {
		return reason.Errorf(reason.NotAuthorized, "the %s belongs to another user: log in as the user who opened it", k.noun)
	}
	return nil
}

// findOutcome tells what became of the user's work that is no longer open.
func (s *Session) findOutcome(k Kind, id string) (record commitRecord, committed bool, err error) {
	record, committed, err = s.work.outcomes.find(k, id)
	if record.User != "" && !s.Principal().IsAdmin() {
		if err := s.checkUser(k, record.User); err != nil {
			return commitRecord{}, false, err
		}
	}
	return record, committed, err
}

// ifOpen runs do on the user's work, and restarts its time-out unless a right that it needs has been withdrawn. It
// reports false if the work had ended.
func (s *Session) ifOpen(k Kind, id string, do func(*work) error) (wasOpen bool, err error) {
	t := s.work
	if err := t.outcomes.checkID(k, id); err != nil {
		return false, err
	}
	w := t.find(id)
	if w == nil {
		return false, nil
	}
	if err := s.checkUser(k, w.user); err != nil {
		return false, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ended {
		return false, w.doubt
	}
	err = do(w)
	if w.permit.Err() == nil && w.reading.Err() == nil {
		w.restartTimeout()
	}
	return true, err
}

// restartTimeout does nothing after the end. The caller holds w.mu.
func (w *work) restartTimeout() {
	if !w.ended {
		w.deadline = time.Now().Add(w.timeout)
		w.timer.Reset(w.timeout)
	}
}

// useWork is ifOpen, but fails with the work's outcome if it had ended.
func (s *Session) useWork(k Kind, id string, do func(*work) error) error {
	if wasOpen, err := s.ifOpen(k, id, do); wasOpen || err != nil {
		return err
	}
	if k == Lease {
		return errLeaseEnded
	}
	_, committed, err := s.findOutcome(k, id)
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
	m.reviewing.Stop()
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
	return s.useWork(k, id, func(w *work) error { return cmp.Or(w.permit.Err(), w.reading.Err()) })
}
