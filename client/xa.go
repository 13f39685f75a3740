package client

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/internal/mq/txn"
)

// XID names a branch of a global transaction. Its fields are Format, an int32, and the strings Global and Branch, each of
// up to 64 bytes of any value. Its String and MarshalText methods write FORMAT.GLOBAL.BRANCH, with the last two in
// hexadecimal, and UnmarshalText reads that.
type XID = txn.XID

// XACode is an integer: one of the XA specification's return codes.
type XACode = txn.XACode

// The codes that Ferry returns.
const (
	XAHeuristicRollback = txn.XAHeuristicRollback // XA_HEURRB, 6
	XAHeuristicCommit   = txn.XAHeuristicCommit   // XA_HEURCOM, 7
	XARolledBack        = txn.XARolledBack        // XA_RBROLLBACK, 100
	XATimedOut          = txn.XATimedOut          // XA_RBTIMEOUT, 106
	XAError             = txn.XAError             // XAER_RMERR, -3
	XAUnknown           = txn.XAUnknown           // XAER_NOTA, -4
	XAInvalid           = txn.XAInvalid           // XAER_INVAL, -5
	XAProtocol          = txn.XAProtocol          // XAER_PROTO, -6
	XAUnavailable       = txn.XAUnavailable       // XAER_RMFAIL, -7
	XADuplicate         = txn.XADuplicate         // XAER_DUPID, -8
)

// XAFlag is a string that modifies [Branch.Start] or [Branch.End].
type XAFlag = txn.XAFlag

// The flags. The zero value is TMNOFLAGS for Start, and TMSUCCESS for End.
const (
	XAJoin    = txn.XAJoin    // TMJOIN
	XAResume  = txn.XAResume  // TMRESUME
	XASuspend = txn.XASuspend // TMSUSPEND
	XAFail    = txn.XAFail    // TMFAIL
)

// BranchState is a string that gives the state of a branch, such as "prepared".
type BranchState = txn.BranchState

// The states. The last three are those of a branch that has ended.
const (
	BranchActive            = txn.BranchActive            // It has been started, and accepts puts and gets.
	BranchIdle              = txn.BranchIdle              // It has been ended or suspended, and is not prepared.
	BranchRollbackOnly      = txn.BranchRollbackOnly      // It has failed or timed out.
	BranchPrepared          = txn.BranchPrepared          // It is stored, and waits for a commit or a rollback.
	BranchHeuristicCommit   = txn.BranchHeuristicCommit   // An operator has committed it.
	BranchHeuristicRollback = txn.BranchHeuristicRollback // An operator has rolled it back.
	BranchCommitted         = txn.BranchCommitted
	BranchRolledBack        = txn.BranchRolledBack
	BranchReadOnly          = txn.BranchReadOnly // It had nothing to commit when it was prepared.
)

// BranchStatus describes a branch that an external transaction manager has started. Its fields are its XID, its State,
// Since (the time of its start, or of its prepare), the User who started it, and the number of Messages in it.
type BranchStatus = txn.BranchStatus

// Decision is a commit that the queue manager has decided, and that some database has not confirmed yet. Its fields are
// Unit (the id of the unit of work), Since (the time of the decision) and Awaited (the names of those databases).
type Decision = txn.Decision

// DatabaseStatus is the result of the queue manager's last contact with a database. Its fields are Name, Dialect, Error
// (blank if all is well) and Settling, which counts the finished commits whose decisions are kept a little longer.
type DatabaseStatus = txn.DatabaseStatus

// Transactions are the distributed transactions that are not finished.
type Transactions struct {
	Branches  []BranchStatus   `json:"branches"`
	Decisions []Decision       `json:"decisions"`
	Databases []DatabaseStatus `json:"databases"`
}

// Transactions lists the unfinished distributed transactions, for an operator.
func (c *Client) Transactions(ctx context.Context) (Transactions, error) {
	return call[Transactions](ctx, c, request{method: http.MethodGet, path: "/v1/transactions"})
}

// ForgetDecision drops a decision that waits for a database which is gone for good, and whose block has been removed.
func (c *Client) ForgetDecision(ctx context.Context, unit string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/transactions/" + segment(unit)})
}

// Recover lists the user's branches that are prepared, or have been decided by an operator.
func (c *Client) Recover(ctx context.Context) ([]BranchStatus, error) {
	return list[BranchStatus](ctx, c, "/v1/xa", "branches", "")
}

// Branch is the queue manager's part, as an XA resource manager, in an external transaction. A refusal is an [*Error] with
// an XACode. A Branch is not safe for concurrent use, but several may join one XID.
type Branch struct{ work }

// Branch returns the branch with that XID, without making a request. Put, Publish and Get work between Start and End.
func (c *Client) Branch(xid XID) *Branch {
	return &Branch{work{client: c, parameter: "xid", id: xid.String()}}
}

func (b *Branch) step(ctx context.Context, name string, q query) (BranchStatus, error) {
	repeatable := name != "start" && name != "end"
	return call[BranchStatus](ctx, b.client, request{method: http.MethodPost, path: "/v1/xa/" + b.id + "/" + name, query: q, repeatable: repeatable})
}

func (b *Branch) do(ctx context.Context, name string, q query) error {
	_, err := b.step(ctx, name, q)
	return err
}

// Start is xa_start. Until it is prepared, a branch is rolled back if it goes unused for timeout; zero means 5 minutes.
func (b *Branch) Start(ctx context.Context, flag XAFlag, timeout time.Duration) error {
	return b.do(ctx, "start", query{"flag": flag, "timeout": timeout})
}

// End is xa_end. If a put or get has returned [ErrOutcomeUnknown], End fails the branch instead, and returns XARolledBack.
func (b *Branch) End(ctx context.Context, flag XAFlag) error {
	q := query{"flag": flag}
	if !b.lostAnswer || flag == XAFail {
		return b.do(ctx, "end", q)
	}
	refusal := lostAnswerError()
	refusal.XACode = XARolledBack
	return cmp.Or(b.End(ctx, XAFail), error(refusal))
}

// Prepare is xa_prepare. A read-only branch has then ended, and needs no Commit.
func (b *Branch) Prepare(ctx context.Context) (readOnly bool, err error) {
	status, err := b.step(ctx, "prepare", nil)
	return status.State == BranchReadOnly, err
}

// Commit is xa_commit. It is safe to repeat.
func (b *Branch) Commit(ctx context.Context, onePhase bool) error {
	return b.do(ctx, "commit", query{"one_phase": onePhase})
}

// Rollback is xa_rollback. It is safe to repeat.
func (b *Branch) Rollback(ctx context.Context) error { return b.do(ctx, "rollback", nil) }

// Forget is xa_forget.
func (b *Branch) Forget(ctx context.Context) error { return b.do(ctx, "forget", nil) }

// Decide is an operator's heuristic decision. The transaction manager is told of it until it forgets the branch.
func (b *Branch) Decide(ctx context.Context, commit bool) (BranchStatus, error) {
	return b.step(ctx, "decide", query{"outcome": map[bool]string{true: "commit", false: "rollback"}[commit]})
}
