package xa

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/txn"
	"github.com/ferrymq/ferry/internal/wake"
)

// Coordinator is the transaction manager for units of work that include databases. It is safe for concurrent use.
//
// The application prepares its branches, on its own connections, and asks for the commit. The decision is a record in the
// same journal entry as the messages. A branch whose unit is neither open nor decided is rolled back.
type Coordinator struct {
	qm        *qmgr.Manager
	logger    hclog.Logger
	databases map[string]*database
	table     table.Table[txn.Decision]
	dropped   table.Table[string] // By database, the greatest unit id whose decision has been dropped.
	dropping  sync.Mutex
	committed UnitOutcome
	resolvers *background.Group

	mu        sync.Mutex
	open      map[string]bool // The units that have begun and not ended.
	decisions map[string]*decision
}

// UnitOutcome reports whether a unit of work that has ended was committed. It fails for one that is no longer on record.
type UnitOutcome func(unit string) (committed bool, err error)

// OpenCoordinator recovers the stored decisions, and starts a resolver for each database.
func OpenCoordinator(qm *qmgr.Manager, databases []Database, committed UnitOutcome, logger hclog.Logger) (*Coordinator, error) {
	c := &Coordinator{
		qm: qm, logger: logger, table: table.Open[txn.Decision](qm.Tables(), table.XADecisions),
		dropped: table.Open[string](qm.Tables(), table.XADroppedDecisions), committed: committed,
		databases: make(map[string]*database), open: make(map[string]bool), decisions: make(map[string]*decision),
	}
	stored, err := c.table.All()
	if err != nil {
		return nil, err
	}
	for _, d := range stored {
		c.decisions[d.Unit] = newDecision(d)
	}
	digest := sha256.Sum256([]byte(qm.QMID()))
	for _, d := range databases {
		pool, err := d.Open()
		if err != nil {
			return nil, fmt.Errorf("database %s: %w", d.Name, err)
		}
		pool.SetMaxOpenConns(maxConnections)
		pool.SetMaxIdleConns(maxConnections)
		c.databases[d.Name] = &database{Database: d, pool: pool, prefix: fmt.Sprintf("ferry.%x.", digest[:8]), wake: wake.NewSignal()}
	}
	c.resolvers = background.Start()
	for _, d := range c.databases {
		c.resolvers.Go(func(ctx context.Context) { c.runResolver(ctx, d) })
	}
	return c, nil
}

// Close stops the resolvers. The next start finishes what they have not.
func (c *Coordinator) Close() {
	c.resolvers.Stop()
	for _, d := range c.databases {
		_ = d.pool.Close()
	}
}

// GlobalUnit is the databases' side of one unit of work.
type GlobalUnit struct {
	coordinator *Coordinator
	unit        string
	databases   []*database
}

// Begin enlists databases in a unit of work. The unit's id must sort after the ids of all earlier ones.
func (c *Coordinator) Begin(ctx context.Context, unit string, names []string) (*GlobalUnit, error) {
	g := &GlobalUnit{coordinator: c, unit: unit}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		d := c.databases[name]
		if d == nil {
			return nil, reason.Errorf(reason.UnknownObjectName, "the configuration file of %s has no database block %s%s",
				c.qm.Name(), object.Quote(name), object.Hint(name, slices.Sorted(maps.Keys(c.databases))))
		}
		if failure := d.lastError.Load(); failure == nil || *failure != "" {
			if err := d.check(ctx); err != nil {
				return nil, err
			}
		}
		g.databases = append(g.databases, d)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open[unit] = true
	return g, nil
}

// Branches returns the names that the application must give its database branches.
func (g *GlobalUnit) Branches() (all []txn.DatabaseBranch) {
	for _, d := range g.databases {
		all = append(all, txn.DatabaseBranch(d.branch(g.unit)))
	}
	return all
}

// Decide adds the decision to commit to the unit. The queue manager must first see every branch prepared, on its own
// connections, since it could not finish a branch that it cannot see.
func (g *GlobalUnit) Decide(ctx context.Context, unit *qmgr.Unit) error {
	c := g.coordinator
	record := txn.Decision{Unit: g.unit, Since: time.Now().UTC()}
	for _, d := range g.databases {
		prepared, err := d.prepared(ctx)
		if err == nil && !prepared[g.unit] {
			err = fmt.Errorf("database %s has no prepared branch of it: prepare that first, in the database that the configuration file names", d.Name)
		}
		if err != nil {
			return reason.Errorf(reason.BackedOut, "the unit of work was backed out, because %v", err)
		}
		record.Awaited = append(record.Awaited, d.Name)
	}
	c.table.Set(unit.Entry(), g.unit, record)
	unit.AfterCommit(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.decisions[g.unit] = newDecision(record)
	})
	return nil
}

// End is called once the unit has committed, or never will. Without a decision, the resolvers roll its branches back.
func (g *GlobalUnit) End() {
	c := g.coordinator
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, g.unit)
	if c.decisions[g.unit] != nil {
		return
	}
	for _, d := range g.databases {
		d.wake.Notify()
	}
}

// Forget drops a decision that waits for a database that is gone for good.
func (c *Coordinator) Forget(unit string) error {
	c.mu.Lock()
	decided := c.decisions[unit]
	c.mu.Unlock()
	if decided == nil {
		return reason.Errorf(reason.UnknownObjectName, "no unit %s waits for a database: see ferry tx", object.Quote(unit))
	} else if !slices.ContainsFunc(decided.Awaited, func(name string) bool { return c.databases[name] == nil }) {
		return reason.Errorf(reason.ObjectInUse, "unit %s ends by itself once its databases answer: if one is gone for good, first remove its block and restart", unit)
	}
	c.mu.Lock()
	delete(c.decisions, unit)
	c.mu.Unlock()
	return c.table.Erase(unit)
}

// Databases returns each database's status, including any that a decision waits for and the configuration lacks.
func (c *Coordinator) Databases() []txn.DatabaseStatus {
	all := make(map[string]txn.DatabaseStatus)
	for _, d := range c.Decisions() {
		for _, name := range d.Awaited {
			all[name] = txn.DatabaseStatus{Name: name, Error: "database " + name + " has commits to finish, and no block in the configuration file: put that back or, if it is gone for good, run ferry tx forget UNIT"}
		}
	}
	for name, d := range c.databases {
		all[name] = txn.DatabaseStatus{Name: name, Dialect: d.Dialect, Error: *cmp.Or(d.lastError.Load(), new("")), Settling: c.countSettling(name)}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b txn.DatabaseStatus) int { return cmp.Compare(a.Name, b.Name) })
}

func (c *Coordinator) countSettling(database string) (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.decisions {
		if !d.absent[database].IsZero() {
			count++
		}
	}
	return count
}

// Decisions lists the decisions that some database has not confirmed, oldest first.
func (c *Coordinator) Decisions() (all []txn.Decision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, d := range c.decisions {
		shown := d.Decision
		shown.Awaited = slices.DeleteFunc(slices.Clone(d.Awaited), func(name string) bool { return !d.absent[name].IsZero() })
		if len(shown.Awaited) > 0 {
			all = append(all, shown)
		}
	}
	slices.SortFunc(all, func(a, b txn.Decision) int { return a.Since.Compare(b.Since) })
	return all
}
