package object

import (
	"slices"
	"strings"
)

// form is a set of the schemas that share a table, with a bit for each type of queue and each kind of channel.
type form uint32

const (
	localQueue form = 1 << iota
	remoteQueue
	aliasQueue
	modelQueue
	sender
	receiver
	server
	requester
	clusterSender
	clusterReceiver
	serverConn
	clientConn
	amqpChannel
)

// schema is the attributes of one type of object, or of one kind of channel.
type schema struct {
	typ      Type
	kind     ChannelKind
	form     form        // zero if it has a table of its own
	template string      // the SYSTEM object from which DEFINE takes omitted attributes
	table    []Attribute // the rows with no forms, or with this form, apply

	attributes []*Attribute
	defaults   []Value
	slots      map[string]int // by keyword, synonym and name, in upper case
}

var schemas = compile([]*schema{
	{typ: QMgr, table: qmgrTable},
	{typ: QLocal, form: localQueue, table: queueTable, template: "SYSTEM.DEFAULT.LOCAL.QUEUE"},
	{typ: QRemote, form: remoteQueue, table: queueTable, template: "SYSTEM.DEFAULT.REMOTE.QUEUE"},
	{typ: QAlias, form: aliasQueue, table: queueTable, template: "SYSTEM.DEFAULT.ALIAS.QUEUE"},
	{typ: QModel, form: modelQueue, table: queueTable, template: "SYSTEM.DEFAULT.MODEL.QUEUE"},
	{typ: Channel, kind: Sender, form: sender, table: channelTable, template: "SYSTEM.DEF.SENDER"},
	{typ: Channel, kind: Receiver, form: receiver, table: channelTable, template: "SYSTEM.DEF.RECEIVER"},
	{typ: Channel, kind: ClusterSender, form: clusterSender, table: channelTable, template: "SYSTEM.DEF.CLUSSDR"},
	{typ: Channel, kind: ClusterReceiver, form: clusterReceiver, table: channelTable, template: "SYSTEM.DEF.CLUSRCVR"},
	{typ: Channel, kind: Server, form: server, table: channelTable, template: "SYSTEM.DEF.SERVER"},
	{typ: Channel, kind: Requester, form: requester, table: channelTable, template: "SYSTEM.DEF.REQUESTER"},
	{typ: Channel, kind: ServerConn, form: serverConn, table: channelTable, template: DefaultHTTPChannel},
	{typ: ClientChannel, kind: ClientConn, form: clientConn, table: channelTable, template: "SYSTEM.DEF.CLNTCONN"},
	{typ: Channel, kind: AMQP, form: amqpChannel, table: channelTable, template: DefaultAMQPChannel},
	{typ: Process, table: processTable, template: "SYSTEM.DEFAULT.PROCESS"},
	{typ: Namelist, table: namelistTable, template: "SYSTEM.DEFAULT.NAMELIST"},
	{typ: Listener, table: listenerTable, template: "SYSTEM.DEFAULT.LISTENER.TCP"},
	{typ: Service, table: serviceTable, template: "SYSTEM.DEFAULT.SERVICE"},
	{typ: Topic, table: topicTable, template: "SYSTEM.DEFAULT.TOPIC"},
	{typ: Sub, table: subTable, template: "SYSTEM.DEFAULT.SUB"},
	{typ: CommInfo, table: comminfoTable, template: "SYSTEM.DEFAULT.COMMINFO.MULTICAST"},
	{typ: AuthInfo, table: authInfoTable, template: defaultAuthInfoPrefix + "IDPWOS"},
})

func compile(all []*schema) []*schema {
	for _, s := range all {
		s.slots = make(map[string]int)
		for _, row := range s.table {
			if row.forms == 0 || row.forms&s.form != 0 {
				s.add(row)
			}
		}
	}
	return all
}

func (s *schema) add(a Attribute) {
	if a.Keyword == channelTypeAttribute.Keyword {
		a = a.initially(string(s.kind))
	}
	for _, name := range []string{a.Keyword, a.synonym, strings.ToUpper(a.Name)} {
		if name != "" {
			s.slots[name] = len(s.attributes)
		}
	}
	s.attributes = append(s.attributes, &a)
	s.defaults = append(s.defaults, a.Default)
}

// findSchema returns nil if there is none. kind is empty for all but channels.
func findSchema(t Type, kind ChannelKind) *schema {
	if i := slices.IndexFunc(schemas, func(s *schema) bool { return s.typ == t && s.kind == kind }); i >= 0 {
		return schemas[i]
	}
	return nil
}

// label names the schema as MQSC does: QLOCAL, or CHLTYPE(SDR).
func (s *schema) label() string {
	if s.kind != "" {
		return "CHLTYPE(" + string(s.kind) + ")"
	}
	return string(s.typ)
}

// spellings lists the attributes in the style of name: MQSC keywords if it is in upper case, else HCL's names.
func (s *schema) spellings(name string) []string {
	var words []string
	for _, a := range s.attributes {
		switch {
		case a.ReadOnly:
		case name != strings.ToUpper(name):
			words = append(words, a.Name, strings.ToLower(a.Keyword))
		case a.Kind == Flag:
			words = append(words, a.Keyword, "NO"+a.Keyword)
		default:
			words = append(words, a.Keyword)
		}
	}
	return words
}
