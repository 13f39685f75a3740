// Package xasql has the SQL of two-phase commit, which an application and its queue manager must spell alike.
package xasql

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

// Dialect is a family of databases.
type Dialect string

// The dialects.
const (
	Postgres Dialect = "postgres"
	MySQL    Dialect = "mysql" // MariaDB too.
)

// FormatID marks the XIDs of Ferry's own units of work. It spells FRRY.
const FormatID = 0x46525259

// Branch is one database's part in a unit of work.
type Branch struct {
	Dialect  Dialect
	Global   string
	Database string
}

// IsName reports whether text can stand in a statement as a global id or a database's name.
var IsName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`).MatchString

// ID is the branch's, as its database's statements take it.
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

// Start begins the branch on a connection.
func (b Branch) Start() []string {
	return b.pick([]string{"BEGIN"}, []string{"DO GET_LOCK(" + b.lock() + ", 0)", "XA START " + b.ID()})
}

// lock names the MySQL lock that shows the branch's connection to be there.
func (b Branch) lock() string { return fmt.Sprintf("'ferry.%.24x'", sha256.Sum256([]byte(b.ID()))) }

// AskIfLeft is MySQL's query for whether that connection has gone.
func (b Branch) AskIfLeft() string { return "SELECT IS_FREE_LOCK(" + b.lock() + ")" }

// Leave readies a connection for other work, once its branch has ended.
func (b Branch) Leave() []string { return b.pick(nil, []string{"DO RELEASE_LOCK(" + b.lock() + ")"}) }

// Prepare is the first phase. After a failed statement PostgreSQL would take PREPARE for ROLLBACK, in silence; the SELECT fails instead.
func (b Branch) Prepare() []string {
	return b.pick([]string{"SELECT 1; PREPARE TRANSACTION " + b.ID()}, []string{"XA END " + b.ID(), "XA PREPARE " + b.ID()})
}

// Abandon ends a branch that is not prepared.
func (b Branch) Abandon() []string {
	return b.pick([]string{"ROLLBACK"}, []string{"XA END " + b.ID(), "XA ROLLBACK " + b.ID()})
}

// Finish is the second phase.
func (b Branch) Finish(commit bool) string {
	verb := "ROLLBACK"
	if commit {
		verb = "COMMIT"
	}
	return b.pick([]string{verb + " PREPARED "}, []string{"XA " + verb + " "})[0] + b.ID()
}
