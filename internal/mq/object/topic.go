package object

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// AsParent is the value of a topic's attribute that it inherits.
const AsParent = "ASPARENT"

// The objects of publish/subscribe that every queue manager starts with.
const (
	BaseTopic       = "SYSTEM.BASE.TOPIC"
	DurableModel    = "SYSTEM.DURABLE.MODEL.QUEUE"
	NonDurableModel = "SYSTEM.NDURABLE.MODEL.QUEUE"
	// InterQMgrQueue receives publications and subscriptions from other queue managers.
	InterQMgrQueue = "SYSTEM.INTER.QMGR.PUBS"
	ControlQueue   = "SYSTEM.BROKER.CONTROL.QUEUE"
	DefaultStream  = "SYSTEM.BROKER.DEFAULT.STREAM"
	// StreamList names the stream queues of queued publish/subscribe.
	StreamList = "SYSTEM.QPUBSUB.QUEUE.NAMELIST"
)

// Keys of topics. Those that can be inherited are words, not booleans.
var (
	TopicString           = textKey[string]("TOPICSTR")
	TopicPublish          = textKey[string]("PUB")
	TopicSubscribe        = textKey[string]("SUB")
	TopicDurable          = textKey[string]("DURSUB")
	TopicPersistent       = textKey[string]("DEFPSIST")
	TopicUseDLQ           = textKey[string]("USEDLQ")
	PersistentDelivery    = textKey[string]("PMSGDLV")
	NonPersistentDelivery = textKey[string]("NPMSGDLV")
	Wildcard              = textKey[string]("WILDCARD")
	TopicDurableModel     = textKey[string]("MDURMDL")
	TopicNonDurableModel  = textKey[string]("MNDURMDL")
	PublishScope          = textKey[string]("PUBSCOPE")
	SubscribeScope        = textKey[string]("SUBSCOPE") // of a subscription too
	ClusterRoute          = textKey[string]("CLROUTE")
	ProxySubscription     = textKey[string]("PROXYSUB")
	Multicast             = textKey[string]("MCAST")
	CommInfoName          = textKey[string]("COMMINFO")
)

// Keys of subscriptions.
var (
	TopicObject         = textKey[string]("TOPICOBJ")
	WildcardScheme      = textKey[string]("WSCHEMA")
	Selector            = textKey[string]("SELECTOR")
	DestinationClass    = textKey[string]("DESTCLAS")
	Destination         = textKey[string]("DEST")
	DestinationQMgr     = textKey[string]("DESTQMGR")
	DestinationCorrelID = textKey[string]("DESTCORL")
	Expiry              = intKey("EXPIRY") // tenths of a second; see IsNumber
	PublicationPriority = textKey[string]("PUBPRTY")
	OnRequestOnly       = boolKey("REQONLY")
)

// Other keys of publish/subscribe.
var (
	TargetType      = textKey[string]("TARGTYPE")
	PubSubMode      = textKey[string]("PSMODE")
	PubSubCluster   = boolKey("PSCLUS")
	PubSubRetries   = intKey("PSRTYCNT")
	Parent          = textKey[string]("PARENT")
	GroupAddress    = textKey[string]("GRPADDR")
	History         = intKey("MSGHIST") // kilobytes
	GroupHeartbeats = intKey("MCHBINT") // milliseconds
)

// Managed is the DESTCLAS of a subscription that has a queue of its own.
const Managed = "MANAGED"

// RootTopic returns SYSTEM.BASE.TOPIC as a new queue manager has it. An ASPARENT in the base topic itself takes these
// values too.
func RootTopic() Definition {
	root := New(Topic, BaseTopic)
	for _, setting := range strings.Fields("PUB=ENABLED SUB=ENABLED DURSUB=YES DEFPRTY=0 DEFPSIST=NO CAPEXPRY=NOLIMIT PMSGDLV=ALLDUR NPMSGDLV=ALLAVAIL" +
		" USEDLQ=YES PUBSCOPE=ALL SUBSCOPE=ALL MCAST=DISABLED DEFPRESP=SYNC MDURMDL=" + DurableModel + " MNDURMDL=" + NonDurableModel +
		" COMMINFO=" + New(CommInfo, "").Template()) {
		keyword, value, _ := strings.Cut(setting, "=")
		root = textKey[string](keyword).With(root, value)
	}
	return root
}

func pubSubObjects() []Definition {
	inbox := func(name, description string) Definition {
		return Description.With(DeliverySequence.With(withoutLimits(New(QLocal, name)), SequenceFIFO), description)
	}
	return []Definition{
		RootTopic(),
		DefType.With(withoutLimits(New(QModel, DurableModel)), PermanentDynamic),
		DefType.With(withoutLimits(New(QModel, NonDurableModel)), PermanentDynamic),
		inbox(InterQMgrQueue, "Publications and subscriptions from other queue managers"),
		inbox(ControlQueue, "Commands of queued publish/subscribe"),
		inbox(DefaultStream, "Publications of queued publish/subscribe"),
		Names.With(New(Namelist, StreamList), []string{DefaultStream}),
	}
}

var inherited = strings.Fields("MDURMDL MNDURMDL COMMINFO")

// Inheriting returns the topic with each inherited attribute replaced by the parent's value.
func (d Definition) Inheriting(parent Definition) Definition {
	d.values = slices.Clone(d.values)
	for slot, v := range d.values {
		a := d.schema.attributes[slot]
		asParent := v.text == AsParent && a.Kind != Text
		blankInherits := v.text == "" && slices.Contains(inherited, a.Keyword)
		if asParent || blankInherits {
			d.values[slot] = parent.values[slot]
		}
	}
	return d
}

func validateSubName(name string) error {
	switch {
	case strings.TrimSpace(name) == "":
		return reason.Errorf(reason.SubNameError, "a subscription name cannot be blank")
	case len(name) > topic.MaxLength:
		return reason.Errorf(reason.SubNameError, "the subscription name has %d bytes; the limit is %d", len(name), topic.MaxLength)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return reason.Errorf(reason.SubNameError, "the subscription name %s must be UTF-8 text without control characters", Quote(name))
	}
	return nil
}

func (d Definition) validateTopic() error {
	text := TopicString.Of(d)
	if d.name == BaseTopic {
		if text != "" {
			return reason.Errorf(reason.TopicStringError, "%s is the root of the topic tree: leave its TOPICSTR blank", BaseTopic)
		}
		return nil
	}
	if text == "" {
		return reason.Errorf(reason.TopicStringError, "a topic needs its place in the tree: add TOPICSTR('prices/fruit')")
	}
	if _, exact := (topic.Pattern{Text: text}).Fixed(); !exact {
		return reason.Errorf(reason.TopicStringError, "the TOPICSTR of a topic cannot have # or + as a level: it covers all that is below it anyway")
	}
	return topic.Check(text)
}

func (d Definition) validateSub() error {
	switch {
	case TopicString.Of(d) == "" && TopicObject.Of(d) == "":
		return reason.Errorf(reason.TopicStringError, "a subscription needs its topics: add TOPICSTR('prices/#'), TOPICOBJ(name) or both")
	case DestinationClass.Of(d) != Managed && Destination.Of(d) == "":
		return reason.Errorf(reason.AttributeValueError, "a subscription needs a queue for its publications: add DEST(name), or DESTCLAS(MANAGED)")
	}
	return nil
}
