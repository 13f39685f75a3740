package xa

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

const (
	// pollInterval is how often a database's prepared branches are listed, which also finds those that were prepared late.
	pollInterval = time.Second
	// minPollGap is the least time between two listings.
	minPollGap = 100 * time.Millisecond
	// settleTime is how long a branch must stay finished before its decision is dropped. A database that crashes before it has
	// synced a commit finds the branch prepared again.
	settleTime = 10 * time.Second
)

// decision is a stored decision to commit, and how far each of its databases has got.
type decision struct {
	txn.Decision
	known   time.Time            // When this process learnt of it.
	absent  map[string]time.Time // Since when each database has not listed its branch.
	settled map[string]bool
}

func newDecision(record txn.Decision) *decision {
	return &decision{record, time.Now(), make(map[string]time.Time), make(map[string]bool)}
}

func (c *Coordinator) runResolver(ctx context.Context, d *database) {
	for {
		err := c.resolve(ctx, d)
		if ctx.Err() != nil {
			return
		}
		failure := ""
		if err != nil {
			failure = err.Error()
		}
		last := *cmp.Or(d.lastError.Swap(&failure), new(""))
		if failure != "" && last == "" {
			c.logger.Warn("cannot finish the branches in a database, and will keep trying", "error", err)
		} else if failure == "" && last != "" {
			c.logger.Info("a database answers again", "database", d.Name)
		}
		select {
		case <-ctx.Done():
		case <-d.wake:
			time.Sleep(minPollGap)
		case <-time.After(pollInterval):
		}
	}
}

// resolve finishes the branches that their applications have left, and drops the decisions that are no longer needed.
func (c *Coordinator) resolve(ctx context.Context, d *database) error {
	listedAt := time.Now()
	prepared, err := d.prepared(ctx)
	if err != nil {
		return err
	}
	commits, undecided, finished := c.classify(d, prepared, listedAt)
	commits, rollbacks, doubt := c.lookUpOutcomes(d, commits, undecided)
	// A write that succeeds after the listing proves that the journal is intact, and that no other process has taken it over.
	if len(rollbacks) > 0 {
		if err := table.Open[time.Time](c.qm.Tables(), table.XARollbacks).Save(d.Name, listedAt); err != nil {
			return err
		}
	}
	left, err := d.abandoned(ctx, slices.Concat(commits, rollbacks))
	for _, unit := range left {
		commit := slices.Contains(commits, unit)
		c.logger.Info("finishing a branch that its application has left", "database", d.Name, "unit", unit, "commit", commit)
		err = cmp.Or(err, d.finish(ctx, unit, commit))
	}
	return cmp.Or(c.drop(finished), err, doubt, d.check(ctx))
}

// lookUpOutcomes sorts the branches that have no decision by their units' outcomes. A branch can outlast its decision if its
// database, or a wrong connection string, has hidden it for a while.
func (c *Coordinator) lookUpOutcomes(d *database, commits, undecided []string) (_, rollbacks []string, doubt error) {
	lastDropped, _, err := c.dropped.Get(d.Name)
	for _, unit := range undecided {
		switch committed, unknown := c.committed(unit); {
		case committed:
			commits = append(commits, unit)
		case err == nil && (unknown == nil || unit > lastDropped):
			rollbacks = append(rollbacks, unit)
		default:
			doubt = fmt.Errorf("database %s has the branch %s, which is too old for its outcome to be on record: commit it or roll it back there", d.Name, d.branch(unit).ID())
		}
	}
	return commits, rollbacks, doubt
}

// drop deletes decisions, and records for each database the greatest unit id that was dropped.
func (c *Coordinator) drop(finished []*decision) error {
	c.dropping.Lock()
	defer c.dropping.Unlock()
	unit, last := c.qm.BeginUnlimited(), make(map[string]string)
	for _, decided := range finished {
		c.table.Delete(unit.Entry(), decided.Unit)
		for _, name := range decided.Awaited {
			last[name] = max(last[name], decided.Unit)
		}
	}
	for name, id := range last {
		earlier, _, _ := c.dropped.Get(name) // A record that cannot be read is replaced.
		c.dropped.Set(unit.Entry(), name, max(earlier, id))
	}
	return unit.Commit()
}

// classify compares the decisions with a listing of prepared branches that began at listedAt.
func (c *Coordinator) classify(d *database, prepared map[string]bool, listedAt time.Time) (commits, undecided []string, finished []*decision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for unit := range prepared {
		if !c.open[unit] && c.decisions[unit] == nil {
			undecided = append(undecided, unit)
		}
	}
	for unit, decided := range c.decisions {
		switch since := decided.absent[d.Name]; {
		case !slices.Contains(decided.Awaited, d.Name) || listedAt.Before(decided.known):
		case prepared[unit]:
			delete(decided.absent, d.Name)
			delete(decided.settled, d.Name)
			if listedAt.Sub(decided.known) > minPollGap { // Until then its application is probably committing it.
				commits = append(commits, unit)
			}
		case since.IsZero():
			decided.absent[d.Name] = listedAt
		case listedAt.Sub(since) >= settleTime:
			decided.settled[d.Name] = true
			if len(decided.settled) == len(decided.Awaited) {
				finished = append(finished, decided)
				delete(c.decisions, unit)
			}
		}
	}
	return commits, undecided, finished
}
