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
	// patrol is how often a database's prepared branches are listed, which also finds those that were prepared late.
	patrol = time.Second
	// rest is the least time between two listings.
	rest = 100 * time.Millisecond
	// settling is how long a branch must stay finished. A database that crashes before it has synced a commit finds
	// the branch prepared again.
	settling = 10 * time.Second
)

type decision struct {
	txn.Decision
	known   time.Time            // When this process learnt of it.
	absent  map[string]time.Time // Since when each database has not listed its branch.
	settled map[string]bool
}

func newDecision(record txn.Decision) *decision {
	return &decision{record, time.Now(), make(map[string]time.Time), make(map[string]bool)}
}

func (c *Coordinator) attend(ctx context.Context, d *database) {
	for {
		err, trouble := c.resolve(ctx, d), ""
		if ctx.Err() != nil {
			return
		} else if err != nil {
			trouble = err.Error()
		}
		if last := *cmp.Or(d.trouble.Swap(&trouble), new("")); trouble != "" && last == "" {
			c.logger.Warn("cannot attend to a database, and will keep trying", "error", err)
		} else if trouble == "" && last != "" {
			c.logger.Info("a database answers again", "database", d.Name)
		}
		select {
		case <-ctx.Done():
		case <-d.wake:
			time.Sleep(rest)
		case <-time.After(patrol):
		}
	}
}

// resolve finishes the branches that their applications have left, and drops the decisions that are no longer needed.
func (c *Coordinator) resolve(ctx context.Context, d *database) error {
	asked := time.Now()
	prepared, err := d.prepared(ctx)
	if err != nil {
		return err
	}
	commits, undecided, finished := c.sort(d, prepared, asked)
	commits, rollbacks, doubt := c.recall(d, commits, undecided)
	// A write that succeeds after the listing proves that the journal is sound, and that no other process has taken it over.
	if len(rollbacks) > 0 {
		if err := table.Open[time.Time](c.qm.Tables(), table.XARollbacks).Save(d.Name, asked); err != nil {
			return err
		}
	}
	left, err := d.leftAlone(ctx, slices.Concat(commits, rollbacks))
	for _, unit := range left {
		commit := slices.Contains(commits, unit)
		c.logger.Info("finishing a branch that its application has left", "database", d.Name, "unit", unit, "commit", commit)
		err = cmp.Or(err, d.finish(ctx, unit, commit))
	}
	return cmp.Or(c.drop(finished), err, doubt, d.check(ctx))
}

// recall sorts the branches that have no decision. One can outlast its decision, if its database has hidden it for a
// while, or a wrong connection string has.
func (c *Coordinator) recall(d *database, commits, undecided []string) (_, rollbacks []string, doubt error) {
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
		earlier, _, _ := c.dropped.Get(name) // One that cannot be read is replaced.
		c.dropped.Set(unit.Entry(), name, max(earlier, id))
	}
	return unit.Commit()
}

// sort goes by a listing that began at the given time.
func (c *Coordinator) sort(d *database, prepared map[string]bool, asked time.Time) (commits, undecided []string, finished []*decision) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for unit := range prepared {
		if !c.open[unit] && c.decisions[unit] == nil {
			undecided = append(undecided, unit)
		}
	}
	for unit, decided := range c.decisions {
		switch since := decided.absent[d.Name]; {
		case !slices.Contains(decided.Awaited, d.Name) || asked.Before(decided.known):
		case prepared[unit]:
			delete(decided.absent, d.Name)
			delete(decided.settled, d.Name)
			if asked.Sub(decided.known) > rest { // Until then its application is at it.
				commits = append(commits, unit)
			}
		case since.IsZero():
			decided.absent[d.Name] = asked
		case asked.Sub(since) >= settling:
			decided.settled[d.Name] = true
			if len(decided.settled) == len(decided.Awaited) {
				finished = append(finished, decided)
				delete(c.decisions, unit)
			}
		}
	}
	return commits, undecided, finished
}
