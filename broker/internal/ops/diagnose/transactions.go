package diagnose

import (
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqtext"
)

// checkTransactions reports XA branches and units of work that have waited too long, and databases that fail.
func (x *examination) checkTransactions() {
	all := x.Transactions()
	for _, b := range all.Branches {
		switch age := time.Since(b.Since).Truncate(time.Second); {
		case b.State == client.BranchPrepared && age >= x.age:
			x.report("transaction", b.XID.String(), "branch %s has been prepared for %v, and holds %s: start its transaction manager; only if that is gone for good, decide with 'ferry tx'",
				b.XID, age, mqtext.Count(b.Messages, "message"))
		case b.State == client.BranchHeuristicCommit || b.State == client.BranchHeuristicRollback:
			x.report("transaction", b.XID.String(), "branch %s was decided by an operator, and its transaction manager has not heard yet: if it never will, run: ferry tx forget %[1]s", b.XID)
		}
	}
	for _, d := range all.Databases {
		if d.Error != "" {
			x.report("database", d.Name, "%s", d.Error)
		}
	}
	if len(all.Decisions) > 0 && time.Since(all.Decisions[0].Since) >= x.age { // The oldest comes first.
		x.report("transaction", all.Decisions[0].Unit, "%s committed here, and not yet in every database: see 'ferry tx'", mqtext.Count(len(all.Decisions), "unit"))
	}
}
