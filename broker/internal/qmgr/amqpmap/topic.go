package amqpmap

import (
	"net/url"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

const (
	topicScheme = "topic://"
	topicPath   = "/topics/"
)

// ParseTopic reads topic://TOPIC or /topics/TOPIC (percent-encoded). If a topic is expected, any other address is one as it stands.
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

// Destination reads a message's `to`, which JMS marks as a topic in an annotation.
func Destination(to string, m *message.Message) (route.Address, error) {
	sections, _ := amqpcodec.SplitMessage(m.Content) // Inbound has checked it.
	value, _ := sections.MessageAnnotations.Lookup(keyDestinationType)
	kind, _ := integer(value)
	if text, is := ParseTopic(to, kind == jmsTopic || kind == jmsTemporaryTopic); is {
		return route.Address{Topic: text}, topic.Check(text)
	}
	return ParseAddress(to)
}

func isPublication(m *message.Message) bool { return m.Publication != nil && m.Publication.Topic != "" }

// appendPublication annotates a subscriber's copy, whose `to` need not be its topic, and cannot be changed.
func appendPublication(dst []byte, m *message.Message) []byte {
	dst = amqpcodec.AppendString(amqpcodec.AppendSymbol(dst, keyTopic), m.Publication.Topic)
	if m.Publication.Retained {
		dst = amqpcodec.AppendBool(amqpcodec.AppendSymbol(dst, keyRetained), true)
	}
	if !m.Verbatim {
		dst = amqpcodec.AppendByte(amqpcodec.AppendSymbol(dst, keyDestinationType), jmsTopic)
	}
	return dst
}
