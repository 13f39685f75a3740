package cluster

import (
	"context"
	"maps"

	"github.com/ferrymq/ferry/internal/mq/object"
)

// MemberTopics is what one member tells the rest of a cluster about publish/subscribe.
type MemberTopics struct {
	Topics    []object.Definition // Its topic objects that name the cluster.
	Hierarchy string              // The root queue manager of its hierarchy, if it is in one.
}

// AdvertiseTopics replaces this member's topics in a cluster. They are stored, so that a restart does not withdraw
// them for a moment.
func (m *Manager) AdvertiseTopics(cluster string, topics MemberTopics) error {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	ms, encoded := m.clusters.find(cluster), topics.encode()
	if stored, _, _ := m.ownTopics.Get(cluster); stored == encoded || ms == nil || m.closed {
		return nil
	}
	if err := m.ownTopics.Save(cluster, encoded); err != nil {
		return err
	}
	m.declare(ms)
	return nil
}

// Topics returns the topics of every member of a cluster, this one included, by member. It may ask a full repository.
func (m *Manager) Topics(ctx context.Context, cluster string) (map[string]MemberTopics, error) {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return nil, err
	}
	current, complete, err := lookUpTopics(ctx, ms.repository)
	if err != nil {
		return nil, err
	}
	known, _, _ := m.knownTopics.Get(cluster)
	for member, encoded := range known {
		// Absence from an incomplete answer is no evidence that another member has withdrawn its topics.
		if _, found := current[member]; !found && !complete && member != m.QMgr.Name() {
			current[member] = encoded
		}
	}
	if !maps.Equal(current, known) {
		_ = m.knownTopics.Save(cluster, current) // The next call tries again.
	}
	all := make(map[string]MemberTopics)
	for member, encoded := range current {
		all[member] = encoded.decode(cluster)
	}
	return all, nil
}
