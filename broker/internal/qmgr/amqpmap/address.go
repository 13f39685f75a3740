// Package amqpmap translates between AMQP 1.0 messages and Ferry's, by the conventions of Qpid JMS and IBM MQ.
// It holds no protocol state.
package amqpmap

import (
	"net/url"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	queueScheme = "queue://"
	queuePath   = "/queues/"
)

// ParseAddress reads NAME, NAME@QMGR, /queues/NAME (percent-encoded), queue:///NAME or queue://QMGR/NAME.
// The options that IBM's JMS URIs carry after a question mark are dropped, unless that would change how messages are kept.
func ParseAddress(text string) (route.Address, error) {
	address, err := splitAddress(strings.TrimSpace(text))
	if err == nil {
		err = object.ValidateName(object.QLocal, address.Queue)
	}
	if err == nil && address.QMgr != "" {
		err = object.ValidateName(object.QMgr, address.QMgr)
	}
	if err != nil {
		return route.Address{}, err
	}
	return address, nil
}

func splitAddress(text string) (route.Address, error) {
	switch {
	case hasScheme(text, queueScheme):
		path, query, _ := strings.Cut(text[len(queueScheme):], "?")
		// A value below zero says "as the application or the queue has it", which is what happens anyway.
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
		return route.Address{}, badAddress(text, "is not a queue's: write NAME, NAME@QMGR, /queues/NAME or queue://QMGR/NAME")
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

// formatLike writes an address as a URI, with the same options, if the model is one and a URI can hold it.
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
