package federation

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/multicast"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// MulticastGroups joins the groups of the cluster topics that have MCAST, and sends and receives publications on them.
type MulticastGroups struct {
	config Config
	views  *ClusterViews
	state  atomic.Pointer[groupState] // Only the announcer replaces it.
}

type groupState struct {
	joined map[groupKey]*multicast.Group
	failed map[groupKey]string // Why a group could not be joined. Its topics go by channel.
}

// groupKey is a COMMINFO in one cluster.
type groupKey struct{ cluster, comminfo string }

func (g *MulticastGroups) settings(key groupKey) (multicast.Settings, error) {
	if g.config.Secured && g.config.Keys[key.cluster] == nil {
		return multicast.Settings{}, fmt.Errorf("multicast is not encrypted, so with TLS it needs a key in the block of cluster %s", key.cluster)
	}
	def, found := g.config.QMgr.Catalog.Definition(object.CommInfos, key.comminfo)
	if !found {
		return multicast.Settings{}, fmt.Errorf("there is no COMMINFO(%s) here: define it as on the other members", key.comminfo)
	}
	address, _ := netip.ParseAddr(strings.TrimSpace(object.GroupAddress.Of(def))) // It was checked when it was set.
	return multicast.Settings{
		Group: netip.AddrPortFrom(address, uint16(object.Port.Of(def))), Cluster: key.cluster, Local: g.config.Clusters.Advertise,
		History: object.History.Of(def) << 10, Heartbeat: time.Duration(object.GroupHeartbeats.Of(def)) * time.Millisecond,
	}, nil
}

// update joins the groups that the cluster topics call for, and leaves the others.
func (g *MulticastGroups) update() {
	old, next := g.state.Load(), &groupState{make(map[groupKey]*multicast.Group), make(map[groupKey]string)}
	for _, t := range g.views.ClusterTopics() {
		topicSettings := g.config.Engine.Tree.Settings(t.Root())
		key := groupKey{t.Cluster(), object.CommInfoName.Of(topicSettings.Definition)}
		if !topicSettings.Multicast || next.joined[key] != nil || next.failed[key] != "" {
			continue
		}
		settings, err := g.settings(key)
		for other, joined := range next.joined {
			if other.cluster == key.cluster && joined.Group == settings.Group {
				err = fmt.Errorf("COMMINFO(%s) has the same group and port: give the topics one COMMINFO", other.comminfo)
			}
		}
		group := old.joined[key]
		if err == nil && (group == nil || group.Settings != settings) {
			if group != nil {
				group.Close() // Otherwise the old group and the new would both deliver for a moment.
			}
			group, err = multicast.Join(multicast.Config{
				Settings: settings, Name: g.config.QMgr.Name(), Key: g.config.Keys[key.cluster], Logger: g.config.Logger.With("group", settings.Group.String()),
				Deliver: func(payload []byte) { g.receive(key.cluster, payload) },
			})
		}
		if err == nil {
			next.joined[key] = group
			continue
		}
		next.failed[key] = err.Error()
		if old.failed[key] != err.Error() {
			g.config.Logger.Warn("cannot multicast, so publications go by channel", "comminfo", key.comminfo, "error", err)
		}
	}
	for key, group := range old.joined {
		if next.joined[key] != group {
			group.Close()
		}
	}
	g.state.Store(next)
}

func (g *MulticastGroups) addressesIn(cluster string) (addresses []string) {
	for key, group := range g.state.Load().joined {
		if key.cluster == cluster {
			addresses = append(addresses, group.Group.String())
		}
	}
	slices.Sort(addresses)
	return addresses
}

// split takes out the partners that one multicast can reach, if there are several, and returns the function that
// sends it. The caller holds the proxy table's lock.
func (g *MulticastGroups) split(p *pubsub.Publication, partners []*partner, hops nextHops) (byChannel []*partner, send func()) {
	m := p.Message
	if len(partners) < 2 || !p.Settings.Multicast || m.Persistence == message.Persistent || m.Publication.Retain || len(m.Content) > multicast.MaxPayload/2 {
		return partners, nil
	}
	group := g.state.Load().joined[groupKey{hops.cluster, object.CommInfoName.Of(p.Settings.Definition)}]
	if group == nil {
		return partners, nil
	}
	address, h := group.Group.String(), hops.header(g.config.QMgr.Name(), kindPublication, p.Source, hops.cluster)
	for _, to := range partners {
		if to.Cluster == "" || !slices.Contains(to.groups, address) {
			byChannel = append(byChannel, to)
			if to.Cluster != "" {
				h.Except = append(h.Except, to.QMgr)
			}
		}
	}
	if len(partners)-len(byChannel) < 2 {
		return partners, nil
	}
	out := *m
	out.Transmission, out.Publication = nil, &message.Publication{Topic: p.Topic(), Forwarding: h.encode()}
	payload := append(out.AppendHeader(nil), out.Content...)
	return byChannel, func() { group.Send(payload) }
}

// receive trusts nothing in the payload, and lets it reach only the topics of the group's cluster.
func (g *MulticastGroups) receive(cluster string, payload []byte) {
	m, err := message.Decode(payload)
	if err != nil {
		return
	}
	h, valid := headerOf(m)
	if !valid || m.Check() != nil || m.Content.Validate() != nil || topic.Check(m.Publication.Topic) != nil {
		return
	}
	self, engine := g.config.QMgr.Name(), g.config.Engine
	clustered := engine.Tree.Settings(m.Publication.Topic).Clustered
	if clustered == nil || clustered.Cluster() != cluster || h.From.Cluster != cluster || h.ToTopicHost ||
		g.views.current()[cluster].Bridge != "" || slices.Contains(h.Except, self) || slices.Contains(h.Via, self) {
		return
	}
	m.Persistence, m.Publication.Retain, m.Transmission, m.DeadLetter, m.Report = message.NotPersistent, false, nil, nil, 0
	unit := g.config.QMgr.BeginFor("multicast")
	if engine.Dispatcher.Dispatch(context.Background(), unit, &pubsub.Publication{Message: m, Source: h.Source, MayWait: true}) != nil || unit.Commit() != nil {
		engine.Dispatcher.CountMissed()
	}
}

type GroupStatus struct {
	Cluster, CommInfo, Address string
	Why                        string // Why the group could not be joined, if it could not.
	multicast.Counts
}

func (g *MulticastGroups) Groups() (all []GroupStatus) {
	state := g.state.Load()
	for key, group := range state.joined {
		all = append(all, GroupStatus{key.cluster, key.comminfo, group.Group.String(), "", group.Counts()})
	}
	for key, why := range state.failed {
		all = append(all, GroupStatus{Cluster: key.cluster, CommInfo: key.comminfo, Why: why})
	}
	slices.SortFunc(all, func(a, b GroupStatus) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.CommInfo, b.CommInfo))
	})
	return all
}
