package pubsub

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// TopicTree follows the topic objects, local and clustered, and says which settings apply to a topic.
type TopicTree struct {
	qm        *qmgr.Manager
	defs      auth.Definitions               // The catalog, or a draft of it.
	resolved  atomic.Pointer[resolvedTree]   // A change sets it to nil, and the next reader builds it again.
	authority atomic.Pointer[auth.Authority] // It may be nil.

	mu        sync.Mutex
	local     map[string]object.Definition // By topic string.
	clustered []ClusterTopic
	streams   []string
}

func loadTopicTree(qm *qmgr.Manager) *TopicTree {
	t := &TopicTree{qm: qm, defs: qm.Catalog, local: make(map[string]object.Definition)}
	streamList, _ := qm.Catalog.Definition(object.Namelists, object.StreamList)
	t.update(object.Definition{}, streamList)
	for _, def := range qm.Catalog.Definitions(object.Topics) {
		t.update(object.Definition{}, def)
	}
	return t
}

func isTopic(def object.Definition) bool { return def.Type() == object.Topic && !def.IsTemplate() }

func isStreamList(def object.Definition) bool {
	return def.Type() == object.Namelist && def.Name() == object.StreamList
}

// update follows the change of any definition, and reports whether it concerns the tree.
func (t *TopicTree) update(before, after object.Definition) bool {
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
	t.resolved.Store(nil)
	return true
}

func (t *TopicTree) checkDefinition(before, after object.Definition) error {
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
	case topic.IsEvent(text) && after.Clustered():
		return reason.Errorf(reason.AttributeValueError, "events stay on their queue manager, so %s cannot be in a cluster: leave out CLUSTER", after)
	case before.Clustered() && after.Clustered() && object.ClusterRoute.Of(before) != object.ClusterRoute.Of(after):
		return reason.Errorf(reason.AttributeValueError, "CLROUTE cannot change while %s is in a cluster: first ALTER it with CLUSTER(' ')", after)
	}
	return nil
}

func (t *TopicTree) ReplaceClusterTopics(all []ClusterTopic) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.clustered = all
	t.resolved.Store(nil)
	if authority := t.authority.Load(); authority != nil {
		authority.Changed() // A right to a topic object covers a cluster topic too.
	}
}

func (t *TopicTree) current() *resolvedTree {
	if resolved := t.resolved.Load(); resolved != nil {
		return resolved
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.resolved.Load() == nil {
		t.resolved.Store(resolveTree(t.local, t.clustered, t.streams))
	}
	return t.resolved.Load()
}

func (t *TopicTree) Settings(text string) *Settings { return t.current().settings(text) }

// Streams lists the streams of the queued interface, in order of name.
func (t *TopicTree) Streams() []Stream { return t.current().streams }

func (t *TopicTree) TopicString(name string) (text string, found bool) {
	text, found = t.current().byName[name]
	return text, found
}

// Publishing returns a topic's defaults and CAPEXPRY, with an error if applications may not publish on it.
func (t *TopicTree) Publishing(text string) (route.Defaults, time.Duration, error) {
	s := t.Settings(text)
	if topic.IsEvent(text) {
		return s.defaults, s.lifetime, errEventTopic
	}
	if !s.publishes {
		return s.defaults, s.lifetime, reason.Errorf(reason.PutInhibited,
			"publishing on %s is disabled: ALTER the topic at or above it that has PUB(DISABLED)", object.Quote(text))
	}
	return s.defaults, s.lifetime, t.checkEnabled()
}

func (t *TopicTree) checkEnabled() error {
	if object.PubSubMode.Of(t.defs.QMgrDefinition()) == "DISABLED" {
		return reason.Errorf(reason.PubSubInhibited, "publish/subscribe is disabled on %s: ALTER QMGR PSMODE(ENABLED)", t.qm.Name())
	}
	return nil
}

func (t *TopicTree) checkSubscribable(s *Subscription) error {
	switch def := t.Settings(s.prefix).Definition; {
	case object.TopicSubscribe.Of(def) == "DISABLED":
		return reason.Errorf(reason.SubInhibited, "subscribing to %s is disabled: ALTER the topic at or above it that has SUB(DISABLED)", object.Quote(s.Pattern.Text))
	case s.Durable && topic.Within(s.prefix, topic.TemporaryRoot):
		return reason.Errorf(reason.DurabilityNotAllowed, "a temporary topic takes no durable subscriptions: use another topic")
	case s.Durable && object.TopicDurable.Of(def) == "NO":
		return reason.Errorf(reason.DurabilityNotAllowed,
			"%s takes no durable subscriptions: ALTER the topic at or above it that has DURSUB(NO)", object.Quote(s.Pattern.Text))
	}
	return nil
}
