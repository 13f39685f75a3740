package amqp

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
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
// A temporary topic is only a name that nobody else has.
func topicOf(asked, answer *amqpcodec.Terminus, capabilities []string) (text string, is bool) {
	wanted := slices.Contains(capabilities, topicNode) || slices.Contains(capabilities, temporaryTopic)
	*answer = amqpcodec.Terminus{Address: asked.Address, Dynamic: asked.Dynamic, ExpiryPolicy: amqpcodec.ExpireOnLinkDetach}
	if wanted && asked.Dynamic {
		answer.Address = topic.Join(topic.TemporaryRoot, rand.Text())
	}
	return amqpmap.ParseTopic(answer.Address, wanted && answer.Address != "")
}

// subscriptionName follows Qpid JMS, whose links to one shared subscription differ after a bar.
func (l *link) subscriptionName(durable, isShared, isGlobal bool) string {
	kind, client, name := "JMS", l.session.container, l.name.name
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

func (l *link) subscribe(a, answer *amqpcodec.Attach, text string) (*sending, error) {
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
			r.NoLocal = l.session.container
		default:
			continue
		}
		inForce = append(inForce, symbolPair{string(key), filter.Raw()})
	}
	if inForce != nil {
		answer.Source.Filter = symbolMap(inForce...)
	}
	handle, err := l.session.server.Topics.Subscribe(l.session.acting, r)
	if err != nil {
		return nil, err
	}
	return l.consume(a, answer, handle)
}

// resume serves an attach without a source, which is how a client finds a durable subscription to delete it.
func (l *link) resume(a, answer *amqpcodec.Attach) (*sending, error) {
	isGlobal := slices.Contains(a.DesiredCapabilities, global)
	handle, err := l.session.server.Topics.Resume(l.session.acting, l.subscriptionName(true, isGlobal || slices.Contains(a.DesiredCapabilities, shared), isGlobal))
	if err != nil {
		return nil, err
	}
	answer.Source = newSource(amqpcodec.DeliveryState{}, []string{topicNode})
	answer.Source.Address = handle.Pattern.Text
	if handle.Shared {
		answer.Source.Capabilities = append(answer.Source.Capabilities, shared)
	}
	if selector := object.Selector.Of(handle.Definition); selector != "" {
		filter := amqpcodec.AppendString(amqpcodec.AppendDescriptor(nil, amqpcodec.DescSelectorFilter), selector)
		answer.Source.Filter = symbolMap(symbolPair{"jms-selector", filter})
	}
	return l.consume(a, answer, handle)
}

func (l *link) consume(a, answer *amqpcodec.Attach, handle *pubsub.Handle) (_ *sending, err error) {
	qm := l.session.server.QMgr
	s := newSending(l, a, answer.Source.DefaultOutcome)
	s.from = handle.Destination()
	if s.input, err = qm.OpenInput(s.from.Queue, qmgr.InputOptions{Prefetch: !s.presettled}); err != nil {
		handle.Close()
		return nil, err
	}
	s.from.QMgr, s.subscription, l.opens = qm.Name(), handle, qmgr.Handle{Queue: s.from.Queue, Mode: qmgr.ForInput}
	answer.Source.DistributionMode = amqpcodec.DistributeCopy
	if handle.Durable {
		answer.Source.Durable, answer.Source.ExpiryPolicy = amqpcodec.DurableUnsettledState, amqpcodec.ExpireNever
	}
	return s, nil
}

// unsubscribe acts on a detach that closes a durable subscription's link.
func (l *link) unsubscribe() *amqpcodec.Error {
	if l.sending == nil || l.sending.subscription == nil || !l.sending.subscription.Durable {
		return nil
	}
	if err := l.session.server.Topics.Delete(l.session.acting, l.sending.subscription.Name()); err != nil {
		return fitted(toAMQP(err), l.session.peerFrameSize)
	}
	return nil
}
