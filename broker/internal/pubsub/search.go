package pubsub

import (
	"strings"

	"github.com/ferrymq/ferry/internal/mq/topic"
)

// Reached returns the subscriptions that a publication on the topic would go to, if their selectors accepted it.
func (e *Engine) Reached(text string) map[*Subscription]bool {
	reached, settings := make(map[*Subscription]bool), e.Tree.Settings(text)
	subscribers, _ := e.Index.match(nil, text)
	for _, s := range subscribers {
		if s.covers(settings) {
			reached[s] = true
		}
	}
	return reached
}

// Overlapping returns a test for the patterns that get publications on some of the topics of one that has the wildcards + or #.
// It is exact for a pattern such as prices/#. For others it finds the patterns that are wholly within it, or that cover it.
func (t *TopicTree) Overlapping(text string) func(topic.Pattern) bool {
	wanted := topic.Pattern{Text: text}
	root, _ := wanted.Fixed()
	isWithin, isSubtree, barrier := wanted.Matcher(), strings.HasSuffix(text, "#") && text == topic.Join(root, "#"), t.Settings(root).wildcardBarrier
	return func(p topic.Pattern) bool {
		prefix, exact := p.Fixed()
		switch {
		case isWithin(p.Text):
			return true
		case exact || !topic.Within(prefix, barrier):
			return false
		case isSubtree:
			return p.Reaches(root)
		}
		return p.Matcher()(text)
	}
}
