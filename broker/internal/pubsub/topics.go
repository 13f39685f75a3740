package pubsub

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// streamsRoot holds each stream that has no topic object of its name.
const streamsRoot = "SYSTEM.BROKER.STREAM"

// ClusterTopic is a topic object that is defined in a cluster.
type ClusterTopic struct {
	Definition object.Definition `json:"definition"`
	Hosts      []string          `json:"hosts"` // The members that define it, in order of name.
	// Routers are the hosts, each replaced by the bridge of its hierarchy.
	Routers []string `json:"routers,omitempty"`
	// Router is the one through which this member publishes. It is empty if it sends to the subscribers' members itself.
	Router string `json:"router,omitempty"`
}

// Cluster names its cluster.
func (c *ClusterTopic) Cluster() string { return object.Cluster.Of(c.Definition) }

// Root is its topic string.
func (c *ClusterTopic) Root() string { return object.TopicString.Of(c.Definition) }

// ViaHost reports whether it has CLROUTE(TOPICHOST).
func (c *ClusterTopic) ViaHost() bool { return object.ClusterRoute.Of(c.Definition) == "TOPICHOST" }

// Settings are what holds for a topic, by the nearest topic object at or above it. They never change.
type Settings struct {
	// Definition has a value in place of each ASPARENT.
	Definition object.Definition
	Root       string        // The object's topic string.
	Clustered  *ClusterTopic // The nearest above, if any.
	Stream     Stream
	Multicast  bool

	barrier                   string // A subscription must be fixed at or below it.
	publishes, staysHere      bool
	defaults                  route.Defaults
	lifetime                  time.Duration
	persistent, nonPersistent string // PMSGDLV and NPMSGDLV.
}

// Stream is a queue of queued publish/subscribe, and the part of the topic tree that it stands for.
type Stream struct{ Name, Root string }

// topics keeps the definitions, and makes the tree from them when it is next needed.
type topics struct {
	tree atomic.Pointer[tree] // Nil after a change.

	mu        sync.Mutex
	local     map[string]object.Definition // By topic string.
	clustered []ClusterTopic
	streams   []string
}

type tree struct {
	byString map[string]*Settings
	byName   map[string]string
	streams  []Stream
	forced   []topic.Pattern
	longest  int
}

func (t *topics) load(qm *qmgr.Manager) {
	t.local = make(map[string]object.Definition)
	for _, def := range qm.Definitions(object.Topics) {
		t.note(object.Definition{}, def)
	}
	list, _ := qm.Definition(object.Namelists, object.StreamList)
	t.note(object.Definition{}, list)
}

func isTopic(def object.Definition) bool { return def.Type() == object.Topic && !def.IsTemplate() }

func isStreamList(def object.Definition) bool {
	return def.Type() == object.Namelist && def.Name() == object.StreamList
}

func (t *topics) note(before, after object.Definition) (relevant bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case isTopic(after):
		t.local[object.TopicString.Of(after)] = after
	case isTopic(before):
		delete(t.local, object.TopicString.Of(before))
	case isStreamList(before) || isStreamList(after):
		t.streams = object.Names.Of(after)
	default:
		return false
	}
	t.tree.Store(nil)
	return true
}

func (e *Engine) definitionChanged(before, after object.Definition) {
	if e.topics.note(before, after) || after.Type() == object.QMgr || after.Type() == object.CommInfo || before.Type() == object.CommInfo {
		e.changed()
	}
}

func (t *topics) guard(before, after object.Definition) error {
	if !isTopic(after) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	text := object.TopicString.Of(after)
	switch other, taken := t.local[text]; {
	case isTopic(before) && object.TopicString.Of(before) != text:
		return reason.Errorf(reason.TopicNotAlterable, "the TOPICSTR of %s cannot change: delete the topic, and define it again", after)
	case taken && other.Name() != after.Name():
		return reason.Errorf(reason.TopicStringError, "%s has the TOPICSTR %s already: alter that topic", other, object.Quote(text))
	case before.Clustered() && after.Clustered() && object.ClusterRoute.Of(before) != object.ClusterRoute.Of(after):
		return reason.Errorf(reason.AttributeValueError, "CLROUTE cannot change while %s is in a cluster: first ALTER it with CLUSTER(' ')", after)
	}
	return nil
}

// UseClusterTopics replaces what is known of the clusters' topics. Of those with one topic string, the first counts.
func (e *Engine) UseClusterTopics(all []ClusterTopic) {
	e.topics.mu.Lock()
	defer e.topics.mu.Unlock()
	e.topics.clustered = all
	e.topics.tree.Store(nil)
}

func (t *topics) current() *tree {
	if built := t.tree.Load(); built != nil {
		return built
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.tree.Load() == nil {
		t.tree.Store(t.build())
	}
	return t.tree.Load()
}

// node is all that is defined at one topic string.
type node struct {
	clustered *ClusterTopic
	stream    string
}

func (t *topics) build() *tree {
	built := &tree{byString: make(map[string]*Settings), byName: make(map[string]string)}
	nodes := map[string]node{"": {}, topic.TemporaryRoot: {}}
	for i := range slices.Backward(t.clustered) {
		c := &t.clustered[i]
		nodes[c.Root()], built.byName[c.Definition.Name()] = node{clustered: c}, c.Root()
	}
	for text, def := range t.local {
		nodes[text], built.byName[def.Name()] = node{clustered: nodes[text].clustered}, text
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(t.streams))) {
		root := built.byName[name]
		if root == "" && name != object.DefaultStream {
			root = topic.Join(streamsRoot, name)
		}
		nodes[root] = node{nodes[root].clustered, name}
		built.streams = append(built.streams, Stream{name, root})
	}
	// A parent sorts before its children.
	for _, text := range slices.Sorted(maps.Keys(nodes)) {
		parent := &Settings{Definition: object.RootTopic()}
		if text != "" {
			parent = built.settings(text)
		}
		s := parent.child(text, nodes[text], t.local[text])
		built.byString[text], built.longest = s, max(built.longest, len(text))
		if object.ProxySubscription.Of(s.Definition) == "FORCE" {
			built.forced = append(built.forced, topic.Pattern{Text: "#"}.Under(text))
		}
	}
	return built
}

// child applies a cluster's definition, and over that this queue manager's own.
func (s *Settings) child(text string, n node, local object.Definition) *Settings {
	c := Settings{Root: text, Clustered: s.Clustered, Stream: s.Stream, barrier: s.barrier}
	def := object.New(object.Topic, "").Inheriting(s.Definition)
	if n.clustered != nil {
		def, c.Clustered = n.clustered.Definition.Inheriting(def), n.clustered
	}
	if isTopic(local) {
		def = local.Inheriting(def)
	}
	if n.stream != "" {
		c.Stream = Stream{n.stream, text}
	}
	if object.Wildcard.Of(def) == "BLOCK" || text == topic.TemporaryRoot {
		c.barrier = text
	}
	c.Definition, c.Multicast = def, object.Multicast.Of(def) != "DISABLED"
	c.publishes, c.staysHere = object.TopicPublish.Of(def) == "ENABLED", object.PublishScope.Of(def) == "QMGR"
	c.defaults = route.Defaults{Priority: message.Priority(object.DefPriority.Of(def)), Persistent: object.TopicPersistent.Of(def) == "YES"}
	c.lifetime = time.Duration(object.ExpiryCap.Of(def)) * time.Second / 10
	c.persistent, c.nonPersistent = object.PersistentDelivery.Of(def), object.NonPersistentDelivery.Of(def)
	return &c
}

func (t *tree) settings(text string) *Settings {
	if len(text) > t.longest {
		text = text[:max(strings.LastIndexByte(text[:t.longest+1], '/'), 0)]
	}
	for ; ; text = topic.Parent(text) {
		if s := t.byString[text]; s != nil {
			return s
		}
	}
}

// Settings returns what holds for a topic.
func (e *Engine) Settings(topic string) *Settings { return e.topics.current().settings(topic) }

// Streams lists those of queued publish/subscribe, in order of name.
func (e *Engine) Streams() []Stream { return e.topics.current().streams }

// TopicString finds a topic object, here or in a cluster.
func (e *Engine) TopicString(name string) (topic string, found bool) {
	topic, found = e.topics.current().byName[name]
	return topic, found
}

// Publishing gives a topic's defaults and CAPEXPRY, and says why an application may not publish on it.
func (e *Engine) Publishing(topic string) (route.Defaults, time.Duration, error) {
	s := e.Settings(topic)
	if !s.publishes {
		return s.defaults, s.lifetime, reason.Errorf(reason.PutInhibited,
			"publishing on %s is disabled: ALTER the topic at or above it that has PUB(DISABLED)", object.Quote(topic))
	}
	return s.defaults, s.lifetime, e.checkEnabled()
}

func (e *Engine) checkEnabled() error {
	if object.PubSubMode.Of(e.qm.QMgrDefinition()) == "DISABLED" {
		return reason.Errorf(reason.PubSubInhibited, "publish/subscribe is disabled on %s: ALTER QMGR PSMODE(ENABLED)", e.qm.Name())
	}
	return nil
}
