package table

import (
	"encoding/json"
	"fmt"
	"maps"

	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Table is a named set of records of one type. Records are stored as JSON, so a type can gain fields.
// Reads show what is committed.
type Table[V any] struct {
	store *Store
	name  string
}

// Open returns a table, which is empty until a record is stored in it.
func Open[V any](store *Store, name Name) Table[V] { return Table[V]{store, name.stored} }

// Set stores a record when the entry is committed.
func (t Table[V]) Set(to *journal.Entry, key string, value V) {
	to.Add(t.store.tag, appendOp(nil, t.name, key, t.encode(value)))
}

func (t Table[V]) encode(value V) []byte {
	record, err := json.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("table %s: %v", t.name, err))
	}
	return record
}

// DeleteIf is like Delete, but only if the record still has the given value at the commit.
func (t Table[V]) DeleteIf(to *journal.Entry, key string, value V) {
	to.Add(t.store.tag, appendOp(nil, t.name, key, deleteCondition(t.encode(value))))
}

// Delete removes a record, if there is one, when the entry is committed.
func (t Table[V]) Delete(to *journal.Entry, key string) {
	to.Add(t.store.tag, appendOp(nil, t.name, key, nil))
}

// Save stores one record, and returns when it is on disk.
func (t Table[V]) Save(key string, value V) error {
	var entry journal.Entry
	t.Set(&entry, key, value)
	return t.store.journal.Commit(&entry)
}

// Erase removes one record, and returns when that is on disk.
func (t Table[V]) Erase(key string) error {
	var entry journal.Entry
	t.Delete(&entry, key)
	return t.store.journal.Commit(&entry)
}

// Get returns a record, or the zero value and false.
func (t Table[V]) Get(key string) (value V, found bool, err error) {
	t.store.mu.RLock()
	record, found := t.store.tables[t.name][key]
	t.store.mu.RUnlock()
	if found {
		value, err = t.decode(key, record)
	}
	return value, found, err
}

func (t Table[V]) All() (map[string]V, error) {
	t.store.mu.RLock()
	records := maps.Clone(t.store.tables[t.name])
	t.store.mu.RUnlock()
	values := make(map[string]V, len(records))
	for key, record := range records {
		value, err := t.decode(key, record)
		if err != nil {
			return nil, err
		}
		values[key] = value
	}
	return values, nil
}

func (t Table[V]) decode(key string, record []byte) (value V, err error) {
	if err := json.Unmarshal(record, &value); err != nil {
		return value, fmt.Errorf("stored record %q of %s: %w", key, t.name, err)
	}
	return value, nil
}
