package object

import (
	"encoding/hex"
	"net/netip"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

const deliveries = "ASPARENT ALL ALLDUR ALLAVAIL"

var topicTable = []Attribute{
	text("DESCR", "description", 64, "A description"),
	text("TOPICSTR", "topic_string", topic.MaxLength, "Its place in the topic tree, which cannot change"),
	choice("PUB", "publish", "ASPARENT ENABLED DISABLED", "Whether applications may publish"),
	choice("SUB", "subscribe", "ASPARENT ENABLED DISABLED", "Whether new subscriptions may be made"),
	choice("DURSUB", "durable_subscriptions", "ASPARENT YES NO", "Whether new subscriptions may be durable"),
	number("DEFPRTY", "default_priority", 0, 9, 0, "The priority of a publication that states none").or(AsParent).initially(AsParent),
	choice("DEFPSIST", "default_persistent", "ASPARENT YES NO", "Whether a publication that does not say is persistent"),
	number("CAPEXPRY", "expiry_cap", 1, unlimited, 0, "The longest life of a publication, in tenths of a second").or("ASPARENT NOLIMIT").initially(AsParent),
	choice("PMSGDLV", "persistent_delivery", deliveries, "The subscribers that a persistent publication must reach, or else reach none"),
	choice("NPMSGDLV", "nonpersistent_delivery", deliveries, "The same for a non-persistent publication"),
	choice("USEDLQ", "use_dead_letter_queue", "ASPARENT YES NO", "Whether a copy that another subscriber cannot take becomes a dead letter"),
	choice("WILDCARD", "wildcard", "PASSTHRU BLOCK", "With BLOCK, wildcards above this topic match nothing in it"),
	objectName("MDURMDL", "durable_model", "The model of durable subscriptions' managed queues"),
	objectName("MNDURMDL", "nondurable_model", "The model of non-durable subscriptions' managed queues"),

	choice("PUBSCOPE", "publish_scope", "ASPARENT ALL QMGR", "Whether publications go to other queue managers"),
	choice("SUBSCOPE", "subscribe_scope", "ASPARENT ALL QMGR", "Whether subscriptions get publications from other queue managers"),
	objectName("CLUSTER", "cluster", "The cluster whose members share this topic and those below it"),
	choice("CLROUTE", "cluster_route", "DIRECT TOPICHOST", "Whether publications go straight to the subscribers' members, or through a member that defines the topic"),
	choice("PROXYSUB", "proxy_subscription", "FIRSTUSE FORCE", "With FORCE, other queue managers send every publication here, wanted or not"),
	choice("MCAST", "multicast", "ASPARENT DISABLED ENABLED ONLY", "Whether non-persistent publications cross the cluster by multicast").
		except("ONLY", Kept, "it acts as ENABLED, and persistent publications still go by channel"),
	objectName("COMMINFO", "comminfo", "The COMMINFO object that names the multicast group"),

	choice("DEFPRESP", "default_put_response", "ASPARENT SYNC ASYNC", "Whether a client waits for the outcome of a publication").kept("each client decides that"),
	text("CUSTOM", "custom", 128, "Attributes of new features").kept(noCustom),
}

var subTable = []Attribute{
	text("TOPICSTR", "topic_string", topic.MaxLength, "The topics, with any wildcards; below TOPICOBJ's, if that is set"),
	objectName("TOPICOBJ", "topic", "A topic object"),
	choice("WSCHEMA", "wildcard_scheme", "TOPIC CHAR", "Whether the wildcards are # and + by level, or * and ? by character"),
	text("SELECTOR", "selector", 10240, "A JMS selector that publications must meet"),
	choice("DESTCLAS", "destination_class", "PROVIDED MANAGED", "Whether publications go to DEST, or to a queue that comes and goes with the subscription"),
	objectName("DEST", "destination", "The queue that gets the publications"),
	objectName("DESTQMGR", "destination_queue_manager", "Its queue manager"),
	text("DESTCORL", "destination_correlation_id", 48, "In hexadecimal, a correlation id that replaces the publisher's").checkedBy(checkHexID),
	number("EXPIRY", "expiry", 0, unlimited, 0, "Tenths of a second from its making until it is deleted").or("UNLIMITED").initially("UNLIMITED"),
	number("PUBPRTY", "publication_priority", 0, 9, 0, "The priority of the copies").or("ASPUB ASQDEF").initially("ASPUB"),
	toggle("REQONLY", "on_request_only", yesNo, false, "Whether it gets only the retained publications that it asks for with ReqUpdate"),
	choice("SUBSCOPE", "scope", "ALL QMGR", "Whether it gets publications from other queue managers"),
	text("USERDATA", "user_data", 10240, "The application's own text"),

	number("SUBLEVEL", "level", 0, 9, 1, "Its place among subscriptions that intercept publications").refused("no subscription intercepts another's publications"),
	choice("PSPROP", "properties", "MSGPROP NONE COMPAT RFH2", "How the topic is added to the copies").kept("the topic is always in the descriptor"),
	text("PUBACCT", "accounting_token", 64, "The accounting token of the copies").kept(publishersContext),
	text("PUBAPPID", "application_identity", 32, "The application identity of the copies").kept(publishersContext),
	text("SUBUSER", "user", 255, "The user who owns it, and may get from its managed queue"),
	choice("VARUSER", "variable_user", "ANY FIXED", "Whether another user may take it over").kept("another user needs the authority RESUME"),
}

const publishersContext = "copies keep the publisher's context"

var comminfoTable = []Attribute{
	text("DESCR", "description", 64, "A description"),
	choice("TYPE", "type", "MULTICAST", "The kind of communication"),
	text("GRPADDR", "group_address", 264, "The IPv4 multicast group").initially("239.0.0.0").checkedBy(checkGroup),
	number("PORT", "port", 1, 65535, 1415, "The group's UDP port. It cannot be IBM MQ's 1414 where gossip uses that"),
	number("MSGHIST", "history", 0, unlimited, 100, "Kilobytes of sent publications that are kept to repair gaps; at most 256 MiB is used"),
	number("MCHBINT", "heartbeat_interval", 0, 999999, 2000, "The most milliseconds between a sender's heartbeats"),

	toggle("BRIDGE", "bridge", enabledDisabled, true, "Whether ordinary publications are multicast").kept("queue managers multicast, and clients do not"),
	choice("NSUBHIST", "new_subscriber_history", "NONE ALL", "Whether a new subscriber gets the history").kept("a new subscriber gets what is sent from then on"),
	number("CCSID", "ccsid", 0, 65535, 0, "The character set of what is sent").or("ASPUB").initially("ASPUB").kept(unconverted),
	choice("ENCODING", "encoding", "ASPUB NORMAL REVERSED S390 TNS", "The encoding of what is sent").kept(unconverted),
	choice("MCPROP", "properties", "ALL REPLY USER NONE COMPAT", "The properties that are sent").kept(unconverted),
	choice("COMMEV", "events", "DISABLED ENABLED EXCEPTION", "Whether to write event messages").kept(noEvents),
	number("MONINT", "monitor_interval", 0, unlimited, 60, "Seconds between event messages").kept(noEvents),
}

const unconverted = "publications are sent as they are"

func checkHexID(text string) error {
	if _, err := hex.DecodeString(text); err != nil {
		return reason.Errorf(reason.AttributeValueError, "DESTCORL takes up to 24 pairs of hexadecimal digits, not %s", Quote(text))
	}
	return nil
}

func checkGroup(text string) error {
	if group, err := netip.ParseAddr(strings.TrimSpace(text)); err != nil || !group.Is4() || !group.IsMulticast() {
		return reason.Errorf(reason.AttributeValueError, "GRPADDR takes one IPv4 multicast address, such as 239.1.2.3, not %s", Quote(text))
	}
	return nil
}
