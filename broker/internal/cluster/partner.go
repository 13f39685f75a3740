package cluster

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/mqsc"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// Partner returns the member that has the cluster receiver of that name. A repository offers a second only
// when it stands in for a predecessor that is away, so of several it prefers one that is up, and then the oldest.
func (m *Manager) Partner(name string) (channel.Partner, error) {
	var best *repository.Member
	var sender object.Definition
	for _, ms := range m.connected() {
		for _, member := range ms.repository.Members() {
			i := slices.IndexFunc(member.Receivers, func(r repository.Receiver) bool { return r.Channel == name })
			if i >= 0 && !member.Self && (best == nil || supersedes(member, best)) {
				best, sender = member, senderFrom(ms.name, member.Receivers[i])
			}
		}
	}
	if best == nil {
		return channel.Partner{}, m.whyNoPartner(name)
	}
	return channel.Partner{Name: best.Name, QMID: best.QMID, Suspended: best.Suspended, Down: best.Liveness == repository.Down, Sender: sender}, nil
}

func supersedes(a, b *repository.Member) bool {
	if a.Liveness != b.Liveness {
		return a.Liveness == repository.Up || b.Liveness == repository.Down
	}
	return a.Updated.Before(b.Updated)
}

func (m *Manager) whyNoPartner(name string) error {
	for _, ms := range m.connected() {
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
				m.prefetcher.fetch(ms.repository, seed.Name)
				return fmt.Errorf("%s answers, but no full repository of cluster %s offers it for routing yet: see ferry status", seed.Name, ms.name)
			default:
				return fmt.Errorf("cluster %s has not been reached through this channel yet", ms.name)
			}
		}
	}
	if last, _ := m.Channels.LastPartner(name); m.HasLeft(object.Cluster.Of(last.Sender)) {
		return fmt.Errorf("%s has left the cluster of channel %s, so its messages wait: join again, or take them from %s", m.QMgr.Name(), name, route.BacklogName(name))
	}
	return fmt.Errorf("no known member of a cluster has the cluster receiver %s, so its messages wait: bring that member back or, if it is gone for good, remove it with %s", name, m.removalOf(name))
}

// removalOf gives the command that ends a cluster sender's wait. Only a QMID names a member that is no longer listed.
func (m *Manager) removalOf(sender string) string {
	if last, found := m.Channels.LastPartner(sender); found {
		return fmt.Sprintf("RESET CLUSTER(%s) ACTION(FORCEREMOVE) QMID(%s) on a full repository", mqsc.Quoted(object.Cluster.Of(last.Sender)), mqsc.Quoted(last.QMID))
	}
	return "RESET CLUSTER ACTION(FORCEREMOVE)"
}

// Seek looks a member up in the background. The channels are told if it becomes known.
func (m *Manager) Seek(name string) {
	for _, ms := range m.connected() {
		if _, known := ms.repository.Cached(name); !known {
			m.prefetcher.fetch(ms.repository, name)
		}
	}
}

// WasRemoved reports that an operator has removed by force the member with that QMID or, if the QMID is blank, one
// that had the cluster receiver.
func (m *Manager) WasRemoved(qmid, channel string) bool {
	return slices.ContainsFunc(m.connected(), func(ms *membership) bool { return ms.repository.WasRemoved(qmid, channel) })
}

// senderFrom defines a cluster sender from its partner's receiver. The values come from another member, so one
// that this version does not allow leaves the default.
func senderFrom(cluster string, r repository.Receiver) object.Definition {
	def := object.NewChannel(object.ClusterSender, r.Channel)
	set := func(keyword string, text ...string) {
		if changed, err := def.Set(keyword, text...); err == nil {
			def = changed
		}
	}
	set(object.Cluster.Keyword(), cluster)
	set(object.ConnName.Keyword(), r.ConnName)
	set(object.Description.Keyword(), r.Description)
	set(object.MessageCompression.Keyword(), r.MessageCompression...)
	set(object.HeaderCompression.Keyword(), r.HeaderCompression...)
	set(object.BatchLimit.Keyword(), strconv.Itoa(r.BatchLimit>>10))
	for key, field := range numbers(&r) {
		set(key.Keyword(), strconv.Itoa(*field))
	}
	for _, t := range durations(&r) {
		set(t.key.Keyword(), strconv.Itoa(int(*t.field/t.unit)))
	}
	if !r.FastNonPersistent {
		def = object.NonPersistentSpeed.With(def, object.SpeedNormal)
	}
	return object.UseDLQ.With(def, r.UseDeadLetterQueue)
}

// InboundStopped reports whether the queue manager is suspended from the cluster by force.
func (m *Manager) InboundStopped(cluster string) bool { return m.suspensionIn(cluster).Force }

// HasLeft reports that no channel leads to or from the cluster or, if that is blank, any.
func (m *Manager) HasLeft(cluster string) bool {
	return !slices.ContainsFunc(m.all(), func(ms *membership) bool { return (cluster == "" || ms.name == cluster) && ms.connected.Load() })
}

func (m *Manager) connected() []*membership {
	return slices.DeleteFunc(slices.Clone(m.all()), func(ms *membership) bool { return !ms.connected.Load() })
}
