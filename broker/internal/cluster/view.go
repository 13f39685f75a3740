package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// DefType says where the knowledge of a member's channel comes from, as DISPLAY CLUSQMGR spells it.
type DefType string

// The sources of a member's channel.
const (
	OwnReceiver     DefType = "CLUSRCVR" // The member is this queue manager.
	ManualSender    DefType = "CLUSSDR"  // Defined here, and its partner is not known yet.
	AutomaticSender DefType = "CLUSSDRA"
	BothSenders     DefType = "CLUSSDRB"
)

// Member is one member of a cluster, as reached by one of its cluster receivers.
type Member struct {
	Cluster   string
	Name      string // With DefType ManualSender, SYSTEM.TEMPQMGR. and the CONNAME.
	QMID      string
	Self      bool
	Full      bool
	Suspended bool
	Draining  bool
	Liveness  repository.Liveness
	Updated   time.Time

	// Channel is this queue manager's sender to the member, or its own receiver.
	Channel object.Definition
	DefType DefType
	State   channel.State
	XmitQ   string
}

// Queue is one instance of a cluster queue or alias.
type Queue struct {
	Cluster string
	repository.Instance
}

// Names lists the clusters that the definitions name.
func (m *Manager) Names() []string {
	var names []string
	for _, ms := range m.all() {
		if ms.named.Load() {
			names = append(names, ms.name)
		}
	}
	return names
}

// ConnName returns the address by which other members reach this one, unless a cluster receiver gives another.
func (m *Manager) ConnName() string { return object.FormatConnName(m.Advertise) }

// Members lists the members that this queue manager knows, by name, cluster and channel.
func (m *Manager) Members() []Member {
	states := make(map[string]channel.State)
	for _, status := range m.Channels.Statuses() {
		states[status.Name] = status.State
	}
	var all []Member
	listed := make(map[string]bool)
	for _, ms := range m.connected() {
		for _, member := range ms.repository.Members() {
			for _, r := range member.Receivers {
				all = append(all, m.describe(ms.name, member, r, cmp.Or(states[r.Channel], channel.Inactive)))
				listed[r.Channel] = true
			}
		}
		// A sender to a removed member is not waiting to learn its partner, so it gets no row either.
		for _, seed := range ms.repository.Status().Seeds {
			listed[seed.Channel] = listed[seed.Channel] || seed.Removed
		}
	}
	for _, def := range m.QMgr.Definitions(object.Channels) {
		if object.ChannelType.Of(def) != object.ClusterSender || listed[def.Name()] {
			continue
		}
		for _, cluster := range def.Clusters(m.QMgr) {
			all = append(all, Member{
				Cluster: cluster, Name: "SYSTEM.TEMPQMGR." + object.ConnName.Of(def), Liveness: repository.Unheard,
				Channel: def, DefType: ManualSender, State: cmp.Or(states[def.Name()], channel.Inactive), XmitQ: route.BacklogName(def.Name()),
			})
		}
	}
	slices.SortStableFunc(all, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (m *Manager) describe(cluster string, member *repository.Member, r repository.Receiver, state channel.State) Member {
	described := Member{
		Cluster: cluster, Name: member.Name, QMID: member.QMID, Self: member.Self, Full: member.Full, Suspended: member.Suspended,
		Draining: member.Draining, Liveness: member.Liveness, Updated: member.Updated,
		Channel: senderFrom(cluster, r), DefType: AutomaticSender, State: state, XmitQ: route.BacklogName(r.Channel),
	}
	switch local, defined := m.QMgr.Definition(object.Channels, r.Channel); {
	case member.Self && defined && object.ChannelType.Of(local) == object.ClusterReceiver:
		described.Channel, described.DefType, described.XmitQ = object.ConnName.With(local, r.ConnName), OwnReceiver, ""
	case object.ChannelType.Of(local) == object.ClusterSender:
		described.DefType = BothSenders
	}
	return described
}

// Queues lists the instances that this queue manager knows, by name, cluster and member.
func (m *Manager) Queues() []Queue {
	var all []Queue
	for _, ms := range m.connected() {
		for _, instance := range ms.repository.Objects() {
			if instance.Kind != repository.MemberNote {
				all = append(all, Queue{ms.name, instance})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Queue) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Roster lists all the members of a cluster, this one included. It may ask a full repository.
func (m *Manager) Roster(ctx context.Context, cluster string) ([]repository.Peer, error) {
	ms, err := m.member(cluster)
	if err != nil {
		return nil, err
	}
	return ms.repository.Roster(ctx), nil
}

// Statuses describes each cluster's repository.
func (m *Manager) Statuses() []repository.Status {
	var all []repository.Status
	for _, ms := range m.all() {
		switch {
		case !ms.named.Load():
		case ms.failure != nil:
			all = append(all, repository.Status{Cluster: ms.name, Role: repository.NotMember, Warnings: []string{ms.failure.Error()}})
		default:
			status := ms.repository.Status()
			status.Cache = slices.DeleteFunc(status.Cache, func(e repository.CacheEntry) bool { return e.Name == noteName })
			all = append(all, status)
		}
	}
	return all
}
