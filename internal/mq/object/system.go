package object

import (
	"slices"
	"strings"
)

// Queues of a new queue manager.
const (
	DeadLetterQueue = "SYSTEM.DEAD.LETTER.QUEUE"
	// DefaultInitQ is the initiation queue that a trigger monitor reads unless it is given another.
	DefaultInitQ = "SYSTEM.DEFAULT.INITIATION.QUEUE"
	// ChannelInitQ is the initiation queue of transmission queues that start their channel.
	ChannelInitQ = "SYSTEM.CHANNEL.INITQ"
)

const (
	tcp                   = "TCP"
	defaultListenerPrefix = "SYSTEM.DEFAULT.LISTENER." // followed by a transport
	autoReceiver          = "SYSTEM.AUTO.RECEIVER"
	clusterTransmitQueue  = "SYSTEM.CLUSTER.TRANSMIT.QUEUE"
)

// unusedQueues are IBM MQ's own queues that scripts alter, with the reason why Ferry has no use for each.
var unusedQueues = map[string]string{
	clusterTransmitQueue:              "each cluster destination has a transmission queue of its own",
	"SYSTEM.CLUSTER.COMMAND.QUEUE":    "repositories exchange no messages through queues",
	"SYSTEM.CLUSTER.REPOSITORY.QUEUE": "the repository is not stored on a queue",
	"SYSTEM.CHANNEL.SYNCQ":            "channels keep their state in the journal",
	"SYSTEM.ADMIN.COMMAND.QUEUE":      "commands come by HTTP, and nothing reads this queue",
	"SYSTEM.ADMIN.QMGR.EVENT":         eventsOnTopic,
	"SYSTEM.ADMIN.CHANNEL.EVENT":      eventsOnTopic,
	"SYSTEM.ADMIN.PERFM.EVENT":        eventsOnTopic,
	"SYSTEM.ADMIN.CONFIG.EVENT":       eventsOnTopic,
	"SYSTEM.ADMIN.COMMAND.EVENT":      eventsOnTopic,
	"SYSTEM.ADMIN.ACCOUNTING.QUEUE":   noAccounting,
	"SYSTEM.ADMIN.STATISTICS.QUEUE":   noAccounting,
}

// SystemObjects returns the objects that a new queue manager has, in order of name.
func SystemObjects() []Definition {
	objects := []Definition{
		Description.With(withoutLimits(New(QLocal, DeadLetterQueue)), "Messages that could not be delivered"),
		New(QLocal, DefaultInitQ),
		New(QLocal, ChannelInitQ),
		New(QModel, "SYSTEM.JMS.TEMPQ.MODEL"),
		NewChannel(Receiver, autoReceiver),
		NewChannel(ServerConn, "SYSTEM.AUTO.SVRCONN").WithoutClientLimits(),
	}
	objects = append(objects, pubSubObjects()...)
	for name := range unusedQueues {
		objects = append(objects, Description.With(New(QLocal, name), "Not used by Ferry; here for scripts that name it"))
	}
	for _, d := range Forms() {
		if d.IsTemplate() {
			objects = append(objects, d.WithoutClientLimits())
		}
	}
	slices.SortFunc(objects, func(a, b Definition) int { return strings.Compare(a.name, b.name) })
	return objects
}

// NewQMgr returns the definition that a new queue manager has.
func NewQMgr(name string) Definition { return New(QMgr, name).WithoutClientLimits() }

// WithoutClientLimits lifts the two limits that IBM MQ's defaults set on applications: MAXHANDS, and the MAXMSGL of their
// channel. So the MAXMSGL of the queue and of the queue manager are enough to allow long messages. It leaves any value but
// the default alone.
func (d Definition) WithoutClientLimits() Definition {
	switch {
	case d.Type() == QMgr && MaxHandles.Of(d) == defaultMaxHandles:
		return MaxHandles.With(d, unlimited)
	case d.ServesClients() && MaxMsgLength.Of(d) == defaultMaxMessage:
		return MaxMsgLength.With(d, 0)
	}
	return d
}

func withoutLimits(queue Definition) Definition {
	return MaxMsgLength.With(MaxDepth.With(queue, unlimited), LargestMessage)
}

// whyUnused says why one of IBM MQ's SYSTEM objects does nothing in Ferry. It is empty for any other object.
func (d Definition) whyUnused() string {
	transport, isDefault := strings.CutPrefix(d.name, defaultListenerPrefix)
	switch {
	case d.Type() == QLocal:
		return unusedQueues[d.name]
	case d.Type() == Listener && isDefault && slices.Contains([]string{"LU62", "NETBIOS", "SPX"}, transport):
		return onlyTCP
	}
	return ""
}

// isDefaultFor reports whether d is the default listener of the transport v, or the default AUTHINFO of that type.
// IBM's dumps have these, so they are not refused.
func (d Definition) isDefaultFor(a *Attribute, v Value) bool {
	return a.Keyword == Transport.keyword && d.Type() == Listener && d.name == defaultListenerPrefix+v.text ||
		a.Keyword == AuthType.keyword && d.name == defaultAuthInfoPrefix+v.text
}

// Forms returns the built-in defaults of every type of object and kind of channel, each named as its template.
func Forms() []Definition {
	forms := make([]Definition, len(schemas))
	for i, s := range schemas {
		forms[i] = Definition{s, s.template, s.defaults}
	}
	return forms
}

// Template names the SYSTEM object from which DEFINE takes the attributes that it is not given.
func (d Definition) Template() string { return d.schemaOrNone().template }

// IsTemplate reports whether d is a SYSTEM default object, from which others inherit. A template channel never runs.
func (d Definition) IsTemplate() bool {
	return d.name != "" && d.name == d.Template() || d.name == autoReceiver && d.Type() == Channel
}
