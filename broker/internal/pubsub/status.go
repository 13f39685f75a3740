package pubsub

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/internal/mq/topic"
)

// TopicStatus describes one topic.
type TopicStatus struct {
	Topic       string
	Object      string // The topic object at it, if any.
	Settings    *Settings
	Retained    bool
	Subscribers []*Subscription
	Publishers  []Publisher
}

// topicSet holds each topic with all that are above it.
type topicSet map[string]bool

func (s topicSet) add(text string) {
	for ; !s[text]; text = topic.Parent(text) {
		s[text] = true
	}
}

// known gives the topics that something is defined, retained, subscribed or registered at.
func (e *Engine) known() topicSet {
	known := topicSet{"": true}
	for _, text := range e.topics.current().byName {
		known.add(text)
	}
	for _, r := range e.AllRetained() {
		known.add(r.Topic())
	}
	for _, s := range e.unsorted() {
		known.add(s.fixed)
	}
	for _, p := range e.Publishers() {
		known.add(p.Topic)
	}
	return known
}

// CountTopics counts those that are known.
func (e *Engine) CountTopics() int { return len(e.known()) }

// Topics describes, in order, the known topics that a pattern matches, or the one that it names. The root's is empty.
func (e *Engine) Topics(pattern topic.Pattern) []TopicStatus {
	var texts []string
	if only, exact := pattern.Fixed(); exact {
		texts = []string{only}
	} else {
		matches := pattern.Matcher()
		texts = slices.DeleteFunc(slices.Sorted(maps.Keys(e.known())), func(text string) bool { return !matches(text) })
	}
	publishers := make(map[string][]Publisher)
	for _, p := range e.Publishers() {
		publishers[p.Topic] = append(publishers[p.Topic], p)
	}
	found := make([]TopicStatus, len(texts))
	for i, text := range texts {
		r := e.RetainedOn(text)
		status := TopicStatus{Topic: text, Settings: e.Settings(text), Retained: r != nil && !r.expired(), Publishers: publishers[text]}
		if status.Settings.Root == text {
			status.Object = status.Settings.Definition.Name()
		}
		status.Subscribers, _ = e.match(nil, text)
		status.Subscribers = slices.DeleteFunc(status.Subscribers, func(s *Subscription) bool { return !topic.Within(s.fixed, status.Settings.barrier) })
		found[i] = status
	}
	return found
}
