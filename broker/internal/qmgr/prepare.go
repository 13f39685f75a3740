package qmgr

import (
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// preparedUnit is the record that is stored from a unit's Prepare until its end.
type preparedUnit struct {
	queue.Prepared
	// Others are the operations that callers have added to the unit's Entry.
	Others []byte `json:"others,omitempty"`
}

func preparedTable(tables *table.Store) table.Table[preparedUnit] {
	return table.Open[preparedUnit](tables, table.PreparedUnits)
}

// Prepare stores the unit under a name, together with the given entry, so that it can commit whatever happens: its gets stay
// held and its puts hidden, across restarts too. End it with Commit or BackoutPrepared. An error leaves it unchanged.
func (u *Unit) Prepare(name string, with *journal.Entry) error {
	var stored preparedUnit
	if err := u.submitOrDeferReports(with, func() error {
		stored = preparedUnit{u.changes.Prepare(with), u.entry.Operations()}
		preparedTable(u.manager.tables).Set(with, name, stored)
		return u.manager.commit(with)
	}); err != nil {
		return err
	}
	u.changes.SetPrepared(stored.BodyQueue)
	u.markPrepared(name)
	return nil
}

// markPrepared makes the unit's commit delete its stored record.
func (u *Unit) markPrepared(name string) {
	u.size = 0
	preparedTable(u.manager.tables).Delete(&u.entry, name)
}

// BackoutPrepared backs a prepared unit out, in the same commit as the given entry.
func (u *Unit) BackoutPrepared(name string, with *journal.Entry) error {
	u.changes.DropBodyQueue(with)
	preparedTable(u.manager.tables).Delete(with, name)
	if err := u.manager.commit(with); err != nil {
		return err
	}
	u.Backout()
	return nil
}

// recoverPrepared rebuilds the prepared units. It must run before anything can take a message.
func (m *Manager) recoverPrepared() error {
	all, err := preparedTable(m.tables).All()
	m.recovered = make(map[string]*Unit)
	for name, stored := range all {
		u := m.BeginUnlimited()
		if u.changes, err = m.queues.Recover(stored.Prepared); err != nil {
			return err
		}
		u.entry.AddOperations(stored.Others)
		if stored.Others != nil {
			u.AfterCommit(func() {
				if publisher := m.publisher.Load(); publisher != nil {
					(*publisher).RereadRetained()
				}
			})
		}
		u.markPrepared(name)
		m.recovered[name] = u
	}
	return err
}

// Recovered returns the unit that was prepared under a name before the start, or nil.
func (m *Manager) Recovered(name string) *Unit { return m.recovered[name] }
