package qmgr

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Examination is what a data directory holds.
type Examination struct {
	Name   string         `json:"name"`   // Blank if that is lost.
	Queues map[string]int `json:"queues"` // The sound messages of each queue that has any.
	// Damage has a line for each place that cannot be read, and for each message that is lost.
	Damage []string `json:"damage"`
}

// JournalDir returns the journal's place in a data directory.
func JournalDir(dataDir string) string { return filepath.Join(dataDir, "journal") }

// Snapshot returns the journal's files as they are now.
func (m *Manager) Snapshot() (*journal.Snapshot, error) { return m.journal.Snapshot() }

// Examine reads all of a stopped queue manager's journal, and changes nothing there.
// Unless salvageTo is blank, it makes that a data directory with all that is sound.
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
	if inspection.Strays != nil {
		queues.AddOrphans(inspection.Strays)
	}
	commit := func(*journal.Entry) error { return nil }
	if salvageTo != "" {
		target := journal.New(journal.Options{Dir: JournalDir(salvageTo)})
		table.NewStore(target, tagTables)
		queue.NewStore(target, tagQueues, 0, 0)
		if err := target.Open(); err != nil {
			return found, err
		}
		defer func() { err = errors.Join(err, target.Close()) }()
		commit = target.Commit
	}
	stored, _, _ := identityTable(tables).Get("")
	found = Examination{Name: stored.Name, Queues: make(map[string]int), Damage: inspection.Damage}
	return found, found.copy(tables, queues, commit)
}

func (found *Examination) copy(tables *table.Store, queues *queue.Store, commit func(*journal.Entry) error) error {
	definitions := table.Open[storedDefinition](tables, table.Definitions)
	all, err := definitions.All()
	if err != nil {
		return err
	}
	names, ids := make(map[queue.ID]string), []queue.ID(nil)
	for _, stored := range all {
		if stored.Queue != 0 {
			names[stored.Queue], ids = stored.Definition.Name(), append(ids, stored.Queue)
		}
	}
	prepared, err := preparedTable(tables).All()
	if err != nil {
		return err
	}
	for name, unit := range prepared {
		names[unit.BodyQueue], ids = "(prepared in "+name+")", append(ids, unit.BodyQueue)
	}
	depths, lost, err := queues.Salvage(ids, commit)
	if err != nil {
		return err
	}
	var entry journal.Entry
	tables.CopyTo(&entry)
	for id, depth := range depths {
		if names[id] == "" {
			const unlimited = 999_999_999
			def := object.MaxMsgLength.With(object.MaxDepth.With(object.New(object.QLocal, fmt.Sprint("SALVAGED.", id)), unlimited), object.LargestMessage)
			definitions.Set(&entry, keyOf(def).String(), storedDefinition{def, id})
			names[id] = def.Name()
			found.Damage = append(found.Damage, fmt.Sprintf("the queue of %d messages is not known; salvage puts them on %s", depth, def.Name()))
		}
		found.Queues[names[id]] = depth
	}
	for _, c := range lost {
		cause := c.Cause.Error()
		if damage, ok := errors.AsType[*journal.DamageError](c.Cause); ok {
			cause = damage.Place()
		}
		found.Damage = append(found.Damage, fmt.Sprintf("message %d of queue %s, put at %s, is lost: %s", c.Position, names[c.Queue], c.Put.UTC().Format(time.RFC3339), cause))
	}
	if found.Damage != nil {
		// Whatever default object is lost is made again.
		created := table.Open[bool](tables, table.SystemObjects)
		keys, _ := created.All()
		for key := range keys {
			created.Delete(&entry, key)
		}
	}
	return commit(&entry)
}
