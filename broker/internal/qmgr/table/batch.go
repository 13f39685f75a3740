package table

import "github.com/ferrymq/ferry/internal/storage/journal"

// SaveAll stores records in one commit, and returns when they are on disk.
func (t Table[V]) SaveAll(records map[string]V) error {
	if len(records) == 0 {
		return nil
	}
	var entry journal.Entry
	for key, value := range records {
		t.Set(&entry, key, value)
	}
	return t.store.journal.Commit(&entry)
}

// EraseAll removes records in one commit, and returns when that is on disk.
func (t Table[V]) EraseAll(keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	var entry journal.Entry
	for _, key := range keys {
		t.Delete(&entry, key)
	}
	return t.store.journal.Commit(&entry)
}
