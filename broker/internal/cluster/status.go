package cluster

import (
	"cmp"
	"context"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// DefType says where the knowledge of a member's channel comes from, as DISPLAY CLUSQMGR spells it.
type DefType string

const (
	OwnReceiver     DefType = "CLUSRCVR" // The member is this queue manager.
	ManualSender    DefType = "CLUSSDR"  // Defined here, and its partner is not known yet.
	AutomaticSender DefType = "CLUSSDRA" // Made from the member's cluster receiver.
	BothSenders     DefType = "CLUSSDRB" // Made from that, and defined here too.
)

// Member is one member of a cluster, as reached by one of its cluster receivers.
type Member struct {
	Cluster string
	// With DefType ManualSender, the name is SYSTEM.TEMPQMGR. and the CONNAME.
	repository.Member

	// Channel is this queue manager's sender to the member, or its own receiver.
	Channel object.Definition
	DefType DefType
	State   channel.State
	XmitQ   string
}

// Queue is a queue instance: one member's copy of a cluster queue or alias.
type Queue struct {
	Cluster string
	repository.Instance
}

// Names lists the clusters that the definitions name.
func (m *Manager) Names() (names []string) {
	for _, ms := range m.clusters.all() {
		if ms.defined.Load() {
			names = append(names, ms.name)
		}
	}
	return names
}

// Connected lists the clusters in which this queue manager has a channel.
func (m *Manager) Connected() (names []string) {
	for _, ms := range m.clusters.connected() {
		names = append(names, ms.name)
	}
	return names
}

// Backlogs returns the depth of each cluster sender's backlog that is not empty, by channel. It includes what is held back.
func (m *Manager) Backlogs() map[string]int {
	depths := make(map[string]int)
	for _, def := range m.QMgr.Catalog.Definitions(object.Queues) {
		if sender, isBacklog := route.BacklogChannel(def); isBacklog {
			if depth := m.Channels.Backlog(def.Name()); depth > 0 {
				depths[sender] = depth
			}
		}
	}
	return depths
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
	for _, ms := range m.clusters.connected() {
		manual := make(map[string]bool)
		for _, seed := range ms.repository.Status().Seeds {
			manual[object.WithPartner(seed.Channel, seed.Name)] = true
			// A sender to a removed member is not waiting to learn its partner, so it gets no row either.
			listed[seed.Channel] = listed[seed.Channel] || seed.Removed || object.HasPartnerInsert(seed.Channel) && seed.Name != ""
		}
		for _, member := range ms.repository.Members() {
			for _, r := range member.Receivers {
				described := m.describeMember(ms.name, member, r, cmp.Or(states[r.Channel], channel.Inactive))
				if manual[r.Channel] && !member.Self {
					described.DefType = BothSenders
				}
				all, listed[r.Channel] = append(all, described), true
			}
		}
	}
	for _, def := range m.QMgr.Catalog.Definitions(object.Channels) {
		if object.ChannelType.Of(def) != object.ClusterSender || listed[def.Name()] {
			continue
		}
		for _, cluster := range def.Clusters(m.QMgr.Catalog) {
			all = append(all, Member{
				Cluster: cluster, Member: repository.Member{Name: "SYSTEM.TEMPQMGR." + object.ConnName.Of(def), Liveness: repository.LivenessUnknown},
				Channel: def, DefType: ManualSender, State: cmp.Or(states[def.Name()], channel.Inactive), XmitQ: route.BacklogName(def.Name()),
			})
		}
	}
	slices.SortStableFunc(all, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

func (m *Manager) describeMember(cluster string, member *repository.Member, r repository.Receiver, state channel.State) Member {
	described := Member{
		Cluster: cluster, Member: *member,
		Channel: senderFrom(cluster, r), DefType: AutomaticSender, State: state, XmitQ: route.BacklogName(r.Channel),
	}
	switch local, defined := m.QMgr.Catalog.Definition(object.Channels, r.Channel); {
	case member.Self && defined && object.ChannelType.Of(local) == object.ClusterReceiver:
		described.Channel, described.DefType, described.XmitQ = object.ConnName.With(local, r.ConnName), OwnReceiver, ""
	case object.ChannelType.Of(local) == object.ClusterSender:
		described.DefType = BothSenders
	}
	return described
}

// Queues lists the queue instances that this queue manager knows, by name, cluster and member.
func (m *Manager) Queues() (all []Queue) {
	for _, ms := range m.clusters.connected() {
		for _, instance := range ms.repository.Objects() {
			if !isTopicsObject(instance) {
				all = append(all, Queue{ms.name, instance})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Queue) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// Roster lists the members of a cluster that are not blocked, this one included. It may ask a full repository.
func (m *Manager) Roster(ctx context.Context, cluster string) ([]repository.Peer, error) {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return nil, err
	}
	return ms.repository.Roster(ctx), nil
}

// Roster is one cluster's list of members.
type Roster struct {
	Cluster  string
	Members  []repository.Peer
	Complete bool // It comes from a full repository that knows every member.
}

// Rosters lists the members of each cluster that this queue manager belongs to.
func (m *Manager) Rosters(ctx context.Context) (all []Roster) {
	for _, ms := range m.clusters.all() {
		if ms.failure != nil && ms.defined.Load() {
			all = append(all, Roster{Cluster: ms.name})
		}
	}
	for _, ms := range m.clusters.connected() {
		members, complete := ms.repository.CheckedRoster(ctx)
		if slices.ContainsFunc(members, func(p repository.Peer) bool { return p.QMID == m.QMgr.QMID() }) {
			all = append(all, Roster{ms.name, members, complete})
		}
	}
	return all
}

func (m *Manager) Statuses() (all []repository.Status) {
	for _, ms := range m.clusters.all() {
		switch {
		case !ms.defined.Load():
		case ms.failure != nil:
			all = append(all, repository.Status{Cluster: ms.name, Role: repository.NotMember, Warnings: []string{ms.failure.Error()}})
		default:
			status := ms.repository.Status()
			status.Cache = slices.DeleteFunc(status.Cache, isTopicsEntry)
			all = append(all, status)
		}
	}
	return all
}
