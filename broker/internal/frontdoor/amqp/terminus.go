package amqp

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// openTarget opens where the peer's messages go, and describes that in the answer.
func (l *link) openTarget(a, answer *amqpcodec.Attach) (*producerLink, error) {
	r := &producerLink{link: l, deliveryCount: a.InitialDeliveryCount, limit: a.InitialDeliveryCount, settleSecond: a.ReceiverSettleMode == amqpcodec.ReceiverSecond}
	if a.Coordinator != nil {
		r.coordinator = true
		answer.Coordinator = &amqpcodec.Coordinator{Capabilities: []string{
			amqpcodec.LocalTransactions, amqpcodec.MultiTxnsPerSession, amqpcodec.MultiSessionsPerTxn,
		}}
		return r, nil
	}
	if a.Target == nil {
		return nil, amqpcodec.CondNotFound.Errorf("the link has no target: name a queue, or leave the target's address out to route by `to`")
	}
	answer.Target = &amqpcodec.Target{Capabilities: knownCapabilities(a.Target.Capabilities)}
	var to route.Address
	var err error
	if text, isTopic := topicOf(&a.Target.Terminus, &answer.Target.Terminus, a.Target.Capabilities); isTopic {
		to.Topic, err = text, topic.Check(text)
	} else {
		to, err = l.openTerminus(&a.Target.Terminus, &answer.Target.Terminus)
	}
	if err != nil {
		return nil, err
	}
	if to != (route.Address{}) { // An anonymous relay has no address.
		if r.output, err = l.conn.session.OpenOutput(to); err != nil {
			return nil, err
		}
		l.opened = r.output.Handle
	}
	return r, nil
}

// openSource opens the queue that the peer takes from or browses, and describes that in the answer.
func (l *link) openSource(a, answer *amqpcodec.Attach) (*consumerLink, error) {
	if a.Source == nil {
		return l.resume(a, answer)
	}
	if a.Source.Address == "" && !a.Source.Dynamic {
		return nil, amqpcodec.CondNotFound.Errorf("the link has no source: name a queue")
	}
	answer.Source = newSource(a.Source.DefaultOutcome, a.Source.Capabilities)
	if text, isTopic := topicOf(&a.Source.Terminus, &answer.Source.Terminus, a.Source.Capabilities); isTopic {
		return l.subscribe(a, answer, text)
	}
	terminus, browses, allInstances := a.Source.Terminus, a.Source.DistributionMode == amqpcodec.DistributeCopy, false
	if browses {
		terminus.Address, allInstances = strings.CutSuffix(terminus.Address, everyQMgr)
	}
	from, err := l.openTerminus(&terminus, &answer.Source.Terminus)
	if err != nil {
		return nil, err
	}
	if !l.conn.session.IsLocal(from) {
		return nil, reason.Errorf(reason.OptionNotValidForType, "messages are got where their queue is: connect to %s, not %s", from.QMgr, l.conn.server.qmgrName)
	}
	options := qmgr.InputOptions{Prefetch: a.SenderSettleMode != amqpcodec.SenderSettled, Exclusive: slices.Contains(a.Source.Capabilities, exclusive)}
	if answer.Source.Filter, err = applyFilters(a.Source.Filter, &options); err != nil {
		return nil, err
	}
	consumer := newConsumerLink(l, a, answer.Source.DefaultOutcome)
	if browses {
		answer.Source.DistributionMode = amqpcodec.DistributeCopy
		if consumer.browser, err = l.openBrowser(from.Queue, options, allInstances, answer); err != nil {
			return nil, err
		}
		return consumer, nil
	}
	if consumer.input, err = l.conn.session.OpenInput(from.Queue, consumer.withSuccession(options)); err != nil {
		return nil, err
	}
	l.opened = consumer.input.Handle
	return consumer, nil
}

func newSource(outcome amqpcodec.DeliveryState, capabilities []string) *amqpcodec.Source {
	return &amqpcodec.Source{
		DistributionMode: amqpcodec.DistributeMove, DefaultOutcome: defaultOutcome(outcome), Outcomes: supportedOutcomes, Capabilities: knownCapabilities(capabilities),
	}
}

var supportedOutcomes = []string{
	amqpcodec.DescAccepted.String(), amqpcodec.DescRejected.String(), amqpcodec.DescReleased.String(), amqpcodec.DescModified.String(),
}

// defaultOutcome never removes a message, whatever the peer asks for, so what a consumer has not settled is delivered again.
func defaultOutcome(requested amqpcodec.DeliveryState) amqpcodec.DeliveryState {
	if requested.Type == amqpcodec.DescReleased {
		return amqpcodec.DeliveryState{Type: amqpcodec.DescReleased}
	}
	return amqpcodec.DeliveryState{Type: amqpcodec.DescModified, DeliveryFailed: true}
}

// exclusive, as a source's capability, admits no other consumer to the queue.
const exclusive = "exclusive"

func knownCapabilities(asked []string) []string {
	known := []string{"queue", "temporary-queue", exclusive, topicNode, temporaryTopic, shared, global}
	return slices.DeleteFunc(slices.Clone(asked), func(c string) bool { return !slices.Contains(known, c) })
}

// openTerminus returns the address of a terminus, or the zero address if it has none. If the terminus is dynamic, or
// names a model queue, it makes a queue and names that in the answer.
func (l *link) openTerminus(asked, answer *amqpcodec.Terminus) (to route.Address, err error) {
	switch {
	case asked.Dynamic:
		l.dynamic, err = l.conn.session.CreateTemporary()
		policy, empty := amqpcodec.BeginList(amqpcodec.AppendDescriptor(nil, amqpcodec.DescDeleteOnClose))
		answer.DynamicNodeProperties = symbolMap(symbolPair{"lifetime-policy", empty.End(policy)})
	case asked.Address == "":
		return to, nil
	default:
		if to, err = amqpmap.ParseAddress(asked.Address); err != nil || !l.conn.session.IsModel(to) {
			return to, err
		}
		l.dynamic, err = l.conn.session.CreateDynamic(to.Queue, "")
	}
	if err != nil {
		return to, err
	}
	to = route.Address{Queue: l.dynamic.Name, QMgr: l.conn.server.qmgrName}
	answer.Address = to.String()
	return to, nil
}

var errOneSelector = reason.Errorf(reason.SelectorSyntaxError, "a source takes one selector, as a string")

// applyFilters returns the filters that are in force, which is how a peer learns that the others are not.
func applyFilters(asked amqpcodec.Value, options *qmgr.InputOptions) (inForce amqpcodec.Value, err error) {
	for name, filter := range asked.Pairs() {
		kind, value := filter.Descriptor()
		if kind != amqpcodec.DescSelectorFilter {
			continue
		}
		text, isText := value.Text()
		if !isText || !inForce.IsNull() {
			return inForce, errOneSelector
		}
		if options.Selector, options.Match, err = amqpmap.SelectForConsumer(string(text)); err != nil {
			return inForce, err
		}
		options.SelectorText = string(text)
		key, _ := name.Text()
		inForce = symbolMap(symbolPair{string(key), filter.Append(nil)})
	}
	return inForce, nil
}
