// Package txn has the types of distributed transactions that the queue manager and its clients share. Package client
// exports and explains each under the same name. Their JSON is sent over HTTP and stored in the journal.
package txn

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// XID names a branch of a global transaction.
type XID struct {
	Format         int32
	Global, Branch string
}

// String writes FORMAT.GLOBAL.BRANCH, with the last two in hexadecimal.
func (x XID) String() string { return fmt.Sprintf("%d.%x.%x", x.Format, x.Global, x.Branch) }

func (x XID) MarshalText() ([]byte, error) { return []byte(x.String()), nil }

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

const (
	XAHeuristicRollback XACode = 6
	XAHeuristicCommit   XACode = 7
	XARolledBack        XACode = 100
	XATimedOut          XACode = 106
	XAError             XACode = -3
	XAUnknown           XACode = -4
	XAInvalid           XACode = -5
	XAProtocol          XACode = -6
	XAUnavailable       XACode = -7
	XADuplicate         XACode = -8
)

// XAFlag modifies xa_start or xa_end.
type XAFlag string

const (
	XAJoin    XAFlag = "join"
	XAResume  XAFlag = "resume"
	XASuspend XAFlag = "suspend"
	XAFail    XAFlag = "fail"
)

type BranchState string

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

// BranchStatus describes a branch that an external transaction manager has started.
type BranchStatus struct {
	XID      XID         `json:"xid"`
	State    BranchState `json:"state"`
	Since    time.Time   `json:"since,omitzero"`
	User     string      `json:"user,omitempty"`
	Messages int         `json:"messages"`
}

// Decision is the queue manager's decision to commit a unit of work that includes databases.
type Decision struct {
	Unit    string    `json:"unit"`
	Since   time.Time `json:"since"`
	Awaited []string  `json:"awaited"`
}

// DatabaseStatus is the result of the queue manager's last contact with a database.
type DatabaseStatus struct {
	Name     string `json:"name"`
	Dialect  string `json:"dialect"`
	Error    string `json:"error,omitempty"`
	Settling int    `json:"settling,omitempty"`
}

// DatabaseBranch names a database's branch of a unit of work.
type DatabaseBranch struct {
	Database string `json:"database"` // The name by which the queue manager knows the database.
	Dialect  string `json:"dialect"`
	Global   string `json:"global"` // The id of the global unit of work.
}
