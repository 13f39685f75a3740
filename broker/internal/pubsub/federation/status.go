package federation

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/pubsub/multicast"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// Relation is the link to the parent or to a child.
type Relation struct {
	QMgr     string
	IsParent bool
	State    State
	Why      string
}

// Relations lists the parent, if there is one, and then the children.
func (m *Mesh) Relations() (all []Relation) {
	parent := object.Parent.Of(m.QMgr.QMgrDefinition())
	m.mu.RLock()
	defer m.mu.RUnlock()
	if parent != "" && parent != m.family.Parent {
		all = append(all, Relation{parent, true, Starting, ""})
	} else if parent != "" {
		all = append(all, Relation{parent, true, m.family.State, m.family.Why})
	}
	for _, child := range m.family.Children {
		all = append(all, Relation{QMgr: child, State: Active})
	}
	for i, r := range all {
		if why := m.trouble[link{QMgr: r.QMgr}]; why != "" && r.State != Refused {
			all[i].State, all[i].Why = Failing, why
		} else if r.State == Starting {
			all[i].Why = "the parent has not answered: it needs running channels in both directions"
		}
	}
	return all
}

// Proxy is a pattern that another queue manager wants.
type Proxy struct {
	QMgr, Cluster string
	Pattern       topic.Pattern
}

// Proxies lists them in order.
func (m *Mesh) Proxies() (all []Proxy) {
	m.mu.RLock()
	for l, p := range m.peers {
		for i := range p.wants {
			all = append(all, Proxy{l.QMgr, l.Cluster, i.Pattern})
		}
	}
	m.mu.RUnlock()
	slices.SortFunc(all, func(a, b Proxy) int {
		return cmp.Or(cmp.Compare(a.QMgr, b.QMgr), cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Pattern.Text, b.Pattern.Text))
	})
	return slices.Compact(all)
}

// ClusterTopics lists those that are known, by cluster.
func (m *Mesh) ClusterTopics() []pubsub.ClusterTopic { return topicsOf(m.currentViews()) }

// Bridges names the queue managers of its hierarchy through which this one reaches its own clusters.
func (m *Mesh) Bridges() (bridges []string) {
	for _, v := range m.currentViews() {
		if v.Bridge != "" {
			bridges = append(bridges, v.Bridge)
		}
	}
	slices.Sort(bridges)
	return slices.Compact(bridges)
}

// GroupStatus describes one multicast group.
type GroupStatus struct {
	Cluster, CommInfo, Address string
	Why                        string // It could not be joined.
	multicast.Counts
}

// Groups lists those that the cluster topics call for.
func (m *Mesh) Groups() (all []GroupStatus) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for key, group := range m.groups {
		all = append(all, GroupStatus{key.cluster, key.comminfo, group.Group.String(), "", group.Counts()})
	}
	for key, why := range m.silent {
		all = append(all, GroupStatus{Cluster: key.cluster, CommInfo: key.comminfo, Why: why})
	}
	slices.SortFunc(all, func(a, b GroupStatus) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.CommInfo, b.CommInfo))
	})
	return all
}
