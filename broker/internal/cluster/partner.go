package cluster

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// Partner returns the member that has the cluster receiver of that name. With the other methods in this file, it
// implements channel.Clusters. Several members have one receiver only if a new member stands in for one that is
// away. Partner then prefers one that is up, and after that the oldest.
func (m *Manager) Partner(name string) (channel.Partner, error) {
	var best *repository.Member
	var sender object.Definition
	for _, ms := range m.clusters.connected() {
		for _, member := range ms.repository.Members() {
			i := slices.IndexFunc(member.Receivers, func(r repository.Receiver) bool { return r.Channel == name })
			if i >= 0 && !member.Self && (best == nil || isBetterPartner(member, best)) {
				best, sender = member, senderFrom(ms.name, member.Receivers[i])
			}
		}
	}
	if best == nil {
		return channel.Partner{}, m.whyNoPartner(name)
	}
	return channel.Partner{Name: best.Name, QMID: best.QMID, Suspended: best.Suspended, Down: best.Liveness == repository.Down, Sender: sender}, nil
}

func isBetterPartner(a, b *repository.Member) bool {
	if a.Liveness != b.Liveness {
		return a.Liveness == repository.Up || b.Liveness == repository.Down
	}
	return a.Updated.Before(b.Updated)
}

func (m *Manager) whyNoPartner(name string) error {
	last, found := m.Channels.LastPartner(name)
	for _, ms := range m.clusters.connected() {
		if block, blocked := ms.repository.BlockOf(last.QMID, name); blocked {
			return fmt.Errorf("the messages for %s wait: %s", block.Name, block)
		}
		status := ms.repository.Status()
		for _, seed := range status.Seeds {
			switch {
			case seed.Channel != name:
			case status.Banned != "":
				return errors.New(status.Banned)
			case seed.Removed:
				return errors.New(seed.Error)
			case seed.Error != "":
				return fmt.Errorf("cannot join cluster %s through this channel: %s", ms.name, seed.Error)
			case seed.Name != "":
				m.directory.prefetch(ms, seed.Name)
				return fmt.Errorf("%s answers, but no full repository of cluster %s offers it for routing yet: see ferry status", seed.Name, ms.name)
			default:
				return fmt.Errorf("cluster %s has not been reached through this channel yet", ms.name)
			}
		}
	}
	cluster, command := object.Cluster.Of(last.Sender), "RESET CLUSTER ACTION(FORCEREMOVE)"
	if m.HasLeft(cluster) {
		return fmt.Errorf("%s has left the cluster of channel %s, so its messages wait: join again, or take them from %s", m.QMgr.Name(), name, route.BacklogName(name))
	}
	if found { // The command uses the QMID, since the member is not listed.
		command = fmt.Sprintf("RESET CLUSTER(%s) ACTION(FORCEREMOVE) QMID(%s) on a full repository", mqsc.Quoted(cluster), mqsc.Quoted(last.QMID))
	}
	return fmt.Errorf("no known member of a cluster has the cluster receiver %s, so its messages wait: bring that member back or, if it is gone for good, remove it with %s", name, command)
}

// Prefetch looks a member up in the background. The channels are told if it becomes known.
func (m *Manager) Prefetch(name string) {
	for _, ms := range m.clusters.connected() {
		m.directory.cachedAnswer(ms, name)
	}
}

// WasRemoved reports that an operator has removed by force the member with that QMID or, if the QMID is blank, one
// that had the cluster receiver.
func (m *Manager) WasRemoved(qmid, channel string) bool {
	return slices.ContainsFunc(m.clusters.connected(), func(ms *membership) bool { return ms.repository.WasRemoved(qmid, channel) })
}

// InboundStopped reports whether the queue manager is suspended from the cluster by force.
func (m *Manager) InboundStopped(cluster string) bool { return m.suspensionIn(cluster).Force }

// HasLeft reports that this queue manager has no channel in the cluster or, if the name is blank, in any cluster.
func (m *Manager) HasLeft(cluster string) bool {
	return !slices.ContainsFunc(m.clusters.all(), func(ms *membership) bool { return (cluster == "" || ms.name == cluster) && ms.connected.Load() })
}
