package federation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// memberNote is what a member publishes in its cluster's repository.
type memberNote struct {
	Topics    []json.RawMessage `json:"topics,omitempty"` // Definitions. Each is read alone, since a newer member's may be unreadable.
	Hierarchy string            `json:"hierarchy,omitempty"`
}

// view is what the notes of a cluster come to. It is stored, to hold while no repository answers.
type view struct {
	Topics []pubsub.ClusterTopic `json:"topics,omitempty"`
	// Bridge is the member that exchanges publications with the cluster for this hierarchy, unless it is this one.
	Bridge string `json:"bridge,omitempty"`
}

func (v view) equal(other view) bool {
	return v.Bridge == other.Bridge && slices.EqualFunc(v.Topics, other.Topics, func(a, b pubsub.ClusterTopic) bool {
		return a.Definition.Equal(b.Definition) && slices.Equal(a.Hosts, b.Hosts) && slices.Equal(a.Routers, b.Routers) && a.Router == b.Router
	})
}

func topicsOf(views map[string]view) (all []pubsub.ClusterTopic) {
	for _, cluster := range slices.Sorted(maps.Keys(views)) {
		all = append(all, views[cluster].Topics...)
	}
	return all
}

func (m *Mesh) takesPart() bool { return object.PubSubCluster.Of(m.QMgr.QMgrDefinition()) }

// Advertise publishes this member's cluster topics, and its place in a hierarchy.
func (m *Mesh) Advertise() (err error) {
	m.viewing.Lock()
	defer m.viewing.Unlock()
	topics, root := m.QMgr.Definitions(object.Topics), m.currentFamily().root(m.self)
	for _, cluster := range m.Clusters.Connected() {
		note, text := memberNote{Hierarchy: root}, []byte(nil)
		for _, def := range topics {
			if object.Cluster.Of(def) == cluster && !def.IsTemplate() {
				encoded, _ := def.MarshalJSON() // It holds only texts.
				note.Topics = append(note.Topics, encoded)
			}
		}
		if m.takesPart() && (root != "" || note.Topics != nil) {
			text, _ = json.Marshal(note)
		}
		err = errors.Join(err, m.Clusters.SetNote(cluster, string(text)))
	}
	return err
}

// Look brings the views up to date, and reports whether every cluster answered.
func (m *Mesh) Look(ctx context.Context) (complete bool) {
	var clusters []string
	if m.takesPart() {
		clusters = m.Clusters.Connected()
	}
	for _, cluster := range clusters {
		_, _ = m.Clusters.Notes(ctx, cluster) // This may wait, and leaves the answer at hand.
	}
	atHand, cancel := context.WithCancel(ctx)
	cancel()
	m.viewing.Lock()
	defer m.viewing.Unlock()
	before, views, complete := m.currentViews(), make(map[string]view), true
	for _, cluster := range clusters {
		if notes, err := m.Clusters.Notes(atHand, cluster); err == nil {
			views[cluster] = m.keepWithdrawn(before[cluster], m.viewOf(cluster, notes))
			m.chooseRouters(before[cluster], views[cluster])
		} else {
			views[cluster], complete = before[cluster], false
		}
	}
	if maps.EqualFunc(before, views, view.equal) {
		return complete
	}
	unit := m.QMgr.BeginUnlimited()
	for cluster := range before {
		m.viewTable.Delete(unit.Entry(), cluster)
	}
	for cluster, v := range views {
		m.viewTable.Set(unit.Entry(), cluster, v)
	}
	stored := unit.Commit() == nil
	m.Engine.UseClusterTopics(topicsOf(views))
	m.note(func(*chores) { m.views = views })
	return complete && stored
}

// currentViews returns a map that is never changed.
func (m *Mesh) currentViews() map[string]view {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.views
}

// viewOf lets the first member by name speak for a topic string that several define.
func (m *Mesh) viewOf(cluster string, notes map[string]string) (v view) {
	root, places, bridges := m.currentFamily().root(m.self), make(map[string]int), make(map[string]string)
	for _, member := range slices.Sorted(maps.Keys(notes)) {
		var note memberNote
		_ = json.Unmarshal([]byte(notes[member]), &note) // What cannot be read says nothing.
		if root != "" && note.Hierarchy == root && member < m.self {
			v.Bridge = cmp.Or(v.Bridge, member)
		}
		if note.Hierarchy != "" && bridges[note.Hierarchy] == "" {
			bridges[note.Hierarchy] = member
		}
		for _, encoded := range note.Topics {
			var def object.Definition
			if def.UnmarshalJSON(encoded) != nil || def.Type() != object.Topic || object.Cluster.Of(def) != cluster {
				continue
			}
			text := object.TopicString.Of(def)
			if _, known := places[text]; !known {
				places[text], v.Topics = len(v.Topics), append(v.Topics, pubsub.ClusterTopic{Definition: def})
			}
			t := &v.Topics[places[text]]
			t.Hosts = append(t.Hosts, member)
			if router := cmp.Or(bridges[note.Hierarchy], member); t.ViaHost() && !slices.Contains(t.Routers, router) {
				t.Routers = append(t.Routers, router)
			}
		}
	}
	return v
}

// keepWithdrawn adds the topics whose only hosts have just withdrawn, or publications on them would stay local meanwhile.
// One that is routed through its hosts could reach nobody.
func (m *Mesh) keepWithdrawn(before, now view) view {
	for _, old := range before.Topics {
		isDefined := slices.ContainsFunc(now.Topics, func(t pubsub.ClusterTopic) bool { return t.Root() == old.Root() })
		if !isDefined && !old.ViaHost() && slices.ContainsFunc(old.Hosts, func(host string) bool { return m.Clusters.JustWithdrew(old.Cluster(), host) }) {
			now.Topics = append(now.Topics, old)
		}
	}
	return now
}

// chooseRouters always picks the same, even while it is down, or publications would overtake each other.
// A new router is not used for a whole patrol, in which the members tell it what they want.
func (m *Mesh) chooseRouters(before, now view) {
	for i := range now.Topics {
		t := &now.Topics[i]
		if t.ViaHost() && !slices.Contains(t.Routers, m.self) {
			t.Router = t.Routers[crc32.ChecksumIEEE([]byte(m.self))%uint32(len(t.Routers))]
		}
		place := slices.IndexFunc(before.Topics, func(old pubsub.ClusterTopic) bool { return old.Root() == t.Root() })
		if place < 0 {
			continue
		}
		old := before.Topics[place]
		if !slices.Equal(old.Routers, t.Routers) {
			m.rerouted = time.Now()
		}
		if time.Since(m.rerouted) < patrol && slices.Contains(t.Routers, old.Router) {
			t.Router = old.Router
		}
	}
}
