// Package amqpmap translates between AMQP 1.0 messages and Ferry's, by the conventions of Qpid JMS and IBM MQ. It holds no
// protocol state.
//
// inbound.go and outbound.go translate whole messages, with the help of annotations.go and ibm_properties.go.
// address.go parses addresses. select.go shows a message to a JMS selector.
package amqpmap

import (
	"net/url"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	queueScheme = "queue://"
	topicScheme = "topic://"
	topicPath   = "/topics/"
	queuePath   = "/queues/"
)

// ParseAddress reads NAME, NAME@QMGR, /queues/NAME (percent-encoded), queue:///NAME or queue://QMGR/NAME. It ignores the
// options of IBM's JMS URIs, but refuses those that set persistence, priority or expiry.
func ParseAddress(text string) (route.Address, error) {
	address, err := splitAddress(strings.TrimSpace(text))
	if err != nil {
		return route.Address{}, err
	}
	return address, qmgr.CheckAddress(address)
}

func splitAddress(text string) (route.Address, error) {
	switch {
	case hasScheme(text, queueScheme):
		path, query, _ := strings.Cut(text[len(queueScheme):], "?")
		// A negative value means "as the application or the queue says", which is what happens anyway.
		options, _ := url.ParseQuery(query)
		for _, name := range [...]string{"persistence", "priority", "expiry"} {
			if value := options.Get(name); value != "" && !strings.HasPrefix(value, "-") {
				return route.Address{}, badAddress(text, "sets "+name+", which an address cannot: set it on the producer")
			}
		}
		manager, queue, found := strings.Cut(path, "/")
		if !found {
			return route.Address{}, badAddress(text, "lacks a slash: write queue:///NAME or queue://QMGR/NAME")
		}
		return route.Address{Queue: queue, QMgr: manager}, nil
	case strings.Contains(text, "://"):
		return route.Address{}, badAddress(text, "does not name a queue: write NAME, NAME@QMGR, /queues/NAME or queue://QMGR/NAME")
	case strings.HasPrefix(text, queuePath):
		decoded, err := url.PathUnescape(text[len(queuePath):])
		if err != nil {
			return route.Address{}, badAddress(text, "is not percent-encoded: write %25 for a percent sign")
		}
		text = decoded
	}
	queue, manager, _ := strings.Cut(text, "@")
	return route.Address{Queue: queue, QMgr: manager}, nil
}

func hasScheme(text, scheme string) bool {
	return len(text) >= len(scheme) && strings.EqualFold(text[:len(scheme)], scheme)
}

func badAddress(text, problem string) error {
	return reason.Errorf(reason.ObjectNameError, "the address %.120q %s", text, problem)
}

// formatLike writes an address as a URI with the model's options, if the model is a URI and the address fits in one.
func formatLike(model string, address route.Address) string {
	if !hasScheme(model, queueScheme) || strings.Contains(address.QMgr, "/") {
		return address.String()
	}
	uri := queueScheme + address.QMgr + "/" + address.Queue
	if _, options, found := strings.Cut(model, "?"); found {
		return uri + "?" + options
	}
	return uri
}

// ParseTopic reads topic://TOPIC or /topics/TOPIC (percent-encoded). If a topic is expected, any other text is the topic.
func ParseTopic(address string, expected bool) (text string, is bool) {
	if hasScheme(address, topicScheme) {
		return address[len(topicScheme):], true
	}
	if encoded, found := strings.CutPrefix(address, topicPath); found {
		if decoded, err := url.PathUnescape(encoded); err == nil {
			return decoded, true
		}
	}
	return address, expected
}

// Destination parses a message's `to` field. JMS says in an annotation whether that is a topic.
func Destination(to string, m *message.Message) (route.Address, error) {
	sections, _ := amqpcodec.SplitMessage(m.Content) // Inbound has checked it.
	value, _ := sections.MessageAnnotations.Lookup(keyDestinationType)
	kind, _ := integer(value)
	if text, is := ParseTopic(to, kind == jmsTopic || kind == jmsTemporaryTopic); is {
		return route.Address{Topic: text}, topic.Check(text)
	}
	return ParseAddress(to)
}
