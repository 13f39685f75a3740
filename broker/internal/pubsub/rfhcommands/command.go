package rfhcommands

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/rfh"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

const (
	maxTopicLength = 256 // Bytes.
	prefix         = "MQPS"
	publish        = "Publish"
)

// grammar describes one command. Each of its lists is a string of words with blanks between them.
type grammar struct {
	onStream                  bool   // The command belongs on a stream queue, not on the control queue.
	parameters                string // Besides Command, Topic and StreamName, and without the prefix.
	regOpts, pubOpts, delOpts string
	wildcards                 bool // Its topics may have wildcards.
	execute                   func(*reader, context.Context, *command) error
}

var grammars = map[string]grammar{
	"RegPub":   {parameters: "QName QMgrName RegOpts", regOpts: "Anon CorrelAsId DirectReq Local", execute: (*reader).registerPublisher},
	"DeregPub": {parameters: "QName QMgrName RegOpts", regOpts: "CorrelAsId DeregAll", wildcards: true, execute: (*reader).deregisterPublisher},
	publish: {onStream: true, parameters: "QName QMgrName RegOpts PubOpts PubTime SeqNum IntData StringData",
		regOpts: "Anon CorrelAsId DirectReq Local", pubOpts: "CorrelAsId NoReg OtherSubsOnly RetainPub", execute: (*reader).publish},
	"DeletePub": {onStream: true, parameters: "DelOpts", delOpts: "Local", wildcards: true, execute: (*reader).deletePublication},
	"RegSub": {parameters: "QName QMgrName RegOpts SubName SubIdentity SubUserData", wildcards: true, execute: (*reader).registerSubscriber,
		regOpts: "AddName Anon CorrelAsId DupsOK FullResp InclStreamName InformIfRet JoinExcl JoinShared Local Locked NewPubsOnly NoAlter" +
			" NonPers Pers PersAsPub PersAsQueue PubOnReqOnly VariableUserId"},
	"DeregSub": {parameters: "QName QMgrName RegOpts SubName SubIdentity", wildcards: true, execute: (*reader).deregisterSubscriber,
		regOpts: "CorrelAsId DeregAll FullResp LeaveOnly VariableUserId"},
	"ReqUpdate": {parameters: "QName QMgrName RegOpts SubName", regOpts: "CorrelAsId VariableUserId", wildcards: true, execute: (*reader).requestUpdate},
}

// command is a parsed message. After an error it holds what was parsed until then.
type command struct {
	grammar
	name    string
	message *message.Message
	header  rfh.Header
	data    []byte
	stream  pubsub.Stream
	topics  []string
	options []string // RegOpts, PubOpts and DelOpts together.

	// What the response says besides the outcome.
	faulty  string // The parameter at fault.
	warning error
	details []rfh.Pair
}

func (c *command) has(option string) bool { return slices.Contains(c.options, option) }

func (c *command) value(parameter string) string { return c.header.Value(prefix + parameter) }

func (c *command) fault(parameter string, code reason.Code, format string, args ...any) error {
	c.faulty = prefix + parameter
	return reason.Errorf(code, format, args...)
}

func hasWord(words, word string) bool { return slices.Contains(strings.Fields(words), word) }

// parse returns a command even if it fails, for the response.
func parse(m *message.Message, queue, self string, streams []pubsub.Stream) (c *command, err error) {
	c = &command{message: m}
	if strings.TrimSpace(m.Format) == "MQHRF2" {
		return c, reason.Errorf(reason.RFHError, "commands in an MQRFH2 header are not read: use MQRFH")
	}
	if c.header, c.data, err = rfh.Parse(m.Content.Body().Bytes); err != nil {
		return c, err
	}
	first := slices.IndexFunc(c.header.Pairs, func(p rfh.Pair) bool { return strings.HasPrefix(p.Name, prefix) })
	if first < 0 || c.header.Pairs[first].Name != prefix+"Command" {
		return c, c.fault("Command", reason.RFHCommandError, "MQPSCommand must come before any other name that starts with MQPS")
	}
	name := c.header.Pairs[first].Value
	c.grammar = grammars[name]
	if c.execute == nil {
		return c, c.fault("Command", reason.RFHCommandError, "%s is no command: use RegPub, DeregPub, Publish, DeletePub, RegSub, DeregSub or ReqUpdate", object.Quote(name))
	}
	c.name = name
	for _, step := range []func() error{c.checkParameters, c.readOptions, func() error { return c.findStream(queue, streams) }, c.readTopics} {
		if err := step(); err != nil {
			return c, err
		}
	}
	return c, c.checkIdentity(self)
}

func (c *command) checkParameters() error {
	seen := make(map[string]bool)
	for _, p := range c.header.Pairs {
		switch name, ours := strings.CutPrefix(p.Name, prefix); {
		case !ours:
		case !hasWord("Command Topic StreamName "+c.parameters, name):
			return c.fault(name, reason.RFHParmError, "%s takes no %s", c.name, object.Quote(p.Name))
		case seen[name] && !hasWord("Topic RegOpts PubOpts DelOpts IntData StringData", name):
			return c.fault(name, reason.RFHDuplicateParm, "%s is given twice", p.Name)
		default:
			seen[name] = true
		}
	}
	return nil
}

func (c *command) readOptions() error {
	for _, kind := range []struct {
		parameter, allowed string
		code               reason.Code
	}{{"RegOpts", c.regOpts, reason.RegOptionsError}, {"PubOpts", c.pubOpts, reason.PubOptionsError}, {"DelOpts", c.delOpts, reason.DelOptionsError}} {
		for _, option := range c.header.Values(prefix + kind.parameter) {
			if option == "None" || option == "0" {
				continue
			}
			if !hasWord(kind.allowed, option) {
				return c.fault(kind.parameter, kind.code, "%s takes no option %s in MQPS%s: it takes %s", c.name, object.Quote(option), kind.parameter, kind.allowed)
			}
			if !c.has(option) {
				c.options = append(c.options, option)
			}
		}
	}
	for _, exclusive := range []string{"NonPers Pers PersAsPub PersAsQueue", "JoinExcl JoinShared", "Anon DirectReq", "DeregAll LeaveOnly"} {
		if given := slices.DeleteFunc(strings.Fields(exclusive), func(option string) bool { return !c.has(option) }); len(given) > 1 {
			return c.fault("RegOpts", reason.RegOptionsError, "give only one of %s", object.OneOf(given))
		}
	}
	return nil
}

func (c *command) findStream(queue string, streams []pubsub.Stream) error {
	name := c.value("StreamName")
	switch onStream := queue != object.ControlQueue; {
	case c.onStream && !onStream:
		return reason.Errorf(reason.IncorrectQueue, "%s belongs on a stream queue, such as %s", c.name, object.DefaultStream)
	case !c.onStream && onStream:
		return reason.Errorf(reason.IncorrectQueue, "%s belongs on %s", c.name, object.ControlQueue)
	case onStream && name != "" && name != queue:
		return c.fault("StreamName", reason.IncorrectStream, "the command names stream %s, and was put on %s", object.Quote(name), queue)
	case onStream:
		name = queue
	}
	name = cmp.Or(name, object.DefaultStream)
	if err := object.ValidateName(object.QLocal, name); err != nil {
		return c.fault("StreamName", reason.StreamError, "%s is no queue name", object.Quote(name))
	}
	i := slices.IndexFunc(streams, func(s pubsub.Stream) bool { return s.Name == name })
	if i < 0 {
		return c.fault("StreamName", reason.UnknownStream, "there is no stream %s: define that queue, and add it to NAMELIST(%s)", name, object.StreamList)
	}
	c.stream = streams[i]
	return nil
}

func (c *command) readTopics() error {
	c.topics = c.header.Values(prefix + "Topic")
	slices.Sort(c.topics)
	c.topics = slices.Compact(c.topics)
	switch {
	case c.has("DeregAll") && c.topics != nil:
		return c.fault("RegOpts", reason.RegOptionsError, "DeregAll takes no topic")
	case c.topics == nil && !c.has("DeregAll") && (c.value("SubName") == "" || c.name == "RegSub"):
		return c.fault("Topic", reason.RFHParmMissing, "%s needs MQPSTopic", c.name)
	case len(c.topics) > 1 && (c.name == "ReqUpdate" || c.value("SubName") != ""):
		return c.fault("Topic", reason.RFHDuplicateParm, "ReqUpdate, and a command with MQPSSubName, take one topic")
	}
	for _, text := range c.topics {
		_, exact := c.pattern(text).Fixed()
		switch {
		case text == "" || len(text) > maxTopicLength || strings.ContainsAny(text, ` "`) || !utf8.ValidString(text) || c.pattern(text).Check() != nil:
			return c.fault("Topic", reason.TopicError, "the topic %s must be 1 to %d bytes of text, with no blank or double quote, and at most %d wildcards",
				object.Quote(text), maxTopicLength, topic.MaxWildcards)
		case !exact && !c.wildcards:
			return c.fault("Topic", reason.TopicError, "%s takes no wildcard in %s: write %%* or %%? for the character itself", c.name, object.Quote(text))
		}
	}
	return nil
}

func (c *command) pattern(text string) topic.Pattern {
	return topic.Pattern{Text: text, ByChar: true}.Under(c.stream.Root)
}

func (c *command) address() route.Address {
	return route.Address{Queue: cmp.Or(c.value("QName"), c.message.ReplyToQueue), QMgr: cmp.Or(c.value("QMgrName"), c.message.ReplyToQMgr)}
}

// checkIdentity checks the sender's queue. It fills in a blank queue manager name, so that identities compare equal.
func (c *command) checkIdentity(self string) error {
	if c.address().QMgr == "" {
		c.header.Add(prefix+"QMgrName", self)
	}
	optional := c.onStream || c.value("SubName") != "" && c.name != "RegSub"
	switch to := c.address(); {
	case c.has("CorrelAsId") && c.message.CorrelationID.IsZero():
		return reason.Errorf(reason.CorrelIDError, "CorrelAsId needs a correlation id in the descriptor")
	case to.Queue == "" && optional:
	case object.ValidateName(object.QLocal, to.Queue) != nil:
		return c.fault("QName", reason.CommandQueueNameError, "%s is no queue name: give MQPSQName, or a reply-to queue", object.Quote(to.Queue))
	case object.ValidateName(object.QMgr, to.QMgr) != nil:
		return c.fault("QMgrName", reason.CommandQMgrNameError, "%s is no queue manager name", object.Quote(to.QMgr))
	}
	return nil
}

// authorize checks the user's rights to the command's topics. The engine checks a subscription's queue and its owner.
func (c *command) authorize(ctx context.Context) error {
	wanted := auth.Subscribe
	if c.onStream || c.name == "RegPub" || c.name == "DeregPub" {
		wanted = auth.Publish
	}
	for _, text := range c.topics {
		root, _ := c.pattern(text).Fixed()
		if err := auth.From(ctx).CheckTopic(wanted, root); err != nil {
			return err
		}
	}
	return nil
}

func (c *command) publisher(topic string) pubsub.Publisher {
	to := c.address()
	p := pubsub.Publisher{Topic: topic, Stream: c.stream.Name, Queue: to.Queue, QMgr: to.QMgr}
	if c.has("CorrelAsId") {
		p.CorrelID = c.message.CorrelationID.String()
	}
	return p
}

// identity is the same for a publisher and a subscriber with one queue and correlation id.
func (c *command) identity() string { return c.publisher("").Identity() }
