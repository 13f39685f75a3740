package cluster

import (
	"context"

	"github.com/ferrymq/ferry/repository"
)

// A member that takes part in the balancing of connections says where its clients connect in one object of the kind
// MemberNote, under a name that no queue can have.
const clientsObjectName = "+CLIENTS"

// clientsKey is where the note is stored beside the cluster's topics. No cluster's name has a blank.
func clientsKey(cluster string) string { return cluster + " clients" }

// AdvertiseClientAddresses replaces this member's note in a cluster, and an empty note withdraws it. The note is stored,
// so that a restart does not withdraw it for a moment.
func (m *Manager) AdvertiseClientAddresses(cluster, note string) error {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	ms := m.clusters.find(cluster)
	if stored, _, _ := m.ownTopics.Get(clientsKey(cluster)); string(stored) == note || ms == nil || m.closed {
		return nil
	}
	if err := m.ownTopics.Save(clientsKey(cluster), encodedTopics(note)); err != nil {
		return err
	}
	m.declare(ms)
	return nil
}

func (m *Manager) addClientAddresses(cluster string, d *repository.Declaration) {
	if note, _, _ := m.ownTopics.Get(clientsKey(cluster)); note != "" && len(d.Receivers) > 0 {
		d.Objects = append(d.Objects, repository.Object{Name: clientsObjectName, Kind: repository.MemberNote, Note: string(note)})
	}
}

// ClientAddresses returns the notes of a cluster's members that are not blocked. It may ask a full repository.
func (m *Manager) ClientAddresses(ctx context.Context, cluster string) ([]repository.Instance, error) {
	return m.InstancesIn(ctx, cluster, clientsObjectName)
}

// InstancesIn returns what a cluster's members advertise under a name. It may ask a full repository.
func (m *Manager) InstancesIn(ctx context.Context, cluster, name string) ([]repository.Instance, error) {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return nil, err
	}
	answer, err := ms.repository.Lookup(ctx, name)
	return answer.Instances, err
}

// Suspended reports whether this member is suspended from a cluster, as it also is while it drains.
func (m *Manager) Suspended(cluster string) bool { return m.suspensionIn(cluster).Suspended }
