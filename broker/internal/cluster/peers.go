package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/demand"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// This file gives packages peer and demand what they need to know of the clusters.

func (m *Manager) startPeers() {
	authority := m.Auth
	if authority == nil {
		authority = auth.ForStandby(auth.Config{Logger: m.Logger}) // It has no users and no rules.
	}
	admit := func(from peer.Caller, attempt auth.Attempt) (*auth.Principal, error) {
		return m.admitPeer(authority, from, attempt)
	}
	m.Peers = peer.New(peer.Config{Name: m.QMgr.Name(), QMID: m.QMgr.QMID(), Mux: m.Mux, Admit: admit})
	m.Demand = demand.Start(demand.Config{QMgr: m.QMgr, Auth: authority, Peers: m.Peers, Clusters: demandClusters{m}, Logger: m.Logger})
	m.tasks.Go(func(ctx context.Context) { m.reviewPeers(ctx, authority) })
}

// admitPeer applies to another member's stream the checks of a channel to the cluster receiver that it names.
func (m *Manager) admitPeer(authority *auth.Authority, from peer.Caller, attempt auth.Attempt) (*auth.Principal, error) {
	if m.Ready != nil {
		select {
		case <-m.Ready:
		default: // The configuration file's rules are not in force yet.
			return nil, fmt.Errorf("%s is starting", m.QMgr.Name())
		}
	}
	def, _ := m.QMgr.Catalog.Definition(object.Channels, from.Channel)
	user, err := authority.AdmitChannel(def, attempt)
	if err != nil {
		return nil, err
	}
	if object.ChannelType.Of(def) != object.ClusterReceiver || !slices.Contains(def.Clusters(m.QMgr.Catalog), from.Cluster) {
		return nil, reason.Errorf(reason.UnknownChannelName, "%s has no CLUSRCVR %s in cluster %s", m.QMgr.Name(), from.Channel, from.Cluster)
	}
	if _, stopped := m.Channels.ControlState(from.Channel); stopped || m.InboundStopped(from.Cluster) {
		return nil, reason.Errorf(reason.ChannelNotAvailable, "on %s, channel %s is stopped, or the member is suspended by force", m.QMgr.Name(), from.Channel)
	}
	return user, m.CheckSender([]string{from.Cluster}, from.Name, from.QMID)
}

// reviewPeers ends the streams that a change of authority, or of the clusters, keeps out.
func (m *Manager) reviewPeers(ctx context.Context, authority *auth.Authority) {
	for ctx.Err() == nil {
		rules, clusters := authority.NextChange(), m.Changes.Next()
		m.Peers.Review()
		select {
		case <-rules:
		case <-clusters:
		case <-ctx.Done():
		}
	}
}

// ConsumersElsewhere lists the consumers on other members that have a local queue open for input.
func (m *Manager) ConsumersElsewhere() []demand.Handle { return m.Demand.Handles() }

// demandClusters implements demand.Clusters.
type demandClusters struct{ *Manager }

func (c demandClusters) Hosts(ctx context.Context, queue string) (hosts []demand.Host, _ error) {
	// The look-up for routing decides whether a failure in some cluster matters.
	if _, err := c.directory.Instances(ctx, queue); err != nil {
		return nil, err
	}
	for _, ms := range c.clusters.connected() {
		answer, _ := ms.repository.Lookup(ctx, queue)
		hosts = addHosts(hosts, ms.name, answer)
	}
	return hosts, nil
}

func (c demandClusters) KnownHosts(queue string) (hosts []demand.Host, known bool) {
	known = true
	for _, ms := range c.clusters.connected() {
		answer, cached := c.directory.cachedAnswer(ms, queue)
		hosts, known = addHosts(hosts, ms.name, answer), known && cached && len(answer.Withheld) == 0
	}
	return hosts, known || len(hosts) > 0
}

// addHosts lists a member once, even if it has the queue in several clusters.
func addHosts(hosts []demand.Host, cluster string, answer repository.Answer) []demand.Host {
	for _, instance := range answer.Instances {
		member := instance.Member
		listed := slices.ContainsFunc(hosts, func(h demand.Host) bool { return h.QMID == member.QMID })
		if !listed && !member.Self && (instance.Kind == repository.LocalQueue || instance.Kind == repository.AliasQueue) {
			hosts = append(hosts, demand.Host{
				Member: peer.MemberOf(cluster, member), Offered: instance.Offered, Follows: instance.Follows && instance.Kind == repository.LocalQueue,
				Draining: member.Draining || instance.Leaving, Down: member.Liveness == repository.Down,
			})
		}
	}
	return hosts
}

func (c demandClusters) NextChange() <-chan struct{} { return c.Changes.Next() }

func (c demandClusters) Suspended(cluster string) bool { return c.suspensionIn(cluster).Suspended }

func (c demandClusters) Carries(backlog string, to route.Address) (demand.Way, error) {
	name := backlog[len(route.BacklogName("")):]
	if c.Channels.Health(name) != route.Ready {
		return demand.Way{}, fmt.Errorf("channel %s is retrying or stopped: see DISPLAY CHSTATUS('%[1]s') there", name)
	}
	if c.Channels.IsFull(name, to) {
		return demand.Way{}, fmt.Errorf("%s takes no messages at present: see DISPLAY CHSTATUS('%s') there", to, name)
	}
	for _, ms := range c.clusters.connected() {
		for _, member := range ms.repository.Members() {
			if i := slices.IndexFunc(member.Receivers, func(r repository.Receiver) bool { return r.Channel == name }); i >= 0 {
				r := member.Receivers[i]
				called := peer.Member{Cluster: ms.name, Name: member.Name, QMID: member.QMID, Channel: name, Address: r.ConnName}
				return demand.Way{To: called, MaxLength: r.MaxMessageLength}, nil
			}
		}
	}
	return demand.Way{}, fmt.Errorf("no known member has the cluster receiver %s", name)
}
