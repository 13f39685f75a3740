package xa

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

// Branch lets a connection show and roll back a branch that it has started. Only RollBackOpen waits for the branch's calls.
type Branch struct{ branch *branch }

// Find returns the caller's branch, unless that has ended.
func (r *ResourceManager) Find(ctx context.Context, xid txn.XID) (_ Branch, found bool) {
	b := r.find(ctx, xid)
	return Branch{b}, b != nil
}

// Prepared returns the branches that await their transaction manager's decision.
func (r *ResourceManager) Prepared() (all []Branch) {
	for _, b := range r.all() {
		if b.published.Load().State == txn.BranchPrepared {
			all = append(all, Branch{b})
		}
	}
	return all
}

func (b Branch) Status() txn.BranchStatus { return *b.branch.published.Load() }

func (b Branch) Uncommitted() []queue.Uncommitted { return b.branch.tally.Counts() }

// AfterRelease has released called once, under the branch's lock, when the branch can hold no more messages.
func (b Branch) AfterRelease(released func()) {
	b.branch.mu.Lock()
	defer b.branch.mu.Unlock()
	b.branch.released = released
	b.branch.publish()
}

// RollBackOpen rolls the branch back unless it is prepared, and counts no failure against its messages.
func (b Branch) RollBackOpen() {
	b.branch.interrupt()
	b.branch.mu.Lock()
	defer b.branch.mu.Unlock()
	if b.branch.isOpen() && b.branch.journalErr == nil {
		b.branch.markRollbackOnly(txn.XARolledBack)
	}
}
