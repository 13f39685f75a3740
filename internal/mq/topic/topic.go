// Package topic checks topic strings, and matches them against patterns in IBM MQ's two wildcard schemes. topic.go
// handles plain topics, pattern.go one pattern, and tree.go many patterns at once.
package topic

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// MaxLength is the most bytes in a topic string or a pattern.
const MaxLength = 10240

func Check(topic string) error {
	switch {
	case topic == "":
		return reason.Errorf(reason.TopicStringError, "the topic string is empty: give one, such as prices/fruit")
	case len(topic) > MaxLength:
		return reason.Errorf(reason.TopicStringError, "the topic string has %d bytes: shorten it to %d", len(topic), MaxLength)
	case !utf8.ValidString(topic):
		return reason.Errorf(reason.TopicStringError, "the topic string %.60q is not valid UTF-8: convert it", topic)
	case strings.ContainsFunc(topic, unicode.IsControl):
		return reason.Errorf(reason.TopicStringError, "the topic string %.60q holds a control character: remove it", topic)
	}
	return nil
}

// Join puts a topic below another. Either may be empty.
func Join(root, rest string) string {
	if root == "" || rest == "" {
		return root + rest
	}
	return root + "/" + rest
}

// Within reports whether a topic is root, or below it. The empty root holds every topic.
func Within(topic, root string) bool {
	rest, found := strings.CutPrefix(topic, root)
	return found && (root == "" || rest == "" || rest[0] == '/')
}

// TemporaryRoot is the parent of temporary topics. A wildcard above it does not match them.
const TemporaryRoot = "SYSTEM.TEMPORARY"

// EventsRoot is the parent of the topics on which a queue manager publishes its events. A wildcard above it does not match them.
const EventsRoot = "$SYS/Ferry/Events"

func IsEvent(topic string) bool { return Within(topic, EventsRoot) }

// Parent returns the topic one level up, which for a topic of one level is the empty root.
func Parent(topic string) string { return topic[:max(strings.LastIndexByte(topic, '/'), 0)] }
