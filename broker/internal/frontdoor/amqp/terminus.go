package amqp

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// openTarget opens where the peer's messages go, and describes that in the answer.
func (l *link) openTarget(a, answer *amqpcodec.Attach) (*receiving, error) {
	r := &receiving{link: l, deliveryCount: a.InitialDeliveryCount, limit: a.InitialDeliveryCount, settleSecond: a.ReceiverSettleMode == amqpcodec.ReceiverSecond}
	if a.Coordinator != nil {
		r.coordinator = true
		answer.Coordinator = &amqpcodec.Coordinator{Capabilities: []string{
			amqpcodec.LocalTransactions, amqpcodec.MultiTxnsPerSession, amqpcodec.MultiSessionsPerTxn,
		}}
		return r, nil
	}
	if a.Target == nil {
		return nil, errorf(amqpcodec.CondNotFound, "the link has no target: name a queue, or leave the target's address out to route by `to`")
	}
	answer.Target = &amqpcodec.Target{Capabilities: knownCapabilities(a.Target.Capabilities)}
	var to route.Address
	var err error
	if text, isTopic := topicOf(&a.Target.Terminus, &answer.Target.Terminus, a.Target.Capabilities); isTopic {
		to.Topic, err = text, topic.Check(text)
	} else {
		to, err = l.openTerminus(&a.Target.Terminus, &answer.Target.Terminus)
	}
	r.publishes = to.Topic != ""
	if err == nil && to != (route.Address{}) {
		l.opens = qmgr.Handle{Queue: to.Queue, QMgr: to.QMgr, Mode: qmgr.ForOutput}
		if r.to, err = to, l.session.user.CheckAddress(to); err == nil {
			r.output, err = l.session.server.QMgr.OpenOutput(l.session.server.ctx, to)
		}
	}
	if err != nil {
		return nil, err
	}
	return r, nil
}

// openSource opens the queue that the peer takes from or browses, and describes that in the answer.
func (l *link) openSource(a, answer *amqpcodec.Attach) (*sending, error) {
	if a.Source == nil {
		return l.resume(a, answer)
	}
	if a.Source.Address == "" && !a.Source.Dynamic {
		return nil, errorf(amqpcodec.CondNotFound, "the link has no source: name a queue")
	}
	qm := l.session.server.QMgr
	answer.Source = newSource(a.Source.DefaultOutcome, a.Source.Capabilities)
	if text, isTopic := topicOf(&a.Source.Terminus, &answer.Source.Terminus, a.Source.Capabilities); isTopic {
		return l.subscribe(a, answer, text)
	}
	from, err := l.openTerminus(&a.Source.Terminus, &answer.Source.Terminus)
	if err != nil {
		return nil, err
	}
	if from.QMgr != "" && from.QMgr != qm.Name() {
		return nil, reason.Errorf(reason.OptionNotValidForType, "messages are got where their queue is: connect to %s, not %s", from.QMgr, qm.Name())
	}
	options := qmgr.InputOptions{Prefetch: a.SenderSettleMode != amqpcodec.SenderSettled, Exclusive: slices.Contains(a.Source.Capabilities, exclusive)}
	if answer.Source.Filter, err = applyFilters(a.Source.Filter, &options); err != nil {
		return nil, err
	}
	needs := auth.Get
	if a.Source.DistributionMode == amqpcodec.DistributeCopy {
		needs = auth.Browse
	}
	if err := l.session.user.Check(needs, auth.Queue, from.Queue); err != nil {
		return nil, err
	}
	s := newSending(l, a, answer.Source.DefaultOutcome)
	l.opens = qmgr.Handle{Queue: from.Queue, Mode: qmgr.ForInput}
	if needs == auth.Browse {
		l.opens.Mode = qmgr.ForBrowse
		answer.Source.DistributionMode = amqpcodec.DistributeCopy
		s.browser, err = qm.OpenBrowser(from.Queue, 0, options.Match, options.Selector)
	} else {
		s.input, err = qm.OpenInput(from.Queue, options)
	}
	if err != nil {
		return nil, err
	}
	s.from = route.Address{Queue: from.Queue, QMgr: qm.Name()}
	return s, nil
}

func newSource(outcome amqpcodec.DeliveryState, capabilities []string) *amqpcodec.Source {
	return &amqpcodec.Source{
		DistributionMode: amqpcodec.DistributeMove, DefaultOutcome: defaultOutcome(outcome), Outcomes: outcomes, Capabilities: knownCapabilities(capabilities),
	}
}

var outcomes = []string{
	amqpcodec.DescAccepted.String(), amqpcodec.DescRejected.String(), amqpcodec.DescReleased.String(), amqpcodec.DescModified.String(),
}

// defaultOutcome never removes a message, whatever the peer asks: what a consumer has not settled comes again.
func defaultOutcome(asked amqpcodec.DeliveryState) amqpcodec.DeliveryState {
	if asked.Type == amqpcodec.DescReleased {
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

// openTerminus returns the zero address for a terminus without one.
func (l *link) openTerminus(asked, answer *amqpcodec.Terminus) (to route.Address, err error) {
	switch {
	case asked.Dynamic:
		qm := l.session.server.QMgr
		if err := l.session.user.CheckTemporary(); err != nil {
			return to, err
		}
		name, err := qm.CreateTemporary(l.session.user.Owner())
		if err != nil {
			return to, err
		}
		l.temporary, to = name, route.Address{Queue: name, QMgr: qm.Name()}
		policy, empty := amqpcodec.BeginList(amqpcodec.AppendDescriptor(nil, amqpcodec.DescDeleteOnClose))
		answer.Address, answer.DynamicNodeProperties = to.String(), symbolMap(symbolPair{"lifetime-policy", empty.End(policy)})
		return to, nil
	case asked.Address == "":
		return to, nil
	}
	if to, err = amqpmap.ParseAddress(asked.Address); err != nil {
		return to, err
	}
	return l.instantiate(to, answer)
}

// instantiate makes a dynamic queue if the address is a model's, and names it in the answer.
func (l *link) instantiate(to route.Address, answer *amqpcodec.Terminus) (route.Address, error) {
	qm := l.session.server.QMgr
	if def, _ := qm.Definition(object.Queues, to.Queue); def.Type() != object.QModel || to.QMgr != "" && to.QMgr != qm.Name() {
		return to, nil
	}
	if err := l.session.user.CheckDynamic(to.Queue, ""); err != nil {
		return to, err
	}
	def, err := qm.CreateDynamic(to.Queue, "", l.session.user.Owner())
	if err != nil {
		return to, err
	}
	if object.DefType.Of(def) == object.TemporaryDynamic {
		l.temporary = def.Name()
	}
	to = route.Address{Queue: def.Name(), QMgr: qm.Name()}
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
		key, _ := name.Text()
		inForce = symbolMap(symbolPair{string(key), filter.Raw()})
	}
	return inForce, nil
}

// maxPayload is the most that a message within the queue manager's MAXMSGL takes on the wire.
func maxPayload(qm *qmgr.Manager) int {
	const sections = 128 << 10
	return object.MaxMsgLength.Of(qm.QMgrDefinition()) + sections
}
