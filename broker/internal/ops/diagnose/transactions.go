package diagnose

import (
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/mqwords"
)

func (x *examination) checkTransactions() {
	if x.Transactions == nil {
		return
	}
	all := x.Transactions()
	for _, b := range all.Branches {
		switch age := time.Since(b.Since).Truncate(time.Second); {
		case b.State == client.BranchPrepared && age >= x.age:
			x.find("transaction", b.XID.String(), "branch %s has been prepared for %v, and holds %s: start its transaction manager; only if that is gone for good, decide with 'ferry tx'",
				b.XID, age, mqwords.Count(b.Messages, "message"))
		case b.State == client.BranchHeuristicCommit || b.State == client.BranchHeuristicRollback:
			x.find("transaction", b.XID.String(), "branch %s was decided by an operator, and its transaction manager has not heard yet: if it never will, run: ferry tx forget %[1]s", b.XID)
		}
	}
	for _, d := range all.Databases {
		if d.Error != "" {
			x.find("database", d.Name, "%s", d.Error)
		}
	}
	if oldest := append(all.Decisions, client.Decision{Since: time.Now()})[0]; time.Since(oldest.Since) >= x.age {
		x.find("transaction", oldest.Unit, "%s committed here, and not yet in every database: see 'ferry tx'", mqwords.Count(len(all.Decisions), "unit"))
	}
}
