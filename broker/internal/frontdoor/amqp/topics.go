package amqp

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// The capabilities by which JMS clients ask for topics and shared subscriptions.
const (
	topicNode      = "topic"
	temporaryTopic = "temporary-topic"
	sharedSubs     = "SHARED-SUBS"
	shared         = "shared"
	global         = "global" // The subscription belongs to no client id.
)

// topicOf returns the topic that a terminus names, if it names one, and says so in the answer.
// A temporary topic is only a random name.
func topicOf(asked, answer *amqpcodec.Terminus, capabilities []string) (text string, is bool) {
	wanted := slices.Contains(capabilities, topicNode) || slices.Contains(capabilities, temporaryTopic)
	*answer = amqpcodec.Terminus{Address: asked.Address, Dynamic: asked.Dynamic, ExpiryPolicy: amqpcodec.ExpireOnLinkDetach}
	if wanted && asked.Dynamic {
		answer.Address = topic.Join(topic.TemporaryRoot, rand.Text())
	}
	return amqpmap.ParseTopic(answer.Address, wanted && answer.Address != "")
}

// subscriptionName derives a name from the client id and the link name. It follows Qpid JMS, whose links to one
// shared subscription have names that differ only after a "|".
func (l *link) subscriptionName(durable, isShared, isGlobal bool) string {
	kind, client, name := "JMS", l.conn.client.container, l.name.name
	if isShared {
		name, _, _ = strings.Cut(name, "|")
	}
	if isGlobal {
		client = ""
	}
	if !durable {
		kind = "JMS.SHARED"
	}
	return kind + ":" + strings.NewReplacer(":", "%3A", "%", "%25").Replace(client) + ":" + name
}

func (l *link) subscribe(a, answer *amqpcodec.Attach, text string) (*consumerLink, error) {
	capabilities := a.Source.Capabilities
	r := pubsub.Request{
		Pattern: topic.Pattern{Text: text}, Replace: true,
		Durable: a.Source.Durable != amqpcodec.DurableNone, Shared: slices.Contains(capabilities, shared),
	}
	if r.Durable || r.Shared {
		r.Name = l.subscriptionName(r.Durable, r.Shared, r.Shared && slices.Contains(capabilities, global))
	}
	var inForce []symbolPair
	for name, filter := range a.Source.Filter.Pairs() {
		key, _ := name.Text()
		switch kind, value := filter.Descriptor(); kind {
		case amqpcodec.DescSelectorFilter:
			text, isText := value.Text()
			if !isText || r.Selector != "" {
				return nil, errOneSelector
			}
			r.Selector = string(text)
		case amqpcodec.DescNoLocalFilter:
			r.NoLocal = l.conn.client.container
		default:
			continue
		}
		inForce = append(inForce, symbolPair{string(key), filter.Append(nil)})
	}
	if inForce != nil {
		answer.Source.Filter = symbolMap(inForce...)
	}
	sub, err := l.conn.session.Subscribe(r)
	if err != nil {
		return nil, err
	}
	return l.consume(a, answer, sub)
}

// resume serves an attach without a source, which is how a client finds a durable subscription to delete it.
func (l *link) resume(a, answer *amqpcodec.Attach) (*consumerLink, error) {
	isGlobal := slices.Contains(a.DesiredCapabilities, global)
	sub, err := l.conn.session.Resume(l.subscriptionName(true, isGlobal || slices.Contains(a.DesiredCapabilities, shared), isGlobal))
	if err != nil {
		return nil, err
	}
	answer.Source = newSource(amqpcodec.DeliveryState{}, []string{topicNode})
	answer.Source.Address = sub.Topic()
	if sub.Shared {
		answer.Source.Capabilities = append(answer.Source.Capabilities, shared)
	}
	if selector := object.Selector.Of(sub.Definition); selector != "" {
		filter := amqpcodec.AppendString(amqpcodec.AppendDescriptor(nil, amqpcodec.DescSelectorFilter), selector)
		answer.Source.Filter = symbolMap(symbolPair{"jms-selector", filter})
	}
	return l.consume(a, answer, sub)
}

// consume opens a subscription's queue for the link. After an error the subscription is closed.
func (l *link) consume(a, answer *amqpcodec.Attach, sub *session.Subscription) (_ *consumerLink, err error) {
	consumer := newConsumerLink(l, a, answer.Source.DefaultOutcome)
	if consumer.input, err = sub.OpenInput(consumer.withSuccession(qmgr.InputOptions{Prefetch: !consumer.presettled})); err != nil {
		sub.Close()
		return nil, err
	}
	consumer.subscription, l.opened = sub, consumer.input.Handle
	answer.Source.DistributionMode = amqpcodec.DistributeCopy
	if sub.Durable {
		answer.Source.Durable, answer.Source.ExpiryPolicy = amqpcodec.DurableUnsettledState, amqpcodec.ExpireNever
	}
	return consumer, nil
}

// unsubscribe deletes a durable subscription whose link the peer has closed, and not merely detached.
func (l *link) unsubscribe() *amqpcodec.Error {
	if l.consumer == nil || l.consumer.subscription == nil || !l.consumer.subscription.Durable {
		return nil
	}
	if err := l.conn.session.Unsubscribe(l.consumer.subscription.Name()); err != nil {
		return truncated(toAMQP(err), l.conn.peerFrameSize)
	}
	return nil
}
