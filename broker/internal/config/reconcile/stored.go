package reconcile

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
)

// stored is a copy of one of the journal's tables. Changes go to the journal too, except in a rehearsal.
type stored[V any] struct {
	records     map[string]V
	table       table.Table[V]
	isRehearsal bool
}

func (s *stored[V]) load(tables *table.Store, name table.Name, isRehearsal bool) (err error) {
	s.table, s.isRehearsal = table.Open[V](tables, name), isRehearsal
	s.records, err = s.table.All()
	return err
}

func (s *stored[V]) keys() []string { return slices.Sorted(maps.Keys(s.records)) }

func (s *stored[V]) save(key string, record V) error {
	s.records[key] = record
	if s.isRehearsal {
		return nil
	}
	return s.table.Save(key, record)
}

func (s *stored[V]) erase(key string) error {
	_, found := s.records[key]
	delete(s.records, key)
	if s.isRehearsal || !found {
		return nil
	}
	return s.table.Erase(key)
}
