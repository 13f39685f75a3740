package xa

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/txn"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// branch is XA's state machine for one branch. XA associates a branch with threads; HTTP has none, so a branch only counts
// its active and suspended associations.
type branch struct {
	resource  *ResourceManager
	published atomic.Pointer[txn.BranchStatus] // A copy of the status, for readers that cannot wait for mu.
	tally     queue.Tally
	// interrupt ends a get that waits in the branch.
	interrupted context.Context
	interrupt   context.CancelFunc

	mu sync.Mutex // Held for the whole of a request.
	txn.BranchStatus
	unit              *qmgr.Unit
	active, suspended int
	bytes             int64 // Its share of ResourceManager.bytes.
	timeout           time.Duration
	deadline          time.Time
	timer             *time.Timer
	cause             txn.XACode // Why it can only roll back.
	ended             bool
	released          func() // See Branch.AfterRelease.
	journalErr        error  // Set if a journal write has failed, after which only a restart can tell its state.
}

func (r *ResourceManager) newBranch(status txn.BranchStatus) *branch {
	b := &branch{resource: r, BranchStatus: status}
	b.interrupted, b.interrupt = context.WithCancel(context.Background())
	b.publish()
	return b
}

func (b *branch) publish() {
	b.published.Store(new(b.BranchStatus))
	if released := b.released; released != nil && !b.isOpen() && b.State != txn.BranchPrepared {
		b.released = nil
		released()
	}
}

func (b *branch) isOpen() bool { return b.State == txn.BranchActive || b.State == txn.BranchIdle }

// touch runs after each step. It updates the state and the message count, and restarts the time-out.
func (b *branch) touch() {
	if b.isOpen() {
		b.State, b.Messages = txn.BranchIdle, b.unit.Len()
		if b.active > 0 {
			b.State = txn.BranchActive
		}
		b.restartTimer(b.timeout)
	}
	b.publish()
}

func (b *branch) restartTimer(d time.Duration) {
	b.deadline = time.Now().Add(d)
	b.timer.Reset(d)
}

func (b *branch) expire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case time.Now().Before(b.deadline) || b.journalErr != nil:
	case b.isOpen():
		b.unit.MarkLost()
		b.markRollbackOnly(txn.XATimedOut)
	case b.State == txn.BranchRollbackOnly:
		b.end(txn.BranchRolledBack)
	}
}

// markRollbackOnly releases the messages at once, and keeps the branch so that later calls are told why.
func (b *branch) markRollbackOnly(cause txn.XACode) {
	b.unit.Backout()
	b.releaseBytes()
	b.State, b.Messages, b.cause = txn.BranchRollbackOnly, 0, cause
	b.restartTimer(rollbackOnlyFor)
	b.publish()
}

func (b *branch) releaseBytes() {
	b.resource.bytes.Add(-b.bytes)
	b.bytes = 0
}

func (b *branch) end(as txn.BranchState) {
	b.State, b.ended = as, true
	if b.timer != nil {
		b.timer.Stop()
	}
	b.releaseBytes()
	b.interrupt()
	b.resource.outcomes.recent.Add(b.XID, b.BranchStatus)
	b.resource.mu.Lock()
	defer b.resource.mu.Unlock()
	delete(b.resource.branches, b.XID)
}

func (b *branch) stateError(step string) error {
	switch {
	case b.State == txn.BranchRollbackOnly && b.cause == txn.XATimedOut:
		return refuse(b.cause, b.XID, "was rolled back, since it went unused for %v", b.timeout)
	case b.State == txn.BranchRollbackOnly:
		return refuse(b.cause, b.XID, "was rolled back: it has failed, or an operator has ended it")
	case b.suspended > 0 && b.active == 0:
		return refuse(txn.XAProtocol, b.XID, "cannot %s while it is suspended: resume or end it", step)
	}
	return refuse(txn.XAProtocol, b.XID, "cannot %s while it is %s", step, b.State)
}

// associate is xa_start with TMJOIN or TMRESUME.
func (b *branch) associate(flag txn.XAFlag) error {
	if !b.isOpen() || flag == txn.XAResume && b.suspended == 0 {
		return b.stateError(string(flag))
	}
	b.active++
	if flag == txn.XAResume {
		b.suspended--
	}
	return nil
}

// dissociate is xa_end.
func (b *branch) dissociate(flag txn.XAFlag) error {
	switch {
	case b.State == txn.BranchRollbackOnly && flag == txn.XAFail:
		return nil
	case !b.isOpen() || b.active == 0 && (b.suspended == 0 || flag == txn.XASuspend):
		return b.stateError("end")
	case flag == txn.XAFail:
		b.unit.MarkFailed()
		b.markRollbackOnly(txn.XARolledBack)
	case flag == txn.XASuspend:
		b.active, b.suspended = b.active-1, b.suspended+1
	case b.active > 0:
		b.active--
	default:
		b.suspended--
	}
	return nil
}

func (b *branch) work(ctx context.Context, size int64, do func(context.Context, *qmgr.Unit) error) error {
	if b.State != txn.BranchActive {
		return b.stateError("put or get")
	}
	if b.resource.bytes.Load()+size > maxOpenBytes {
		return reason.Errorf(reason.ResourceProblem, "the branches that are not prepared would hold over %d MiB: finish some", maxOpenBytes>>20)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.interrupted, cancel)()
	err := do(ctx, b.unit)
	b.unit.Tally(&b.tally)
	b.resource.bytes.Add(int64(b.unit.Size()) - b.bytes)
	b.bytes = int64(b.unit.Size())
	if errors.Is(err, reason.BackedOut) {
		b.unit.MarkFailed()
		b.markRollbackOnly(txn.XARolledBack)
	} else if err != nil && b.interrupted.Err() != nil {
		return refuse(txn.XARolledBack, b.XID, "is being rolled back")
	}
	return err
}

// checkReady refuses a branch that cannot be prepared or committed yet. A rollback-only branch ends once it has been reported.
func (b *branch) checkReady(step string) error {
	if b.State == txn.BranchIdle && b.suspended == 0 {
		return nil
	}
	err := b.stateError(step)
	if b.State == txn.BranchRollbackOnly {
		b.end(txn.BranchRolledBack)
	}
	return err
}

// checkStored handles the result of a journal write. A branch that is not prepared is rolled back if the journal has no room
// for it. Any other failure leaves the branch's state unknown until a restart.
func (b *branch) checkStored(err error) error {
	if code := reason.Of(err); b.isOpen() && (code == reason.SpaceNotAvailable || code == reason.SyncpointLimitReached) {
		b.unit.Backout()
		b.end(txn.BranchRolledBack)
		return Error{err, txn.XARolledBack}
	}
	if err != nil {
		b.journalErr = Error{reason.Errorf(reason.OutcomePending, "the state of branch %s is known only after a restart: %v", b.XID, err), txn.XAUnavailable}
	}
	return b.journalErr
}

func (b *branch) prepare() error {
	if b.State == txn.BranchPrepared {
		return nil // Its first answer may have been lost.
	}
	if err := b.checkReady("prepare"); err != nil {
		return err
	}
	if b.unit.Len() <= 0 && b.unit.Entry().Empty() {
		b.unit.Backout()
		b.end(txn.BranchReadOnly)
		return nil
	}
	var entry journal.Entry
	status := b.BranchStatus
	status.State, status.Since = txn.BranchPrepared, time.Now().UTC()
	b.resource.inDoubt.Set(&entry, b.XID.String(), status)
	if err := b.checkStored(b.unit.Prepare(b.XID.String(), &entry)); err != nil {
		return err
	}
	b.BranchStatus = status
	b.timer.Stop()
	b.releaseBytes()
	return nil
}

func (b *branch) heuristicError() error {
	switch b.State {
	case txn.BranchHeuristicCommit:
		return refuse(txn.XAHeuristicCommit, b.XID, "has been committed by an operator: forget it")
	case txn.BranchHeuristicRollback:
		return refuse(txn.XAHeuristicRollback, b.XID, "has been rolled back by an operator: forget it")
	}
	return nil
}

func (b *branch) commit(onePhase bool) error {
	switch heuristic := b.heuristicError(); {
	case heuristic != nil:
		return heuristic
	case onePhase:
		if err := b.checkReady("commit in one phase"); err != nil {
			return err
		}
	case b.State != txn.BranchPrepared:
		return refuse(txn.XAProtocol, b.XID, "is not prepared: prepare it, or commit in one phase")
	}
	return b.complete(txn.BranchCommitted)
}

func (b *branch) rollback() error {
	switch heuristic := b.heuristicError(); {
	case heuristic != nil:
		return heuristic
	case b.State == txn.BranchPrepared:
		b.unit.MarkFailed()
		return b.complete(txn.BranchRolledBack)
	case b.State == txn.BranchActive:
		return b.stateError("roll back")
	}
	b.unit.MarkFailed()
	b.unit.Backout()
	b.end(txn.BranchRolledBack)
	return nil
}

func (b *branch) decide(commit bool) error {
	outcome := txn.BranchHeuristicRollback
	if commit {
		outcome = txn.BranchHeuristicCommit
	}
	switch {
	case b.State == outcome || b.State == txn.BranchRollbackOnly && !commit:
		return nil
	case b.State == txn.BranchPrepared:
		return b.complete(outcome)
	case b.isOpen() && !commit:
		b.markRollbackOnly(txn.XARolledBack)
		return nil
	}
	return b.stateError("be decided so")
}

// complete commits or rolls back the messages, and stores the outcome in the same journal entry.
func (b *branch) complete(outcome txn.BranchState) error {
	r, name, status := b.resource, b.XID.String(), b.BranchStatus
	commits := outcome == txn.BranchCommitted || outcome == txn.BranchHeuristicCommit
	entry := new(journal.Entry)
	if commits {
		entry = b.unit.Entry()
	}
	status.State = outcome
	if IsInDoubt(outcome) {
		r.inDoubt.Set(entry, name, status)
	} else {
		r.inDoubt.Delete(entry, name)
		r.outcomes.store(entry, status)
	}
	finish := b.unit.Commit
	if !commits {
		finish = func() error { return b.unit.BackoutPrepared(name, entry) }
	}
	if err := b.checkStored(finish()); err != nil {
		return err
	}
	b.State = outcome
	if !IsInDoubt(outcome) {
		b.end(outcome)
	}
	return nil
}

func (b *branch) forget() error {
	if b.heuristicError() == nil {
		return refuse(txn.XAProtocol, b.XID, "is %s, and only what an operator has decided can be forgotten", b.State)
	}
	if err := b.checkStored(b.resource.inDoubt.Erase(b.XID.String())); err != nil {
		return err
	}
	if b.State == txn.BranchHeuristicCommit {
		b.end(txn.BranchCommitted)
	} else {
		b.end(txn.BranchRolledBack)
	}
	return nil
}
