package cluster

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

func (m *Manager) clusteredDefinitions() []object.Definition {
	all := slices.Concat(m.QMgr.Catalog.Definitions(object.QMgrs), m.QMgr.Catalog.Definitions(object.Channels), m.QMgr.Catalog.Definitions(object.Queues), m.QMgr.Catalog.Definitions(object.Topics))
	return slices.DeleteFunc(all, func(def object.Definition) bool { return !def.Clustered() })
}

func (m *Manager) definitionChanged(before, after object.Definition) {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	if m.closed {
		return
	}
	changed := after
	if after.Type() == "" {
		changed = before
	}
	affected := m.assign(changed, after)
	if changed.Type() == object.Namelist {
		for _, def := range m.clusteredDefinitions() {
			if def.ClusterList() == changed.Name() {
				affected = append(affected, m.assign(def, def)...)
			}
		}
	}
	for _, ms := range m.clusters.all() {
		if slices.Contains(affected, ms) && (changed.Type().Namespace() != object.Queues || !m.postponed.covers(ms) || inhibitsPuts(before, after)) {
			m.declare(ms)
		}
	}
}

// assign takes an object out of every membership, and adds its current definition, which is zero after a deletion, to
// those that it names. It returns the memberships that had it or have it. The caller holds declaring.
func (m *Manager) assign(subject, current object.Definition) (affected []*membership) {
	key := definitionKey{subject.Type(), subject.Name()}
	isQueue := subject.Type().Namespace() == object.Queues
	for _, ms := range m.clusters.all() {
		before := len(ms.others) + len(ms.queues)
		delete(ms.others, key)
		if isQueue {
			delete(ms.queues, key.name)
		}
		if len(ms.others)+len(ms.queues) < before {
			affected = append(affected, ms)
		}
	}
	for _, cluster := range current.Clusters(m.QMgr.Catalog) {
		ms := m.join(cluster)
		if isQueue {
			ms.queues[key.name] = m.advertise(current)
		} else {
			ms.others[key] = current
		}
		affected = append(affected, ms)
	}
	return affected
}

// Batch runs changes, and declares their outcome once. A declaration takes time in proportion to all the cluster's
// definitions, so one for each of many changes would be quadratic. Batches run one at a time, because the end of
// one would otherwise declare half of another. They cannot be nested.
func (m *Manager) Batch(changes func() error) error {
	m.batch.Lock()
	defer m.batch.Unlock()
	m.setBatching(true)
	defer m.setBatching(false)
	return changes()
}

func (m *Manager) setBatching(on bool) {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	m.batching = on
	for _, ms := range m.clusters.all() {
		m.declare(ms)
	}
}

// declare gives a repository everything that this member has to say in its cluster. The caller holds declaring.
func (m *Manager) declare(ms *membership) {
	if m.batching {
		return
	}
	m.updateGate(ms)
	topics, _, _ := m.ownTopics.Get(ms.name)
	d := ms.declaration(m.Site, m.suspensionIn(ms.name), topics)
	m.addClientAddresses(ms.name, &d)
	ms.defined.Store(len(ms.others)+len(ms.queues) > 0)
	connected := ms.repository != nil && len(d.Receivers)+len(d.Seeds) > 0
	if !connected && ms.connected.Load() {
		ms.withdrew.Store(new(time.Now()))
	}
	ms.connected.Store(connected)
	if ms.repository != nil {
		ms.repository.Declare(d)
	}
	m.mover.wake.Notify()
	m.Changes.Notify()
}

// declaration turns the definitions into a repository's terms. It has no effects.
func (ms *membership) declaration(site Site, state suspension, topics encodedTopics) repository.Declaration {
	d := repository.Declaration{Suspended: state.Suspended, Draining: state.Draining, Objects: make([]repository.Object, 0, len(ms.queues))}
	for _, o := range ms.queues {
		d.Objects = append(d.Objects, o)
	}
	for _, def := range ms.others {
		switch {
		case def.Type() == object.QMgr:
			d.Full = true
		case object.ChannelType.Of(def) == object.ClusterReceiver:
			d.Receivers = append(d.Receivers, site.advertisedReceiver(def))
		case object.ChannelType.Of(def) == object.ClusterSender:
			addresses, _ := object.ParseConnName(object.ConnName.Of(def)) // It was checked when it was defined.
			d.Seeds = append(d.Seeds, repository.Seed{Channel: def.Name(), Addresses: addresses})
		}
	}
	topics.addTo(&d)
	// No command can delete a seed that is only a configured address, so it counts only while there is a receiver.
	if len(d.Receivers) > 0 {
		for _, address := range site.Seeds[ms.name] {
			d.Seeds = append(d.Seeds, repository.Seed{Addresses: []string{address}})
		}
	}
	return d
}

func advertisedQueue(def object.Definition) repository.Object {
	kind := repository.Kind(def.Type())
	if def.Type() == object.QRemote && object.RemoteName.Of(def) == "" {
		kind = repository.QueueManagerAlias
	}
	return repository.Object{
		MaxMessageLength:  object.MaxMsgLength.Of(def),
		Name:              def.Name(),
		Kind:              kind,
		Description:       object.Description.Of(def),
		PutInhibited:      !object.Put.Of(def),
		Bind:              repository.Bind(object.DefBind.Of(def)),
		DefaultPriority:   object.DefPriority.Of(def),
		DefaultPersistent: object.DefPersistent.Of(def),
		Rank:              object.ClusterRank.Of(def),
		Priority:          object.ClusterPriority.Of(def),
		Follows:           def.FollowsConsumers(),
		Offered:           def.OffersGets(),
	}
}
