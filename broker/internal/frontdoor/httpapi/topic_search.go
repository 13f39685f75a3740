package httpapi

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/frontdoor/listing"
	"github.com/ferrymq/ferry/broker/internal/frontdoor/web"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// topicSearch is the option about. Its text may be a topic, a pattern of topics, or a part of a name or of a topic string.
type topicSearch struct {
	// topic is the text, unless that has wildcards.
	topic    string
	overlaps func(topic.Pattern) bool
	finds    func(text string) bool
}

// topicSearchOf returns nil if the request has no such option.
func topicSearchOf(q *web.Query, tree *pubsub.TopicTree) (*topicSearch, error) {
	text := q.Text("about")
	if text == "" {
		return nil, nil
	}
	pattern := topic.Pattern{Text: text}
	if err := pattern.Check(); err != nil {
		return nil, err
	}
	s := &topicSearch{finds: listing.Finder(text)}
	if _, exact := pattern.Fixed(); !exact {
		s.overlaps = tree.Overlapping(text)
	} else if !strings.Contains(text, "*") {
		s.topic = text
	}
	return s, nil
}

// match says why a row is found, or returns "".
func (s *topicSearch) match(name string, pattern topic.Pattern, isReached bool) string {
	switch {
	case isReached:
		return "publication"
	case s.overlaps != nil && s.overlaps(pattern):
		return "pattern"
	case s.finds(name):
		return "name"
	case s.finds(pattern.Text):
		return "topic"
	}
	return ""
}

func (h subscriptionHandlers) listProxies(x *web.Exchange) (rowSource, error) {
	search, err := topicSearchOf(x.Query, h.Topics.Engine.Tree)
	if err != nil {
		return rowSource{}, err
	}
	reached := h.Topics.ProxiesReached(x.Query.Text("about"))
	var proxies []client.ProxySubscription
	for _, p := range h.Topics.Proxies.All() {
		proxy := client.ProxySubscription{Name: p.Name(), Topic: p.Pattern.Text, QMgr: p.QMgr}
		if search != nil {
			proxy.Match = search.match(p.QMgr, p.Pattern, search.topic != "" && reached[p])
		}
		if search == nil || proxy.Match != "" {
			proxies = append(proxies, proxy)
		}
	}
	return rowsOf(proxies, numbered(proxies, func(p *client.ProxySubscription) []string { return []string{p.Name} })), nil
}

// topicObjectView has the topic objects. For a topic, the option about finds those from which it inherits.
type topicObjectView struct {
	defined
	search *topicSearch
}

func viewTopicObjects(d defined) (view, error) {
	search, err := topicSearchOf(d.x.Query, d.Topics.Engine.Tree)
	return topicObjectView{d, search}, err
}

func (v topicObjectView) all() []object.Definition {
	if v.search == nil {
		return v.defined.all()
	}
	return slices.DeleteFunc(v.defined.all(), func(def object.Definition) bool {
		text := object.TopicString.Of(def)
		return v.search.match(def.Name(), topic.Pattern{Text: text}, text != "" && topic.Within(v.search.topic, text)) == ""
	})
}
