package pubsub

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/topic"
)

// Totals has counts of publications since the start, committed or not, and of what exists now.
type Totals struct {
	Published, Delivered    uint64
	Missed                  uint64 // Copies that a subscriber could not take, and that did not become dead letters.
	Subscriptions, Retained int
}

func (e *Engine) Totals() Totals {
	index, counts, retained := e.Index, e.shared, e.Retained
	index.mu.RLock()
	defer index.mu.RUnlock()
	return Totals{counts.published.Load(), counts.delivered.Load(), counts.missed.Load(), len(index.byName), len(retained.byTopic) - retained.cleared}
}

// TopicStatus is what DISPLAY TPSTATUS shows of one topic.
type TopicStatus struct {
	Topic       string
	Object      string // The topic object with exactly this topic string, if any.
	Settings    *Settings
	Retained    *Retained // Nil if there is none.
	Subscribers []*Subscription
	Publishers  []Publisher
}

// knownTopics returns each topic that has a definition, a retained publication, a subscriber or a registered
// publisher, and all the topics above those.
func (e *Engine) knownTopics() map[string]bool {
	known := map[string]bool{"": true}
	add := func(text string) {
		for ; !known[text]; text = topic.Parent(text) {
			known[text] = true
		}
	}
	for _, text := range e.Tree.current().byName {
		add(text)
	}
	for _, r := range e.Retained.All() {
		add(r.Topic())
	}
	for _, s := range e.Index.all() {
		add(s.prefix)
	}
	for _, p := range e.Publishers.All() {
		add(p.Topic)
	}
	return known
}

func (e *Engine) CountTopics() int { return len(e.knownTopics()) }

// Topics describes, in order, the known topics that a pattern matches. A pattern without wildcards gives its one
// topic, known or not. The root's topic string is empty.
func (e *Engine) Topics(pattern topic.Pattern) []TopicStatus {
	only, exact := pattern.Fixed()
	texts := []string{only}
	if !exact {
		matches := pattern.Matcher()
		texts = slices.DeleteFunc(slices.Sorted(maps.Keys(e.knownTopics())), func(text string) bool {
			return !matches(text) || topic.IsEvent(text) && !topic.IsEvent(only)
		})
	}
	publishers := make(map[string][]Publisher)
	for _, p := range e.Publishers.All() {
		publishers[p.Topic] = append(publishers[p.Topic], p)
	}
	found := make([]TopicStatus, len(texts))
	for i, text := range texts {
		r, settings := e.Retained.OnTopic(text), e.Tree.Settings(text)
		subscribers, _ := e.Index.match(nil, text)
		subscribers = slices.DeleteFunc(subscribers, settings.blocks)
		found[i] = TopicStatus{Topic: text, Settings: settings, Subscribers: subscribers, Publishers: publishers[text]}
		if r != nil && !r.expired() {
			found[i].Retained = r
		}
		if settings.Root == text {
			found[i].Object = settings.Definition.Name()
		}
	}
	return found
}
