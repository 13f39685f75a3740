package federation

import (
	"cmp"
	"context"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// view is what the members' topics add up to in one cluster. It is stored, so it holds while no repository answers.
type view struct {
	Topics []pubsub.ClusterTopic `json:"topics,omitempty"`
	// Bridge is the member that exchanges publications with the cluster for this hierarchy. It is empty if this one does.
	Bridge string `json:"bridge,omitempty"`
}

// views holds the view of each cluster. It is replaced, never changed.
type views map[string]view

func (v view) equal(other view) bool {
	return v.Bridge == other.Bridge && slices.EqualFunc(v.Topics, other.Topics, func(a, b pubsub.ClusterTopic) bool {
		return a.Definition.Equal(b.Definition) && slices.Equal(a.Hosts, b.Hosts) && slices.Equal(a.Routers, b.Routers) && a.Router == b.Router
	})
}

func (v view) find(root string) *pubsub.ClusterTopic {
	if i := slices.IndexFunc(v.Topics, func(t pubsub.ClusterTopic) bool { return t.Root() == root }); i >= 0 {
		return &v.Topics[i]
	}
	return nil
}

// newView merges the members' topics. Where several define one topic string, the first member by name decides.
// Hierarchy names this queue manager's own.
func newView(self, hierarchy string, members map[string]cluster.MemberTopics) (v view) {
	indexOf, bridges := make(map[string]int), make(map[string]string)
	for _, name := range slices.Sorted(maps.Keys(members)) {
		member := members[name]
		if member.Hierarchy != "" && bridges[member.Hierarchy] == "" {
			bridges[member.Hierarchy] = name
		}
		for _, def := range member.Topics {
			text := object.TopicString.Of(def)
			if _, known := indexOf[text]; !known {
				indexOf[text] = len(v.Topics)
				v.Topics = append(v.Topics, pubsub.ClusterTopic{Definition: def})
			}
			t := &v.Topics[indexOf[text]]
			t.Hosts = append(t.Hosts, name)
			if router := cmp.Or(bridges[member.Hierarchy], name); t.ViaHost() && !slices.Contains(t.Routers, router) {
				t.Routers = append(t.Routers, router)
			}
		}
	}
	if bridge := bridges[hierarchy]; bridge < self {
		v.Bridge = bridge
	}
	return v
}

// ClusterViews advertises this member's cluster topics, and follows those of the other members.
type ClusterViews struct {
	qm        *qmgr.Manager
	clusters  *cluster.Manager
	tree      *pubsub.TopicTree
	table     table.Table[view]
	hierarchy *Hierarchy
	tasks     *taskList

	changing       sync.Mutex // It orders Advertise and Update, and is held across their commits.
	routersChanged time.Time  // When some topic's routers last changed.
	views          atomic.Pointer[views]
}

func openClusterViews(qm *qmgr.Manager, clusters *cluster.Manager, tree *pubsub.TopicTree, hierarchy *Hierarchy, tasks *taskList) (*ClusterViews, error) {
	c := &ClusterViews{qm: qm, clusters: clusters, tree: tree, table: table.Open[view](qm.Tables(), table.ClusterTopics), hierarchy: hierarchy, tasks: tasks}
	stored, err := c.table.All()
	c.use(stored)
	return c, err
}

func (c *ClusterViews) use(all views) {
	c.tree.ReplaceClusterTopics(all.topics())
	c.views.Store(&all)
	c.tasks.wake.Notify()
}

func (c *ClusterViews) current() views { return *c.views.Load() }

func (vs views) topics() (all []pubsub.ClusterTopic) {
	for _, name := range slices.Sorted(maps.Keys(vs)) {
		all = append(all, vs[name].Topics...)
	}
	return all
}

// ClusterTopics lists the known cluster topics, in order of cluster.
func (c *ClusterViews) ClusterTopics() []pubsub.ClusterTopic { return c.current().topics() }

// Bridges names the queue managers of its hierarchy through which this one reaches its own clusters.
func (c *ClusterViews) Bridges() (bridges []string) {
	for _, v := range c.current() {
		if v.Bridge != "" {
			bridges = append(bridges, v.Bridge)
		}
	}
	slices.Sort(bridges)
	return slices.Compact(bridges)
}

func (c *ClusterViews) enabled() bool { return object.PubSubCluster.Of(c.qm.Catalog.QMgrDefinition()) }

// Advertise publishes this member's cluster topics, and the hierarchy that it is in.
func (c *ClusterViews) Advertise() (err error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	definitions, root := c.qm.Catalog.Definitions(object.Topics), c.hierarchy.place.Load().root(c.qm.Name())
	for _, name := range c.clusters.Connected() {
		var own cluster.MemberTopics
		if c.enabled() {
			own.Hierarchy = root
			own.Topics = slices.DeleteFunc(slices.Clone(definitions), func(def object.Definition) bool { return object.Cluster.Of(def) != name || def.IsTemplate() })
		}
		err = errors.Join(err, c.clusters.AdvertiseTopics(name, own))
	}
	return err
}

// Update brings the views up to date, and reports whether every cluster answered.
func (c *ClusterViews) Update(ctx context.Context) (complete bool) {
	var names []string
	if c.enabled() {
		names = c.clusters.Connected()
	}
	// Asking a cluster may take long, so that is done without the lock. The answers are then read from the cache.
	for _, name := range names {
		_, _ = c.clusters.Topics(ctx, name)
	}
	noWait, cancel := context.WithCancel(ctx)
	cancel()
	c.changing.Lock()
	defer c.changing.Unlock()
	before, after, complete := c.current(), make(views), true
	for _, name := range names {
		members, err := c.clusters.Topics(noWait, name)
		if err != nil {
			after[name], complete = before[name], false
			continue
		}
		fresh := newView(c.qm.Name(), c.hierarchy.place.Load().root(c.qm.Name()), members)
		after[name] = c.keepWithdrawn(before[name], fresh)
		c.chooseRouters(before[name], after[name])
	}
	if maps.EqualFunc(before, after, view.equal) {
		return complete
	}
	unit := c.qm.BeginUnlimited()
	for name := range before {
		c.table.Delete(unit.Entry(), name)
	}
	for name, v := range after {
		c.table.Set(unit.Entry(), name, v)
	}
	err := unit.Commit()
	c.use(after)
	return complete && err == nil
}

// keepWithdrawn keeps the topics whose only hosts have just withdrawn, or publications on them would stay local
// meanwhile. It drops a topic with CLROUTE(TOPICHOST), which could reach nobody without its hosts.
func (c *ClusterViews) keepWithdrawn(before, now view) view {
	for _, old := range before.Topics {
		justWithdrew := func(host string) bool { return c.clusters.JustWithdrew(old.Cluster(), host) }
		if now.find(old.Root()) == nil && !old.ViaHost() && slices.ContainsFunc(old.Hosts, justWithdrew) {
			now.Topics = append(now.Topics, old)
		}
	}
	return now
}

// chooseRouters always picks the same router, even while it is down, or publications would overtake each other.
// A new router is not used for one recheckInterval, in which the members tell it what they want.
func (c *ClusterViews) chooseRouters(before, now view) {
	for i := range now.Topics {
		t := &now.Topics[i]
		if t.ViaHost() && !slices.Contains(t.Routers, c.qm.Name()) {
			t.Router = t.Routers[crc32.ChecksumIEEE([]byte(c.qm.Name()))%uint32(len(t.Routers))]
		}
		old := before.find(t.Root())
		if old == nil {
			continue
		}
		if !slices.Equal(old.Routers, t.Routers) {
			c.routersChanged = time.Now()
		}
		if time.Since(c.routersChanged) < recheckInterval && slices.Contains(t.Routers, old.Router) {
			t.Router = old.Router
		}
	}
}
