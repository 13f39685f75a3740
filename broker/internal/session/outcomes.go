package session

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// keptOutcomes is how many of the latest commits are remembered, at least.
const keptOutcomes = 50_000

// outcomes remembers which units of work and holds were committed, so that a client whose answer was lost can ask
// again, even after a crash. A record commits together with the work itself, so no record means no commit.
//
// An id consists of the time at which it was made, a digest of the QMID, random characters, and a letter for its kind.
// Old records are pruned in the order of their ids. The horizon is the greatest id that has been pruned, so a missing
// record proves a backout only for an id above the horizon.
type outcomes struct {
	qm      *qmgr.Manager
	origin  string
	records table.Table[commitRecord]
	horizon table.Table[string]
	keep    int

	sincePruning atomic.Int64
	pruning      sync.Mutex
}

type commitRecord struct {
	Messages int    `json:"n"`
	Released int    `json:"r,omitempty"`
	User     string `json:"u,omitempty"` // Blank on a node without users, and in the records of older releases.
}

var idForm = regexp.MustCompile(`^[0-9a-f]{20}[A-Z2-7]{20}[uhl]$`)

func newOutcomes(qm *qmgr.Manager) *outcomes {
	digest := sha256.Sum256([]byte(qm.QMID()))
	o := &outcomes{
		qm:      qm,
		origin:  fmt.Sprintf("%x", digest[:4]),
		records: table.Open[commitRecord](qm.Tables(), table.CommitOutcomes),
		horizon: table.Open[string](qm.Tables(), table.CommitOutcomesHorizon),
		keep:    keptOutcomes,
	}
	o.sincePruning.Store(keptOutcomes) // The first commit prunes, in case each earlier run was too short to.
	return o
}

func (o *outcomes) newID(k Kind) string {
	return fmt.Sprintf("%012x%s%s%s", time.Now().UnixMilli(), o.origin, rand.Text()[:20], k.letter)
}

func (o *outcomes) checkID(k Kind, id string) error {
	if !idForm.MatchString(id) || id[12:20] != o.origin || !strings.HasSuffix(id, k.letter) {
		return reason.Errorf(reason.UnknownObjectName, "%s is not the id of a %s of queue manager %s", object.Quote(id), k.noun, o.qm.Name())
	}
	return nil
}

// commit commits the unit together with its record, and prunes from time to time.
func (o *outcomes) commit(unit *qmgr.Unit, id string, record commitRecord) error {
	o.records.Set(unit.Entry(), id, record)
	if err := unit.Commit(); err != nil {
		return err
	}
	if o.sincePruning.Add(1) > int64(o.keep/4) && o.pruning.TryLock() {
		defer o.pruning.Unlock()
		o.sincePruning.Store(0)
		_ = o.prune() // If it fails, the next pruning removes those records.
	}
	return nil
}

func (o *outcomes) prune() error {
	all, err := o.records.All()
	if err != nil || len(all) <= o.keep {
		return err
	}
	horizon, _, err := o.horizon.Get("")
	if err != nil {
		return err
	}
	stale := slices.Sorted(maps.Keys(all))[:len(all)-o.keep]
	unit := o.qm.BeginUnlimited()
	// The horizon moves first, and find reads it last, so find never takes a pruned record for a backout.
	o.horizon.Set(unit.Entry(), "", max(horizon, stale[len(stale)-1]))
	for _, id := range stale {
		o.records.Delete(unit.Entry(), id)
	}
	return unit.Commit()
}

// find tells what became of work that is no longer open.
func (o *outcomes) find(k Kind, id string) (record commitRecord, committed bool, err error) {
	if record, committed, err = o.records.Get(id); committed || err != nil {
		return record, committed, err
	}
	// An empty commit fails if the journal has stopped, and so may lack a record that another instance has.
	if err := o.qm.BeginUnlimited().Commit(); err != nil {
		return commitRecord{}, false, err
	}
	horizon, _, err := o.horizon.Get("")
	if err == nil && id <= horizon {
		err = reason.Errorf(reason.OutcomePending, "the %s ended too long ago: its outcome is no longer on record", k.noun)
	}
	return commitRecord{}, false, err
}

// UnitOutcomes tells the XA coordinator which units of work have committed.
func UnitOutcomes(qm *qmgr.Manager) xa.UnitOutcome {
	o := newOutcomes(qm)
	return func(unit string) (bool, error) {
		_, committed, err := o.find(Unit, unit)
		return committed, err
	}
}
