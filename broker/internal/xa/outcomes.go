package xa

import (
	"maps"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/txn"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

const keptOutcomes = 50_000

// outcomeLog remembers how the latest branches ended, for a transaction manager whose answer was lost.
type outcomeLog struct {
	table  table.Table[txn.BranchStatus]
	recent *lru.Cache[txn.XID, txn.BranchStatus] // This also has the branches that ended without a journal write.

	mu    sync.Mutex
	byAge []txn.BranchStatus // The outcomes in the table, oldest first.
}

func openOutcomeLog(qm *qmgr.Manager) (*outcomeLog, error) {
	o := &outcomeLog{table: table.Open[txn.BranchStatus](qm.Tables(), table.XAOutcomes)}
	o.recent, _ = lru.New[txn.XID, txn.BranchStatus](maxBranches) // It fails only for a size below one.
	all, err := o.table.All()
	o.byAge = slices.SortedFunc(maps.Values(all), func(a, b txn.BranchStatus) int { return a.Since.Compare(b.Since) })
	return o, err
}

// store adds an outcome to a journal entry. At the limit it also drops the oldest, unless its XID has been used again.
func (o *outcomeLog) store(to *journal.Entry, status txn.BranchStatus) {
	o.mu.Lock()
	defer o.mu.Unlock()
	status.Since = time.Now().UTC()
	for ; len(o.byAge) >= keptOutcomes; o.byAge = o.byAge[1:] {
		o.table.DeleteIf(to, o.byAge[0].XID.String(), o.byAge[0])
	}
	o.table.Set(to, status.XID.String(), status)
	o.byAge = append(o.byAge, status)
}

func (o *outcomeLog) find(xid txn.XID) (txn.BranchStatus, bool) {
	if status, found := o.recent.Get(xid); found {
		return status, true
	}
	status, found, err := o.table.Get(xid.String())
	return status, found && err == nil
}

func (o *outcomeLog) erase(xid txn.XID) error {
	o.recent.Remove(xid)
	if _, found, err := o.table.Get(xid.String()); !found {
		return err
	}
	return o.table.Erase(xid.String())
}
