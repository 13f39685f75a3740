package object

import (
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Type is a kind of object. Its text is part of the stored form.
type Type string

const (
	QMgr    Type = "QMGR"
	QLocal  Type = "QLOCAL"
	QRemote Type = "QREMOTE"
	QAlias  Type = "QALIAS"
	QModel  Type = "QMODEL"
	Channel Type = "CHANNEL"
	// ClientChannel is CHLTYPE(CLNTCONN). It is a type of its own because it usually has the name of a SVRCONN channel.
	ClientChannel Type = "CLNTCONN"
	Process       Type = "PROCESS"
	Namelist      Type = "NAMELIST"
	Listener      Type = "LISTENER"
	Service       Type = "SERVICE"
	Topic         Type = "TOPIC"
	Sub           Type = "SUB"
	CommInfo      Type = "COMMINFO"
	AuthInfo      Type = "AUTHINFO"
)

// Namespace is a set of types whose objects cannot share a name.
type Namespace string

const (
	QMgrs          Namespace = "queue manager"
	Queues         Namespace = "queue"
	Channels       Namespace = "channel"
	ClientChannels Namespace = "client channel"
	Processes      Namespace = "process"
	Namelists      Namespace = "namelist"
	Listeners      Namespace = "listener"
	Services       Namespace = "service"
	Topics         Namespace = "topic"
	Subs           Namespace = "subscription"
	CommInfos      Namespace = "comminfo"
	AuthInfos      Namespace = "authinfo"
)

// Limits on names, in characters.
const (
	MaxNameLength        = 48
	MaxChannelNameLength = 20
)

var types = map[Type]struct {
	namespace  Namespace
	nameLength int
}{
	QMgr:          {QMgrs, MaxNameLength},
	QLocal:        {Queues, MaxNameLength},
	QRemote:       {Queues, MaxNameLength},
	QAlias:        {Queues, MaxNameLength},
	QModel:        {Queues, MaxNameLength},
	Channel:       {Channels, MaxChannelNameLength},
	ClientChannel: {ClientChannels, MaxChannelNameLength},
	Process:       {Processes, MaxNameLength},
	Namelist:      {Namelists, MaxNameLength},
	Listener:      {Listeners, MaxNameLength},
	Service:       {Services, MaxNameLength},
	Topic:         {Topics, MaxNameLength},
	Sub:           {namespace: Subs},
	CommInfo:      {CommInfos, MaxNameLength},
	AuthInfo:      {AuthInfos, MaxNameLength},
}

func (t Type) Namespace() Namespace { return types[t].namespace }

func Namespaces() []Namespace {
	return []Namespace{QMgrs, Queues, Channels, ClientChannels, Processes, Namelists, Listeners, Services, CommInfos, AuthInfos, Topics, Subs}
}

// ChannelKind is a value of CHLTYPE.
type ChannelKind string

const (
	Sender          ChannelKind = "SDR"
	Receiver        ChannelKind = "RCVR"
	Server          ChannelKind = "SVR"
	Requester       ChannelKind = "RQSTR"
	ClusterSender   ChannelKind = "CLUSSDR"
	ClusterReceiver ChannelKind = "CLUSRCVR"
	ServerConn      ChannelKind = "SVRCONN"
	ClientConn      ChannelKind = "CLNTCONN"
	AMQP            ChannelKind = "AMQP"
)

// NeedsStart reports whether a channel of the kind calls its partner only after START CHANNEL. The others run unless stopped.
func (k ChannelKind) NeedsStart() bool { return k == Sender || k == Server || k == Requester }

// ParseChannelKind reads a value of CHLTYPE, in any letter case.
func ParseChannelKind(text string) (ChannelKind, error) {
	if strings.EqualFold(text, "MQTT") {
		return "", reason.Errorf(reason.NotSupported, "CHLTYPE(MQTT) is refused: Ferry does not speak MQTT")
	}
	value, err := channelTypeAttribute.parse([]string{text})
	return ChannelKind(value.text), err
}

func ValidateName(t Type, name string) error {
	if t == Sub {
		return validateSubName(name)
	}
	return validateName(string(t.Namespace()), name, types[t].nameLength)
}

func ValidateClusterName(name string) error { return validateName("cluster", name, MaxNameLength) }

func validateName(noun, name string, limit int) error {
	if name == "" {
		return reason.Errorf(reason.ObjectNameError, "a %s name cannot be blank", noun)
	}
	if problem := nameProblem(name, limit); problem != "" {
		return reason.Errorf(reason.ObjectNameError, "the %s name %s %s", noun, Quote(name), problem)
	}
	return nil
}

// nameProblem says what is wrong with a name, or returns "".
func nameProblem(name string, limit int) string {
	for _, r := range name {
		if !isAlphanumeric(r) && !strings.ContainsRune("./_%", r) {
			return fmt.Sprintf("contains %q; a name may hold only A-Z a-z 0-9 . / _ %%", r)
		}
	}
	if len(name) > limit {
		return fmt.Sprintf("has %d characters; the limit is %d", len(name), limit)
	}
	return ""
}

func isAlphanumeric(r rune) bool {
	return 'A' <= r && r <= 'Z' || 'a' <= r && r <= 'z' || '0' <= r && r <= '9'
}
