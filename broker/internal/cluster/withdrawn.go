package cluster

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
)

// IsAway reports that a member that a cluster does not offer may come back: nobody has removed it by force.
func (m *Manager) IsAway(cluster, member string) bool {
	ms := m.find(cluster)
	return ms != nil && (ms.connected.Load() || ms.justWithdrew()) && !ms.repository.NameWasRemoved(member)
}

// JustWithdrew reports that a member took itself out of a cluster less than waiting.WithdrawnGrace ago.
func (m *Manager) JustWithdrew(cluster, member string) bool {
	return m.IsAway(cluster, member) && m.find(cluster).repository.WithdrewWithin(member, waiting.WithdrawnGrace)
}

// HostWithdrew reports that an unknown address may be that of a member that has withdrawn: it last led to a member
// that is now missing, or some member has just withdrawn, and the directory no longer says what that one had.
func (m *Manager) HostWithdrew(to route.Address) bool {
	if slices.ContainsFunc(m.all(), (*membership).hasRecentWithdrawal) {
		return true
	}
	return slices.ContainsFunc(slices.Concat(m.queues.last(to.Queue), m.qmgrs.last(to.QMgr)), func(c route.Candidate) bool {
		listed, known := m.lists(c)
		return known && !listed && m.IsAway(c.Cluster, c.QMgr)
	})
}

// hasRecentWithdrawal counts this queue manager's own too.
func (ms *membership) hasRecentWithdrawal() bool {
	return ms.justWithdrew() || ms.connected.Load() && ms.repository.WithdrewWithin("", waiting.WithdrawnGrace)
}

func (ms *membership) justWithdrew() bool {
	at := ms.withdrew.Load()
	return at != nil && !ms.connected.Load() && time.Since(*at) < waiting.WithdrawnGrace
}

// lists reports whether a candidate's queue manager is a member. If that is not known, it asks in the background.
func (m *Manager) lists(c route.Candidate) (listed, known bool) {
	ms := m.find(c.Cluster)
	answer, known := ms.repository.Cached(c.QMgr)
	if !known {
		m.prefetcher.fetch(ms.repository, c.QMgr)
	}
	return len(answer.Members) > 0, known
}

// noteDepartures records the time for each queue that this member has used, and that a cluster has just lost.
func (m *Manager) noteDepartures(cluster string) {
	now := time.Now().UnixNano()
	m.queues.prepared.Range(func(name, kept any) bool {
		if p := kept.(*prepared); p.left.Load() == 0 && p.candidates[0].Cluster == cluster {
			if answer, _ := m.find(cluster).repository.Cached(name.(string)); len(answer.Instances) == 0 {
				p.left.Store(now)
			}
		}
		return true
	})
}

// LastHost returns the member that had the only instance of a queue that has left the cluster, if it is a member still,
// and a message was put before this one heard of the queue's leaving.
func (m *Manager) LastHost(queue string, put time.Time) string {
	last := m.queues.lastPrepared(queue)
	if last == nil || last.left.Load() == 0 || put.After(time.Unix(0, last.left.Load())) || len((&directory{m}).KnownInstances(queue)) > 0 {
		return ""
	}
	only := last.candidates[0]
	listed, _ := m.lists(only)
	if !listed || slices.ContainsFunc(last.candidates, func(c route.Candidate) bool { return c.QMgr != only.QMgr }) {
		return ""
	}
	return only.QMgr
}
