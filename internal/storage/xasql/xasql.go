// Package xasql builds the SQL statements of two-phase commit. An application prepares a branch and its queue manager
// finishes it, so both must name it in the same way.
package xasql

import (
	"crypto/sha256"
	"fmt"
	"regexp"

	"github.com/ferrymq/ferry/internal/mq/txn"
)

// The dialects.
const (
	Postgres = "postgres"
	MySQL    = "mysql" // MariaDB too.
)

// FormatID marks the XIDs of Ferry's own units of work. It spells FRRY.
const FormatID = 0x46525259

// Branch is one database's part in a unit of work. Its methods write the SQL for it.
type Branch txn.DatabaseBranch

// IsName reports whether text is safe to use in a statement as a global id or a database's name.
var IsName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`).MatchString

// ID returns the branch's id, quoted as its database's statements need it.
func (b Branch) ID() string {
	if b.Dialect == Postgres {
		return fmt.Sprintf("'%s:%s'", b.Global, b.Database)
	}
	return fmt.Sprintf("'%s','%s',%d", b.Global, b.Database, FormatID)
}

func (b Branch) pick(postgres, mysql []string) []string {
	if b.Dialect == Postgres {
		return postgres
	}
	return mysql
}

// Start returns the statements that begin the branch on a connection.
func (b Branch) Start() []string {
	return b.pick([]string{"BEGIN"}, []string{"DO GET_LOCK(" + b.lock() + ", 0)", "XA START " + b.ID()})
}

// lock returns the name of a MySQL lock that the branch's connection holds. Other connections test it to learn whether
// that connection still exists.
func (b Branch) lock() string { return fmt.Sprintf("'ferry.%.24x'", sha256.Sum256([]byte(b.ID()))) }

// DisconnectedQuery returns the MySQL query that reports whether the branch's connection has gone.
func (b Branch) DisconnectedQuery() string { return "SELECT IS_FREE_LOCK(" + b.lock() + ")" }

// Leave returns the statements that free a connection for other work, once its branch has ended.
func (b Branch) Leave() []string { return b.pick(nil, []string{"DO RELEASE_LOCK(" + b.lock() + ")"}) }

// Prepare returns the statements of the first phase. After a failed statement, PostgreSQL would silently treat PREPARE
// as ROLLBACK. The SELECT makes it report an error instead.
func (b Branch) Prepare() []string {
	return b.pick([]string{"SELECT 1; PREPARE TRANSACTION " + b.ID()}, []string{"XA END " + b.ID(), "XA PREPARE " + b.ID()})
}

// Abandon returns the statements that roll back a branch that is not prepared.
func (b Branch) Abandon() []string {
	return b.pick([]string{"ROLLBACK"}, []string{"XA END " + b.ID(), "XA ROLLBACK " + b.ID()})
}

// Finish returns the statement of the second phase.
func (b Branch) Finish(commit bool) string {
	verb := "ROLLBACK"
	if commit {
		verb = "COMMIT"
	}
	if b.Dialect == Postgres {
		return verb + " PREPARED " + b.ID()
	}
	return "XA " + verb + " " + b.ID()
}
