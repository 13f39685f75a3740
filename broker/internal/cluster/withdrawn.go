package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
)

// A member withdraws by deleting its cluster receiver, and may define it again a moment later. That is no reason to
// dead-letter its messages. This file tells a withdrawal from a removal by force, and from a name that never existed.

// LacksMember reports that a cluster is certain to have no member of that name. If it has one, the route is cached.
func (m *Manager) LacksMember(ctx context.Context, cluster, member string) bool {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return false
	}
	if answer, err := ms.repository.Lookup(ctx, member); err != nil || len(answer.Members) > 0 {
		return false
	}
	answer, complete := ms.repository.CachedComplete(member)
	return complete && len(answer.Members)+len(answer.Withheld) == 0
}

// MayReturn reports that a member that is missing from a cluster may come back, since nobody has removed it by force.
func (m *Manager) MayReturn(cluster, member string) bool {
	ms := m.clusters.find(cluster)
	return ms != nil && (ms.connected.Load() || ms.justWithdrew()) && !ms.repository.NameWasRemoved(member)
}

// JustWithdrew reports that a member took itself out of a cluster less than waiting.WithdrawnGrace ago.
func (m *Manager) JustWithdrew(cluster, member string) bool {
	return m.MayReturn(cluster, member) && m.clusters.find(cluster).repository.WithdrewWithin(member, waiting.WithdrawnGrace)
}

// justWithdrew reports the same of this queue manager.
func (ms *membership) justWithdrew() bool {
	at := ms.withdrew.Load()
	return at != nil && !ms.connected.Load() && time.Since(*at) < waiting.WithdrawnGrace
}

// HostWithdrew reports that an unknown address may belong to a member that has withdrawn. That is so after any recent
// withdrawal, since the repository no longer says what the member had, or if the address last led to a missing member.
func (m *Manager) HostWithdrew(to route.Address) bool {
	for _, ms := range m.clusters.all() {
		if ms.justWithdrew() || ms.connected.Load() && ms.repository.WithdrewWithin("", waiting.WithdrawnGrace) {
			return true
		}
	}
	isMissing := func(c route.Candidate) bool {
		answer, known := m.directory.cachedAnswer(m.clusters.find(c.Cluster), c.QMgr)
		return known && len(answer.Members) == 0 && m.MayReturn(c.Cluster, c.QMgr)
	}
	for _, last := range []*cachedCandidates{m.directory.queues.get(to.Queue), m.directory.qmgrs.get(to.QMgr)} {
		if last != nil && slices.ContainsFunc(last.candidates, isMissing) {
			return true
		}
	}
	return false
}

// recordDepartures records the time for each queue that this member has used, and that a cluster has just lost.
func (d *directory) recordDepartures(cluster string) {
	now := time.Now().UnixNano()
	for name, value := range d.queues.entries.Range {
		if entry := value.(*cachedCandidates); entry.departed.Load() == 0 && entry.candidates[0].Cluster == cluster {
			if answer, _ := d.clusters.find(cluster).repository.Cached(name.(string)); len(answer.Instances)+len(answer.Withheld) == 0 {
				entry.departed.Store(now)
			}
		}
	}
}

// LastHost returns the member that had the only instance of a queue that has left the cluster. It returns "" if that
// is no member any more, or if the message was put after this member learned that the queue had left.
func (m *Manager) LastHost(queue string, put time.Time) string {
	last := m.directory.queues.get(queue)
	if last == nil || last.departed.Load() == 0 || put.After(time.Unix(0, last.departed.Load())) || len(m.directory.KnownInstances(queue)) > 0 {
		return ""
	}
	only := last.candidates[0]
	answer, _ := m.directory.cachedAnswer(m.clusters.find(only.Cluster), only.QMgr)
	if len(answer.Members) == 0 || slices.ContainsFunc(last.candidates, func(c route.Candidate) bool { return c.QMgr != only.QMgr }) {
		return ""
	}
	return only.QMgr
}
