package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// This file keeps each cluster's shared records in the journal. Package shared gives them their meaning.

// SharedQueue is the kind of the shared records that define queues.
const SharedQueue = string(object.Queues)

func (m *Manager) sharedTable() table.Table[*repository.SharedRecord] {
	return table.Open[*repository.SharedRecord](m.QMgr.Tables(), table.SharedRecords)
}

// sharedPrefix begins the keys of a cluster's records. No cluster's name has a blank.
func sharedPrefix(cluster string) string { return cluster + " " }

// keepShared has a repository keep its shared records in the journal.
func (m *Manager) keepShared(config *repository.Config) {
	records, prefix := m.sharedTable(), sharedPrefix(config.Cluster)
	all, _ := records.All() // Records that cannot be read come again from the full repositories.
	for key, record := range all {
		if strings.HasPrefix(key, prefix) && record != nil {
			config.StoredShared = append(config.StoredShared, record)
		}
	}
	config.StoreShared = func(changed []*repository.SharedRecord) error {
		byKey := make(map[string]*repository.SharedRecord, len(changed))
		for _, record := range changed {
			if key := prefix + record.Key(); record.Supersedes(byKey[key]) {
				byKey[key] = record
			}
		}
		return records.SaveAll(byKey)
	}
	config.OnShared = m.SharedChanges.Notify
}

// forgetShared makes the instances of a member that has left ordinary definitions. It drops the records too, or the member would
// bring them into the next cluster of that name.
func (m *Manager) forgetShared(ms *membership) error {
	if err := m.QMgr.Catalog.Unshare(ms.name); err != nil {
		return err
	}
	return ms.repository.ForgetShared(func() error {
		all, err := m.sharedTable().All()
		if err != nil {
			return err
		}
		ofOthers := func(key string) bool { return !strings.HasPrefix(key, sharedPrefix(ms.name)) }
		return m.sharedTable().EraseAll(slices.DeleteFunc(slices.Collect(maps.Keys(all)), ofOthers))
	})
}

// Repository returns the repository of a cluster that the definitions name. Its error is for the user.
func (m *Manager) Repository(cluster string) (*repository.Repository, error) {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return nil, err
	}
	return ms.repository, nil
}

// IsShared reports that one of the clusters has a shared definition of the queue.
func (d *directory) IsShared(queue string) bool {
	for _, ms := range d.clusters.connected() {
		if record := ms.repository.Shared().Get(SharedQueue, queue); record != nil && !record.Deleted {
			return true
		}
	}
	return false
}

// HandoverOf describes the handover of one queue, if that is under way.
func (m *Manager) HandoverOf(queue string) Progress {
	m.mover.mu.Lock()
	defer m.mover.mu.Unlock()
	return m.mover.progress[queue]
}

// advertise adds to a queue's description whether its instance is being handed over.
func (m *Manager) advertise(def object.Definition) repository.Object {
	o := advertisedQueue(def)
	o.Leaving = m.QMgr.Catalog.SharingOf(def).State == catalog.Leaving
	return o
}
