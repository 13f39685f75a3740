package client

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// XID names a branch of a global transaction. Each of its two parts has up to 64 bytes, of any value.
type XID struct {
	Format         int32
	Global, Branch string
}

// String writes FORMAT.GLOBAL.BRANCH, with the last two in hexadecimal.
func (x XID) String() string { return fmt.Sprintf("%d.%x.%x", x.Format, x.Global, x.Branch) }

// MarshalText is String.
func (x XID) MarshalText() ([]byte, error) { return []byte(x.String()), nil }

// UnmarshalText reads what String writes.
func (x *XID) UnmarshalText(text []byte) error {
	const maxPart, null = 64, -1
	parts := append(strings.SplitN(string(text), ".", 3), "?", "?")
	format, formatErr := strconv.ParseInt(parts[0], 10, 32)
	global, globalErr := hex.DecodeString(parts[1])
	branch, branchErr := hex.DecodeString(parts[2])
	if errors.Join(formatErr, globalErr, branchErr) != nil || format == null || len(global) == 0 || max(len(global), len(branch)) > maxPart {
		return fmt.Errorf("%.80q is no XID: write a format other than -1, and then 1 to 64 and 0 to 64 bytes in hexadecimal, as in 1.6162.01", text)
	}
	*x = XID{int32(format), string(global), string(branch)}
	return nil
}

// XACode is one of the XA specification's return codes.
type XACode int

// The codes that Ferry gives.
const (
	XAHeuristicRollback XACode = 6   // XA_HEURRB
	XAHeuristicCommit   XACode = 7   // XA_HEURCOM
	XARolledBack        XACode = 100 // XA_RBROLLBACK
	XATimedOut          XACode = 106 // XA_RBTIMEOUT
	XAError             XACode = -3  // XAER_RMERR
	XAUnknown           XACode = -4  // XAER_NOTA
	XAInvalid           XACode = -5  // XAER_INVAL
	XAProtocol          XACode = -6  // XAER_PROTO
	XAUnavailable       XACode = -7  // XAER_RMFAIL
	XADuplicate         XACode = -8  // XAER_DUPID
)

// XAFlag modifies a start or an end.
type XAFlag string

// The flags. The zero value is TMNOFLAGS at a start, and TMSUCCESS at an end.
const (
	XAJoin    XAFlag = "join"
	XAResume  XAFlag = "resume"
	XASuspend XAFlag = "suspend"
	XAFail    XAFlag = "fail"
)

// BranchState is where a branch stands.
type BranchState string

// The states. The last three are those of a branch that has ended.
const (
	BranchActive            BranchState = "active"
	BranchIdle              BranchState = "idle"
	BranchRollbackOnly      BranchState = "rollback_only"
	BranchPrepared          BranchState = "prepared"
	BranchHeuristicCommit   BranchState = "heuristic_commit"
	BranchHeuristicRollback BranchState = "heuristic_rollback"
	BranchCommitted         BranchState = "committed"
	BranchRolledBack        BranchState = "rolled_back"
	BranchReadOnly          BranchState = "read_only"
)

// BranchStatus describes a branch of an outside transaction manager's.
type BranchStatus struct {
	XID      XID         `json:"xid"`
	State    BranchState `json:"state"`
	Since    time.Time   `json:"since,omitzero"` // Its start, or its prepare.
	User     string      `json:"user,omitempty"`
	Messages int         `json:"messages"`
}

// Decision is a commit of the queue manager's own that some database has not confirmed yet.
type Decision struct {
	Unit    string    `json:"unit"`
	Since   time.Time `json:"since"`
	Awaited []string  `json:"awaited"`
}

// DatabaseStatus is how the queue manager last found a database.
type DatabaseStatus struct {
	Name    string `json:"name"`
	Dialect string `json:"dialect"`
	Error   string `json:"error,omitempty"`
	// Settling counts the commits that it has made, and whose decisions are kept a little longer.
	Settling int `json:"settling,omitempty"`
}

// Transactions are the distributed transactions that are not finished.
type Transactions struct {
	Branches  []BranchStatus   `json:"branches"`
	Decisions []Decision       `json:"decisions"`
	Databases []DatabaseStatus `json:"databases"`
}

// Transactions lists them for an operator.
func (c *Client) Transactions(ctx context.Context) (Transactions, error) {
	return call[Transactions](ctx, c, request{method: http.MethodGet, path: "/v1/transactions"})
}

// ForgetDecision drops one that waits for a database that is gone for good, and whose block has been removed.
func (c *Client) ForgetDecision(ctx context.Context, unit string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/transactions/" + segment(unit)})
}

// Recover lists the user's branches that are prepared, or have been decided by an operator.
func (c *Client) Recover(ctx context.Context) ([]BranchStatus, error) {
	return list[BranchStatus](ctx, c, "/v1/xa", "branches", "")
}

// Branch is the queue manager's part, as a resource manager, in an outside transaction. A refusal is an [*Error] with an
// XACode. It is not safe for concurrent use, but several may join one XID.
type Branch struct{ work }

// Branch makes no request. Put, Publish and Get work between Start and End.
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
	q := query{}
	with(q, "flag", flag)
	with(q, "timeout", timeout)
	return b.do(ctx, "start", q)
}

// End is xa_end. If a put or get has ended with [ErrOutcomeUnknown], it fails the branch.
func (b *Branch) End(ctx context.Context, flag XAFlag) error {
	q := query{}
	with(q, "flag", flag)
	if !b.lostAnswer || flag == XAFail {
		return b.do(ctx, "end", q)
	}
	refusal := lostAnswerError()
	refusal.XACode = XARolledBack
	return cmp.Or(b.End(ctx, XAFail), error(refusal))
}

// Prepare is xa_prepare. A branch that is read-only has ended, and takes no Commit.
func (b *Branch) Prepare(ctx context.Context) (readOnly bool, err error) {
	status, err := b.step(ctx, "prepare", nil)
	return status.State == BranchReadOnly, err
}

// Commit is xa_commit. It is safe to repeat.
func (b *Branch) Commit(ctx context.Context, onePhase bool) error {
	q := query{}
	with(q, "one_phase", onePhase)
	return b.do(ctx, "commit", q)
}

// Rollback is xa_rollback. It is safe to repeat.
func (b *Branch) Rollback(ctx context.Context) error { return b.do(ctx, "rollback", nil) }

// Forget is xa_forget.
func (b *Branch) Forget(ctx context.Context) error { return b.do(ctx, "forget", nil) }

// Decide is an operator's heuristic decision, which the transaction manager is told of until it forgets the branch.
func (b *Branch) Decide(ctx context.Context, commit bool) (BranchStatus, error) {
	return b.step(ctx, "decide", query{"outcome": {map[bool]string{true: "commit", false: "rollback"}[commit]}})
}
