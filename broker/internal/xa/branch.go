package xa

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/txn"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// branch holds XA's rules of state. HTTP has no threads, so it counts associations where XA names them.
type branch struct {
	resource *Resource
	shown    atomic.Pointer[txn.BranchStatus] // For those who cannot wait for mu.
	// interrupt ends a get that waits in the branch.
	interrupted context.Context
	interrupt   context.CancelFunc

	mu sync.Mutex // Held for the whole of a request.
	txn.BranchStatus
	unit              *qmgr.Unit
	active, suspended int
	bytes             int64
	timeout           time.Duration
	deadline          time.Time
	timer             *time.Timer
	cause             txn.XACode // Why it can only roll back.
	ended             bool
	doubt             error // Set if the journal has failed under it, after which only a restart can tell its state.
}

func (r *Resource) newBranch(status txn.BranchStatus) *branch {
	b := &branch{resource: r, BranchStatus: status}
	b.interrupted, b.interrupt = context.WithCancel(context.Background())
	b.show()
	return b
}

func (b *branch) show() { b.shown.Store(new(b.BranchStatus)) }

func (b *branch) isOpen() bool { return b.State == txn.BranchActive || b.State == txn.BranchIdle }

// touch follows each step, and starts the time-out anew.
func (b *branch) touch() {
	if b.isOpen() {
		b.State, b.Messages = txn.BranchIdle, b.unit.Len()
		if b.active > 0 {
			b.State = txn.BranchActive
		}
		b.deadline = time.Now().Add(b.timeout)
		b.timer.Reset(b.timeout)
	}
	b.show()
}

func (b *branch) expire() {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case time.Now().Before(b.deadline) || b.doubt != nil:
	case b.isOpen():
		b.unit.MarkLost()
		b.doom(txn.XATimedOut)
	case b.State == txn.BranchRollbackOnly:
		b.end(txn.BranchRolledBack)
	}
}

// doom frees the messages at once, and keeps the branch to say why.
func (b *branch) doom(cause txn.XACode) {
	b.unit.Backout()
	b.unload()
	b.State, b.Messages, b.cause, b.deadline = txn.BranchRollbackOnly, 0, cause, time.Now().Add(doomedFor)
	b.timer.Reset(doomedFor)
	b.show()
}

func (b *branch) unload() {
	b.resource.bytes.Add(-b.bytes)
	b.bytes = 0
}

func (b *branch) end(as txn.BranchState) {
	b.State, b.ended = as, true
	if b.timer != nil {
		b.timer.Stop()
	}
	b.unload()
	b.interrupt()
	b.resource.outcomes.note(b.BranchStatus)
	b.resource.mu.Lock()
	defer b.resource.mu.Unlock()
	delete(b.resource.branches, b.XID)
}

// obstacle words why the branch's state does not allow a step.
func (b *branch) obstacle(step string) error {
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

func (b *branch) rejoin(flag txn.XAFlag) error {
	if !b.isOpen() || flag == txn.XAResume && b.suspended == 0 {
		return b.obstacle(string(flag))
	}
	b.active++
	if flag == txn.XAResume {
		b.suspended--
	}
	return nil
}

func (b *branch) leave(flag txn.XAFlag) error {
	switch {
	case b.State == txn.BranchRollbackOnly && flag == txn.XAFail:
		return nil
	case !b.isOpen() || b.active == 0 && (b.suspended == 0 || flag == txn.XASuspend):
		return b.obstacle("end")
	case flag == txn.XAFail:
		b.unit.MarkFailed()
		b.doom(txn.XARolledBack)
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
		return b.obstacle("put or get")
	}
	if b.resource.bytes.Load()+size > maxOpenBytes {
		return reason.Errorf(reason.ResourceProblem, "the branches that are not prepared would hold over %d MiB: finish some", maxOpenBytes>>20)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.interrupted, cancel)()
	err := do(ctx, b.unit)
	b.resource.bytes.Add(int64(b.unit.Size()) - b.bytes)
	b.bytes = int64(b.unit.Size())
	if errors.Is(err, reason.BackedOut) {
		b.unit.MarkFailed()
		b.doom(txn.XARolledBack)
	} else if err != nil && b.interrupted.Err() != nil {
		return refuse(txn.XARolledBack, b.XID, "is being rolled back")
	}
	return err
}

// vote refuses a branch that is not ready for a decision. One that can only roll back ends by saying so.
func (b *branch) vote(step string) error {
	if b.State == txn.BranchIdle && b.suspended == 0 {
		return nil
	}
	err := b.obstacle(step)
	if b.State == txn.BranchRollbackOnly {
		b.end(txn.BranchRolledBack)
	}
	return err
}

// stored takes the journal's answer. Only a branch that is not prepared can be rolled back for a refusal.
func (b *branch) stored(err error) error {
	if code := reason.Of(err); b.isOpen() && (code == reason.SpaceNotAvailable || code == reason.SyncpointLimitReached) {
		b.unit.Backout()
		b.end(txn.BranchRolledBack)
		return Error{err, txn.XARolledBack}
	}
	if err != nil {
		b.doubt = Error{reason.Errorf(reason.OutcomePending, "the state of branch %s is known only after a restart: %v", b.XID, err), txn.XAUnavailable}
	}
	return b.doubt
}

func (b *branch) prepare() error {
	if b.State == txn.BranchPrepared {
		return nil // Its first answer may have been lost.
	}
	if err := b.vote("prepare"); err != nil {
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
	if err := b.stored(b.unit.Prepare(b.XID.String(), &entry)); err != nil {
		return err
	}
	b.BranchStatus = status
	b.timer.Stop()
	b.unload()
	return nil
}

func (b *branch) heuristic() error {
	switch b.State {
	case txn.BranchHeuristicCommit:
		return refuse(txn.XAHeuristicCommit, b.XID, "has been committed by an operator: forget it")
	case txn.BranchHeuristicRollback:
		return refuse(txn.XAHeuristicRollback, b.XID, "has been rolled back by an operator: forget it")
	}
	return nil
}

func (b *branch) commit(onePhase bool) error {
	switch {
	case b.heuristic() != nil:
		return b.heuristic()
	case onePhase:
		if err := b.vote("commit in one phase"); err != nil {
			return err
		}
	case b.State != txn.BranchPrepared:
		return refuse(txn.XAProtocol, b.XID, "is not prepared: prepare it, or commit in one phase")
	}
	return b.settle(txn.BranchCommitted)
}

func (b *branch) rollback() error {
	switch {
	case b.heuristic() != nil:
		return b.heuristic()
	case b.State == txn.BranchPrepared:
		b.unit.MarkFailed()
		return b.settle(txn.BranchRolledBack)
	case b.State == txn.BranchActive:
		return b.obstacle("roll back")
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
		return b.settle(outcome)
	case b.isOpen() && !commit:
		b.doom(txn.XARolledBack)
		return nil
	}
	return b.obstacle("be decided so")
}

// settle stores an outcome together with its effect on the messages.
func (b *branch) settle(outcome txn.BranchState) error {
	r, name, status := b.resource, b.XID.String(), b.BranchStatus
	commits, entry := outcome == txn.BranchCommitted || outcome == txn.BranchHeuristicCommit, new(journal.Entry)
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
		finish = func() error { return b.unit.Revoke(name, entry) }
	}
	if err := b.stored(finish()); err != nil {
		return err
	}
	b.State = outcome
	if !IsInDoubt(outcome) {
		b.end(outcome)
	}
	return nil
}

func (b *branch) forget() error {
	if b.heuristic() == nil {
		return refuse(txn.XAProtocol, b.XID, "is %s, and only what an operator has decided can be forgotten", b.State)
	}
	if err := b.stored(b.resource.inDoubt.Erase(b.XID.String())); err != nil {
		return err
	}
	b.end(map[bool]txn.BranchState{true: txn.BranchCommitted, false: txn.BranchRolledBack}[b.State == txn.BranchHeuristicCommit])
	return nil
}
