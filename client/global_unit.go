package client

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/txn"
	"github.com/ferrymq/ferry/internal/storage/xasql"
)

// Databases are an application's own pools, by the names of the configuration file's database blocks.
type Databases map[string]*sql.DB

// DatabaseBranch tells an application how to begin a database's branch of a unit of work. Its fields are the strings
// Database (the name of the block), Dialect and Global (the global transaction id).
type DatabaseBranch = txn.DatabaseBranch

// GlobalUnit is a unit of work that also includes databases. The queue manager coordinates it, and finishes it whatever
// crashes. It is not safe for concurrent use.
type GlobalUnit struct {
	*Unit
	branches []*enlisted
}

// enlisted is a database's branch, on a connection of its own. It implements SQL.
type enlisted struct {
	xasql.Branch
	conn *sql.Conn
	// open closes each of the open results, since a [sql.Conn] can neither run a statement nor close while one is open.
	open     []func()
	prepared bool
}

// BeginGlobal is Begin with a connection from each pool. Always end the unit, as with a deferred Backout.
func (c *Client) BeginGlobal(ctx context.Context, timeout time.Duration, databases Databases) (*GlobalUnit, error) {
	q := query{"timeout": timeout, "databases": strings.Join(slices.Sorted(maps.Keys(databases)), ",")}
	begun, err := call[struct {
		ID       string           `json:"id"`
		Branches []DatabaseBranch `json:"branches"`
	}](ctx, c, request{method: http.MethodPost, path: "/v1/units", query: q})
	if err != nil {
		return nil, err
	}
	g := &GlobalUnit{Unit: c.unit(begun.ID)}
	for _, b := range begun.Branches {
		if err := g.enlist(ctx, b, databases[b.Database]); err != nil {
			_ = g.Backout(ctx) // If this fails, the time-out does the same.
			return nil, newError(http.StatusBadGateway, reason.ParticipantNotAvailable, "database %s cannot take part: %v", b.Database, err)
		}
	}
	return g, nil
}

func (g *GlobalUnit) enlist(ctx context.Context, b DatabaseBranch, pool *sql.DB) error {
	if pool == nil || !xasql.IsName(b.Global) || !xasql.IsName(b.Database) {
		return errors.New("it has no pool, or no valid name")
	}
	conn, err := pool.Conn(ctx)
	if err != nil {
		return err
	}
	e := &enlisted{Branch: xasql.Branch(b), conn: conn}
	g.branches = append(g.branches, e)
	return e.run(ctx, e.Start()...)
}

func (e *enlisted) run(ctx context.Context, statements ...string) error {
	e.closeRows()
	for _, statement := range statements {
		if _, err := e.conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// release returns a connection to its pool, or closes it if it may still have its branch. Closing rolls back a branch that
// is not prepared, and leaves a prepared one to the queue manager.
func (e *enlisted) release(ctx context.Context, clean bool) {
	e.closeRows()
	if !clean || e.run(ctx, e.Leave()...) != nil {
		_ = e.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = e.conn.Close()
}

// SQL returns the unit's connection to a database. It panics unless BeginGlobal was given that name, and the unit is open.
func (g *GlobalUnit) SQL(database string) SQL {
	at := slices.IndexFunc(g.branches, func(e *enlisted) bool { return e.Database == database })
	if at < 0 {
		panic(fmt.Sprintf("client: the unit of work has ended, or has no database %q", database))
	}
	return g.branches[at]
}

// Commit commits the messages and every database, or none. A database that fails after the decision is brought up to date by
// the queue manager, so that is not an error. After [ErrOutcomeUnknown] the outcome is still the same everywhere, and
// another Commit reports it.
func (g *GlobalUnit) Commit(ctx context.Context) error {
	for _, e := range g.branches {
		if err := e.run(ctx, e.Prepare()...); err != nil {
			_ = g.Backout(ctx) // If this fails, the time-out does the same.
			return newError(http.StatusConflict, reason.BackedOut, "the unit of work was backed out, because database %s cannot prepare: %v", e.Database, err)
		}
		e.prepared = true
	}
	err := g.Unit.Commit(ctx)
	refusal, _ := errors.AsType[*Error](err)
	if errors.Is(err, ErrUnreachable) && !errors.Is(err, ErrOutcomeUnknown) && g.branches != nil {
		g.lostAnswer = true // No later Commit can be sent.
		refusal = newError(http.StatusConflict, reason.BackedOut, "the unit of work was backed out, because %v", err)
		err = refusal
	}
	for _, e := range g.branches {
		decided := err == nil || refusal != nil && refusal.Reason == int(reason.BackedOut)
		e.release(ctx, decided && e.run(ctx, e.Finish(err == nil)) == nil)
	}
	g.branches = nil
	return err
}

// Backout undoes all of the unit's work. After a Commit it changes nothing.
func (g *GlobalUnit) Backout(ctx context.Context) error {
	// Commit clears the branches, so any that remain cannot have been decided, and are safe to roll back.
	for _, e := range g.branches {
		statements := e.Abandon()
		if e.prepared {
			statements = []string{e.Finish(false)}
		}
		e.release(ctx, e.run(ctx, statements...) == nil)
	}
	g.branches = nil
	return g.Unit.Backout(ctx)
}

// SQL runs statements within a [GlobalUnit]. They must neither commit nor roll back. Rows that are still open when the
// unit ends are closed.
type SQL interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func (e *enlisted) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	return e.conn.ExecContext(ctx, query, args...)
}

func (e *enlisted) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	rows, err := e.conn.QueryContext(ctx, query, args...)
	if err == nil {
		e.open = append(e.open, func() { _ = rows.Close() })
	}
	return rows, err
}

func (e *enlisted) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	row := e.conn.QueryRowContext(ctx, query, args...)
	e.open = append(e.open, func() { _ = row.Scan() }) // Scanning is the only way to close it.
	return row
}

func (e *enlisted) closeRows() {
	for _, closeResult := range e.open {
		closeResult()
	}
	e.open = nil
}
