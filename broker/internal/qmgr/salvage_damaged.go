package qmgr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

type Examination struct {
	Name   string         `json:"name"`   // It is blank if the name is lost.
	Queues map[string]int `json:"queues"` // The number of undamaged messages on each queue that has any.
	// Damage has a line for each place that cannot be read, and for each message that is lost.
	Damage []string `json:"damage"`
}

// Examine reads the whole journal of a stopped queue manager, and changes nothing there. Unless salvageTo is blank, it makes a
// new data directory there, with everything that is undamaged.
func Examine(dataDir, salvageTo string) (found Examination, err error) {
	source := journal.New(journal.Options{Dir: JournalDir(dataDir)})
	tables, queues := table.NewStore(source, tagTables), queue.NewStore(source, tagQueues, 0, 0)
	queues.BeginSalvage()
	inspection, err := source.Inspect()
	if err != nil {
		return found, err
	}
	defer inspection.Close()
	queues.EndRecovery()
	if inspection.Unclaimed != nil {
		queues.AddOrphans(inspection.Unclaimed)
	}
	store := func(*journal.Entry) error { return nil }
	if salvageTo != "" {
		target := journal.New(journal.Options{Dir: JournalDir(salvageTo)})
		table.NewStore(target, tagTables)
		queue.NewStore(target, tagQueues, 0, 0)
		if err := target.Open(); err != nil {
			return found, err
		}
		defer func() { err = errors.Join(err, target.Close()) }()
		store = target.Commit
	}
	stored, _, _ := identityTable(tables).Get("")
	found = Examination{Name: stored.Name, Queues: make(map[string]int), Damage: inspection.Damage}
	return found, found.copy(tables, queues, store)
}

// copy passes the tables and the undamaged messages to store, and records what is lost.
func (found *Examination) copy(tables *table.Store, queues *queue.Store, store func(*journal.Entry) error) error {
	names, err := catalog.QueueNames(tables)
	if err != nil {
		return err
	}
	prepared, err := preparedTable(tables).All()
	if err != nil {
		return err
	}
	for name, unit := range prepared {
		names[unit.BodyQueue] = "(prepared in " + name + ")"
	}
	depths, lost, err := queues.Salvage(slices.Collect(maps.Keys(names)), store)
	if err != nil {
		return err
	}
	var entry journal.Entry
	tables.CopyTo(&entry)
	for id, depth := range depths {
		if names[id] == "" {
			names[id] = catalog.DefineSalvaged(tables, &entry, id)
			found.Damage = append(found.Damage, fmt.Sprintf("the queue of %d messages is not known; salvage puts them on %s", depth, names[id]))
		}
		found.Queues[names[id]] = depth
	}
	for _, m := range lost {
		cause := m.Cause.Error()
		if damage, ok := errors.AsType[*journal.DamageError](m.Cause); ok {
			cause = damage.Place()
		}
		found.Damage = append(found.Damage, fmt.Sprintf("message %d of queue %s, put at %s, is lost: %s", m.Position, names[m.Queue], m.Put.UTC().Format(time.RFC3339), cause))
	}
	if found.Damage != nil {
		catalog.ForgetSystemObjects(tables, &entry)
	}
	return store(&entry)
}
