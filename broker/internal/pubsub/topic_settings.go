package pubsub

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// streamsRoot is the parent of each stream that has no topic object of its own name.
const streamsRoot = "SYSTEM.BROKER.STREAM"

// ClusterTopic is a topic object that is defined in a cluster.
type ClusterTopic struct {
	Definition object.Definition `json:"definition"`
	Hosts      []string          `json:"hosts"` // The members that define it, in order of name.
	// Routers are the members that route its publications, with CLROUTE(TOPICHOST). They are the hosts, except that
	// a host in a hierarchy is replaced by that hierarchy's bridge.
	Routers []string `json:"routers,omitempty"`
	// Router is the one through which this member publishes. If it is empty, this member sends directly.
	Router string `json:"router,omitempty"`
}

func (c *ClusterTopic) Cluster() string { return object.Cluster.Of(c.Definition) }

func (c *ClusterTopic) Root() string { return object.TopicString.Of(c.Definition) }

func (c *ClusterTopic) ViaHost() bool { return object.ClusterRoute.Of(c.Definition) == "TOPICHOST" }

// Stream is a queue of the queued interface, and the topic string under which its topics lie.
type Stream struct{ Name, Root string }

// Settings are the attributes of a topic, which come from the nearest topic object at or above it. They are immutable.
type Settings struct {
	Definition object.Definition // It has the inherited value in place of each ASPARENT.
	Root       string            // The topic string of that object.
	Clustered  *ClusterTopic     // The nearest cluster topic at or above, if any.
	Stream     Stream
	Multicast  bool

	wildcardBarrier           string // The topic string of the nearest WILDCARD(BLOCK) at or above.
	publishes, localScope     bool   // PUB(ENABLED) and PUBSCOPE(QMGR).
	defaults                  route.Defaults
	lifetime                  time.Duration // CAPEXPRY.
	persistent, nonPersistent string        // PMSGDLV and NPMSGDLV.
}

// blocks reports whether a subscription has a wildcard above a WILDCARD(BLOCK), and so gets nothing from this topic.
func (s *Settings) blocks(sub *Subscription) bool {
	return !topic.Within(sub.prefix, s.wildcardBarrier)
}

// Blocks is blocks for a pattern that another queue manager wants.
func (s *Settings) Blocks(pattern topic.Pattern) bool {
	prefix, _ := pattern.Fixed()
	return !topic.Within(prefix, s.wildcardBarrier)
}

// IsGlobal reports whether PUBSCOPE lets the topic's publications go to other queue managers.
func (s *Settings) IsGlobal() bool { return !s.localScope }

// resolvedTree is the settings that follow from one set of definitions. It is immutable.
type resolvedTree struct {
	byString map[string]*Settings
	byName   map[string]string // The topic string of each topic object.
	streams  []Stream
	forced   []topic.Pattern // From PROXYSUB(FORCE).
	longest  int             // The length of the longest key in byString.
}

type topicNode struct {
	local     object.Definition
	clustered *ClusterTopic
	stream    string
}

// resolveTree takes the local topic objects by topic string. Of cluster topics with one topic string, the first counts.
func resolveTree(local map[string]object.Definition, clustered []ClusterTopic, streams []string) *resolvedTree {
	t := &resolvedTree{byString: make(map[string]*Settings), byName: make(map[string]string)}
	nodes := map[string]topicNode{"": {}, topic.TemporaryRoot: {}, topic.EventsRoot: {}}
	for i := range slices.Backward(clustered) {
		c := &clustered[i]
		if topic.IsEvent(c.Root()) { // No other member has a say in who gets this one's events.
			continue
		}
		nodes[c.Root()] = topicNode{clustered: c}
		t.byName[c.Definition.Name()] = c.Root()
	}
	for text, def := range local {
		nodes[text] = topicNode{local: def, clustered: nodes[text].clustered}
		t.byName[def.Name()] = text
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(streams))) {
		root := t.byName[name]
		if root == "" && name != object.DefaultStream {
			root = topic.Join(streamsRoot, name)
		}
		nodes[root] = topicNode{nodes[root].local, nodes[root].clustered, name}
		t.streams = append(t.streams, Stream{name, root})
	}
	// A parent sorts before its children.
	for _, text := range slices.Sorted(maps.Keys(nodes)) {
		parent := &Settings{Definition: object.RootTopic()}
		if text != "" {
			parent = t.settings(text)
		}
		s := parent.child(text, nodes[text])
		t.byString[text], t.longest = s, max(t.longest, len(text))
		if object.ProxySubscription.Of(s.Definition) == "FORCE" && !topic.IsEvent(text) {
			t.forced = append(t.forced, topic.Pattern{Text: "#"}.Under(text))
		}
	}
	return t
}

// child returns the settings of a node below s. A cluster's definition overrides s, and a local one overrides both.
func (s *Settings) child(text string, n topicNode) *Settings {
	c := Settings{Root: text, Clustered: s.Clustered, Stream: s.Stream, wildcardBarrier: s.wildcardBarrier}
	def := object.New(object.Topic, "").Inheriting(s.Definition)
	if n.clustered != nil {
		def, c.Clustered = n.clustered.Definition.Inheriting(def), n.clustered
	}
	if isTopic(n.local) {
		def = n.local.Inheriting(def)
	}
	if n.stream != "" {
		c.Stream = Stream{n.stream, text}
	}
	if object.Wildcard.Of(def) == "BLOCK" || text == topic.TemporaryRoot || text == topic.EventsRoot {
		c.wildcardBarrier = text
	}
	c.Definition, c.Multicast = def, object.Multicast.Of(def) != "DISABLED"
	c.publishes, c.localScope = object.TopicPublish.Of(def) == "ENABLED", object.PublishScope.Of(def) == "QMGR"
	c.defaults = route.Defaults{Priority: message.Priority(object.DefPriority.Of(def)), Persistent: object.TopicPersistent.Of(def) == "YES"}
	c.lifetime = time.Duration(object.ExpiryCap.Of(def)) * time.Second / 10
	c.persistent, c.nonPersistent = object.PersistentDelivery.Of(def), object.NonPersistentDelivery.Of(def)
	if topic.IsEvent(text) {
		c.Clustered, c.Multicast, c.localScope = nil, false, true
	}
	return &c
}

func (t *resolvedTree) settings(text string) *Settings {
	if len(text) > t.longest { // Skip the levels that are too long to be defined.
		text = text[:max(strings.LastIndexByte(text[:t.longest+1], '/'), 0)]
	}
	for ; ; text = topic.Parent(text) {
		if s := t.byString[text]; s != nil {
			return s
		}
	}
}
