package catalog

import (
	"fmt"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// QueueNames reads the names of the local queues from a data directory that is not running.
func QueueNames(tables *table.Store) (map[queue.ID]string, error) {
	all, err := definitionsTable(tables).All()
	names := make(map[queue.ID]string)
	for _, stored := range all {
		if stored.QueueID != 0 {
			names[stored.QueueID] = stored.Definition.Name()
		}
	}
	return names, err
}

// DefineSalvaged adds to entry a definition for a queue that has lost its own, and returns the new name.
func DefineSalvaged(tables *table.Store, entry *journal.Entry, id queue.ID) string {
	def := unlimitedQueue(fmt.Sprint("SALVAGED.", id))
	definitionsTable(tables).Set(entry, keyOf(def).String(), storedDefinition{Definition: def, QueueID: id})
	return def.Name()
}

// ForgetSystemObjects adds to entry what makes the next start create any system object that is missing.
func ForgetSystemObjects(tables *table.Store, entry *journal.Entry) {
	created := table.Open[bool](tables, table.SystemObjects)
	keys, _ := created.All()
	for key := range keys {
		created.Delete(entry, key)
	}
}
