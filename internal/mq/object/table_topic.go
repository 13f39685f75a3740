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
	text("DESCR", "description", 64, "A free-text description"),
	text("TOPICSTR", "topic_string", topic.MaxLength, "The topic string, which is the topic's place in the topic tree. It cannot be altered"),
	choice("PUB", "publish", "ASPARENT ENABLED DISABLED", "Whether applications may publish on the topic"),
	choice("SUB", "subscribe", "ASPARENT ENABLED DISABLED", "Whether new subscriptions to the topic may be made"),
	choice("DURSUB", "durable_subscriptions", "ASPARENT YES NO", "Whether new subscriptions may be durable"),
	number("DEFPRTY", "default_priority", 0, 9, 0, "The priority of a publication that is published without one").or(AsParent).initially(AsParent),
	choice("DEFPSIST", "default_persistent", "ASPARENT YES NO", "Whether a publication is persistent if the application does not specify"),
	number("CAPEXPRY", "expiry_cap", 1, unlimited, 0, "The longest expiry time that a publication may have, in tenths of a second").or("ASPARENT NOLIMIT").initially(AsParent),
	choice("PMSGDLV", "persistent_delivery", deliveries, "Which subscribers must be able to receive a persistent publication, or else it fails and none receives it: all, all durable ones, or (ALLAVAIL) none in particular"),
	choice("NPMSGDLV", "nonpersistent_delivery", deliveries, "As PMSGDLV, for a non-persistent publication"),
	choice("USEDLQ", "use_dead_letter_queue", "ASPARENT YES NO", "Whether a copy that cannot be delivered to a subscriber's queue goes to the dead-letter queue"),
	choice("WILDCARD", "wildcard", "PASSTHRU BLOCK", "With BLOCK, a wildcard subscription above this topic does not get the publications on or below it"),
	objectName("MDURMDL", "durable_model", "The model queue for the managed queues of durable subscriptions"),
	objectName("MNDURMDL", "nondurable_model", "The model queue for the managed queues of non-durable subscriptions"),

	choice("PUBSCOPE", "publish_scope", "ASPARENT ALL QMGR", "Whether publications go to other queue managers"),
	choice("SUBSCOPE", "subscribe_scope", "ASPARENT ALL QMGR", "Whether subscriptions get publications from other queue managers"),
	objectName("CLUSTER", "cluster", "The cluster whose members share this topic and those below it"),
	choice("CLROUTE", "cluster_route", "DIRECT TOPICHOST", "Whether publications go straight to the subscribers' members, or through a member that defines the topic"),
	choice("PROXYSUB", "proxy_subscription", "FIRSTUSE FORCE", "With FORCE, other queue managers send every publication here, even if no subscription matches it"),
	choice("MCAST", "multicast", "ASPARENT DISABLED ENABLED ONLY", "Whether non-persistent publications cross the cluster by multicast").
		keeping("ONLY", safer, "it acts as ENABLED, and persistent publications still go by channel"),
	objectName("COMMINFO", "comminfo", "The COMMINFO object that names the multicast group"),

	choice("DEFPRESP", "default_put_response", "ASPARENT SYNC ASYNC", "Whether a client waits for the result of publishing").kept(tuning, "each client decides that"),
	text("CUSTOM", "custom", 128, "Settings for features that have no attribute of their own").kept(absentFeature, noCustom).
		exceptMatching(mentionsCap, "CAPEXPRY(n)", Refused, useExpiryCap),
}

var subTable = []Attribute{
	text("TOPICSTR", "topic_string", topic.MaxLength, "The topic string to subscribe to, with any wildcards. If TOPICOBJ is set, this is appended to its topic string"),
	objectName("TOPICOBJ", "topic", "The topic object whose topic string the subscription starts from"),
	choice("WSCHEMA", "wildcard_scheme", "TOPIC CHAR", "The wildcard scheme: with TOPIC, # and + match levels; with CHAR, * and ? match characters"),
	text("SELECTOR", "selector", 10240, "A JMS selector that publications must match"),
	choice("DESTCLAS", "destination_class", "PROVIDED MANAGED", "With PROVIDED, publications go to DEST. With MANAGED, they go to a queue that is created and deleted with the subscription"),
	objectName("DEST", "destination", "The queue that receives the publications"),
	objectName("DESTQMGR", "destination_queue_manager", "The queue manager that holds DEST"),
	text("DESTCORL", "destination_correlation_id", 48, "A correlation id, in hexadecimal, that replaces the publisher's").checkedBy(checkHexID),
	number("EXPIRY", "expiry", 0, unlimited, 0, "The time from the subscription's creation until it is deleted, in tenths of a second").or("UNLIMITED").initially("UNLIMITED"),
	number("PUBPRTY", "publication_priority", 0, 9, 0, "The priority of the messages sent to the subscriber: a number, the publisher's (ASPUB) or the queue's default (ASQDEF)").or("ASPUB ASQDEF").initially("ASPUB"),
	toggle("REQONLY", "on_request_only", yesNo, false, "Whether the subscriber gets only the retained publications that it asks for with ReqUpdate"),
	choice("SUBSCOPE", "scope", "ALL QMGR", "Whether the subscription gets publications from other queue managers"),
	text("USERDATA", "user_data", 10240, "Free text for the application's own use"),

	number("SUBLEVEL", "level", 0, 9, 1, "The subscription's level among those that intercept publications").refused("no subscription intercepts another's publications"),
	choice("PSPROP", "properties", "MSGPROP NONE COMPAT RFH2", "How publish/subscribe properties are added to the messages sent to the subscriber").kept(absentFeature, "the topic is always in the descriptor, and the body is never changed"),
	text("PUBACCT", "accounting_token", 64, "The accounting token of the messages sent to the subscriber").kept(reporting, publishersContext),
	text("PUBAPPID", "application_identity", 32, "The application identity data of the messages sent to the subscriber").refused(publishersContext + ". Tell subscriptions apart by DESTCORL"),
	text("SUBUSER", "user", 255, "The user who owns the subscription, and may get from its managed queue"),
	choice("VARUSER", "variable_user", "ANY FIXED", "With ANY, another user who has the authority RESUME may open the subscription. With FIXED, only SUBUSER and administrators may"),
}

const publishersContext = "copies keep the publisher's context"

var comminfoTable = []Attribute{
	text("DESCR", "description", 64, "A free-text description"),
	choice("TYPE", "type", "MULTICAST", "The type of communication"),
	text("GRPADDR", "group_address", 264, "The IPv4 address of the multicast group").initially("239.0.0.0").checkedBy(checkGroup),
	number("PORT", "port", 1, 65535, 1415, "The group's UDP port. It cannot be 1414, IBM MQ's default, where gossip uses that port"),
	number("MSGHIST", "history", 0, unlimited, 100, "How many kilobytes of sent publications are kept for retransmission. At most 256 MiB is used"),
	number("MCHBINT", "heartbeat_interval", 0, 999999, 2000, "The longest time between a sender's heartbeats, in milliseconds"),

	toggle("BRIDGE", "bridge", enabledDisabled, true, "Whether publications from applications that do not use multicast are multicast").kept(absentFeature, "queue managers multicast, and clients do not; only a topic's MCAST turns multicast on"),
	choice("NSUBHIST", "new_subscriber_history", "NONE ALL", "Whether a new subscriber gets the publications that are kept for retransmission").refused("a new subscriber gets only what is sent from then on. Use retained publications"),
	number("CCSID", "ccsid", 0, 65535, 0, "The character set in which publications are sent").or("ASPUB").initially("ASPUB").refused(unconverted),
	choice("ENCODING", "encoding", "ASPUB NORMAL REVERSED S390 TNS", "The encoding in which publications are sent").refused(unconverted),
	choice("MCPROP", "properties", "ALL REPLY USER NONE COMPAT", "Which message properties are sent").refused(unconverted),
	choice("COMMEV", "events", "DISABLED ENABLED EXCEPTION", "Whether event messages are written").kept(reporting, noEvents),
	number("MONINT", "monitor_interval", 0, unlimited, 60, "The time between event messages, in seconds").kept(reporting, noEvents),
}

const unconverted = "publications would be sent as they are, with all their properties. Change them in the application"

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
