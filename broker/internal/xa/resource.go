// Package xa implements distributed transactions, in both of the queue manager's roles.
//
// As a resource manager under an external transaction manager: resource.go has the XA calls, branch.go the states of one
// branch, outcomes.go the record of how recent branches ended, and follow.go what a connection sees of its branch.
//
// As the coordinator of databases: coordinator.go records its decisions, resolver.go finishes the branches that
// applications leave prepared, and database.go has the SQL.
package xa

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

// Limits. docs/transactions.md states them.
const (
	DefaultTimeout = 5 * time.Minute
	maxBranches    = 10_000
	maxOpenBytes   = 1 << 30
	// rollbackOnlyFor is how long a branch that can only roll back is kept, so that its transaction manager learns why.
	rollbackOnlyFor = 10 * time.Minute
)

// Error is a refusal with its XA return code.
type Error struct {
	error
	Code txn.XACode
}

func (e Error) Unwrap() error { return e.error }

func WithCode(err error, code txn.XACode) error { return Error{err, code} }

var reasons = map[txn.XACode]reason.Code{
	txn.XARolledBack: reason.BackedOut, txn.XATimedOut: reason.BackedOut, txn.XAUnknown: reason.UnknownObjectName,
	txn.XADuplicate: reason.ObjectAlreadyExists, txn.XAError: reason.ResourceProblem,
}

func refuse(code txn.XACode, xid txn.XID, format string, args ...any) error {
	return Error{reason.Errorf(cmp.Or(reasons[code], reason.ObjectInUse), "branch %s %s", xid, fmt.Sprintf(format, args...)), code}
}

// ResourceManager is the queue manager as an XA resource manager: its Start is xa_start, its End xa_end, and so on.
// It is safe for concurrent use.
type ResourceManager struct {
	qm       *qmgr.Manager
	inDoubt  table.Table[txn.BranchStatus]
	outcomes *outcomeLog
	bytes    atomic.Int64 // The size of the messages in all branches that are not prepared.

	mu       sync.Mutex
	branches map[txn.XID]*branch
}

// OpenResourceManager recovers the branches that are prepared, or that an operator has decided.
func OpenResourceManager(qm *qmgr.Manager) (r *ResourceManager, err error) {
	r = &ResourceManager{qm: qm, inDoubt: table.Open[txn.BranchStatus](qm.Tables(), table.XABranches), branches: make(map[txn.XID]*branch)}
	if r.outcomes, err = openOutcomeLog(qm); err != nil {
		return nil, err
	}
	all, err := r.inDoubt.All()
	for name, status := range all {
		b := r.newBranch(status)
		b.unit = qm.Recovered(name)
		if b.unit != nil {
			b.unit.Tally(&b.tally)
		} else if status.State == txn.BranchPrepared {
			b.State = txn.BranchHeuristicRollback // Only a salvage can have kept its record and lost its unit of work.
		}
		b.publish()
		r.branches[status.XID] = b
	}
	return r, err
}

// RollBackOpen rolls back the branches that are not prepared, and counts no failure against their messages.
func (r *ResourceManager) RollBackOpen() {
	for _, b := range r.all() {
		Branch{b}.RollBackOpen()
	}
}

// Close rolls back the branches that are not prepared.
func (r *ResourceManager) Close() {
	for _, b := range r.all() {
		b.interrupt()
		b.mu.Lock()
		if b.isOpen() {
			b.markRollbackOnly(txn.XARolledBack)
			b.timer.Stop()
		}
		b.mu.Unlock()
	}
}

func (r *ResourceManager) all() []*branch {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.branches))
}

// Branches lists the branches that have not ended, oldest first.
func (r *ResourceManager) Branches() []txn.BranchStatus {
	all := []txn.BranchStatus{}
	for _, b := range r.all() {
		all = append(all, *b.published.Load())
	}
	slices.SortFunc(all, func(a, b txn.BranchStatus) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.XID.String(), b.XID.String()))
	})
	return all
}

// Recover lists the caller's branches that await a commit, a rollback or a forget.
func (r *ResourceManager) Recover(ctx context.Context) []txn.BranchStatus {
	return slices.DeleteFunc(r.Branches(), func(s txn.BranchStatus) bool { return !IsInDoubt(s.State) || !owns(ctx, s) })
}

// IsInDoubt reports whether a branch in that state is stored, and never times out.
func IsInDoubt(state txn.BranchState) bool {
	return state == txn.BranchPrepared || state == txn.BranchHeuristicCommit || state == txn.BranchHeuristicRollback
}

// owns reports whether the caller may act on a branch. XIDs are no secret, so each branch belongs to the user who started it.
func owns(ctx context.Context, s txn.BranchStatus) bool {
	p := auth.From(ctx)
	return p.IsAdmin() || p != nil && p.User() == s.User
}

func (r *ResourceManager) find(ctx context.Context, xid txn.XID) *branch {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b := r.branches[xid]; b != nil && owns(ctx, *b.published.Load()) {
		return b
	}
	return nil
}

// step runs do on a branch, under its lock. If the branch has ended, the call succeeds only if it ended in one of the
// harmless states, which makes it safe to repeat a call whose answer was lost.
func (r *ResourceManager) step(ctx context.Context, xid txn.XID, do func(*branch) error, harmless ...txn.BranchState) (txn.BranchStatus, error) {
	if b := r.find(ctx, xid); b != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.journalErr != nil {
			return b.BranchStatus, b.journalErr
		} else if !b.ended {
			err := do(b)
			b.touch()
			return b.BranchStatus, err
		}
	}
	status, known := r.outcomes.find(xid)
	switch {
	case !known || !owns(ctx, status):
		return txn.BranchStatus{}, refuse(txn.XAUnknown, xid, "is not known: it was never started, was rolled back by a restart before its prepare, or ended long ago")
	case slices.Contains(harmless, status.State):
		return status, nil
	case status.State == txn.BranchRolledBack && len(harmless) > 0:
		return status, refuse(txn.XARolledBack, xid, "has been rolled back")
	case status.State == txn.BranchCommitted && len(harmless) > 0:
		return status, refuse(txn.XAProtocol, xid, "has been committed")
	}
	return status, refuse(txn.XAUnknown, xid, "has ended as %s", status.State)
}

func (r *ResourceManager) Start(ctx context.Context, xid txn.XID, flag txn.XAFlag, timeout time.Duration) (txn.BranchStatus, error) {
	if flag != "" {
		return r.step(ctx, xid, func(b *branch) error { return b.associate(flag) })
	}
	b := r.newBranch(txn.BranchStatus{XID: xid, State: txn.BranchActive, Since: time.Now().UTC(), User: auth.From(ctx).User()})
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := r.add(b); err != nil {
		return txn.BranchStatus{}, err
	}
	b.unit, b.active, b.timeout, b.timer = r.qm.Begin(), 1, timeout, time.AfterFunc(timeout, b.expire)
	b.touch()
	// Otherwise the outcome of an earlier use of the XID would answer for this branch after a crash.
	if err := r.outcomes.erase(xid); err != nil {
		b.markRollbackOnly(txn.XARolledBack)
		return txn.BranchStatus{}, err
	}
	return b.BranchStatus, nil
}

func (r *ResourceManager) add(b *branch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.branches[b.XID] != nil:
		return refuse(txn.XADuplicate, b.XID, "exists already: join or resume it, or use another XID")
	case len(r.branches) >= maxBranches:
		return refuse(txn.XAError, b.XID, "would be one over the limit of %d: finish some, as `ferry tx` lists them", maxBranches)
	}
	r.branches[b.XID] = b
	return nil
}

// Work runs puts or gets of about size bytes in an active branch. If do returns BackedOut, the branch can only roll back.
func (r *ResourceManager) Work(ctx context.Context, xid txn.XID, size int64, do func(context.Context, *qmgr.Unit) error) error {
	_, err := r.step(ctx, xid, func(b *branch) error { return b.work(ctx, size, do) })
	return err
}

func (r *ResourceManager) End(ctx context.Context, xid txn.XID, flag txn.XAFlag) (txn.BranchStatus, error) {
	if b := r.find(ctx, xid); b != nil && flag == txn.XAFail && b.published.Load().State == txn.BranchActive {
		b.interrupt()
	}
	return r.step(ctx, xid, func(b *branch) error { return b.dissociate(flag) })
}

func (r *ResourceManager) Prepare(ctx context.Context, xid txn.XID) (txn.BranchStatus, error) {
	return r.step(ctx, xid, (*branch).prepare, txn.BranchReadOnly)
}

func (r *ResourceManager) Commit(ctx context.Context, xid txn.XID, onePhase bool) (txn.BranchStatus, error) {
	status, err := r.step(ctx, xid, func(b *branch) error { return b.commit(onePhase) }, txn.BranchCommitted)
	if !onePhase && status.State == txn.BranchRolledBack {
		err = WithCode(err, txn.XAError) // XA allows the XA_RB* codes only for a commit in one phase.
	}
	return status, err
}

func (r *ResourceManager) Rollback(ctx context.Context, xid txn.XID) (txn.BranchStatus, error) {
	return r.step(ctx, xid, (*branch).rollback, txn.BranchRolledBack)
}

func (r *ResourceManager) Forget(ctx context.Context, xid txn.XID) (txn.BranchStatus, error) {
	return r.step(ctx, xid, (*branch).forget)
}

// Decide is an operator's heuristic decision to commit or roll back a branch.
func (r *ResourceManager) Decide(ctx context.Context, xid txn.XID, commit bool) (txn.BranchStatus, error) {
	if b := r.find(ctx, xid); b != nil && !commit {
		b.interrupt()
	}
	return r.step(ctx, xid, func(b *branch) error { return b.decide(commit) })
}
