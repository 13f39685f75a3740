package object

import (
	"slices"
	"strings"
)

// Layout says how a form presents an attribute. It has no bearing on what the attribute accepts.
type Layout struct {
	Label string
	// Group is the heading under which the attribute goes. It is blank for one that is commonly set, and so comes first.
	Group string
	// Required marks an attribute that Validate wants a value for, and Fixed one that cannot change once the object exists.
	Required, Fixed bool
}

// groups has the keywords under each heading.
var groups = []struct{ heading, keywords string }{
	{"Delivery", "DEFPRTY DEFPSIST MSGDLVSQ NPMCLASS CAPEXPRY PMSGDLV NPMSGDLV USEDLQ NPMSPEED PUBPRTY REQONLY DESTQMGR DESTCORL STREAMQ STRMQOS"},
	{"Consumers", "SHARE DEFSOPT BOTHRESH BOQNAME"},
	{"Subscriptions", "DURSUB WILDCARD MDURMDL MNDURMDL WSCHEMA EXPIRY"},
	{"Limits", "MAXMSGL MAXFSIZE MAXUMSGS MAXHANDS MAXPROPL MAXINST MAXINSTC"},
	{"Cluster", "CLUSNL REPOSNL DEFBIND CLWLRANK CLWLPRTY CLWLWGHT CLWLUSEQ CLWLCONS CLWLGET CLWLMRUC NETPRTY"},
	{"Distribution", "PUBSCOPE SUBSCOPE CLROUTE PROXYSUB MCAST COMMINFO"},
	{"Publish/subscribe", "PSMODE PSCLUS PSRTYCNT PARENT"},
	{"Triggering", "TRIGGER TRIGTYPE TRIGDPTH TRIGMPRI TRIGDATA TRIGINT INITQ PROCESS"},
	{"Batches", "BATCHSZ BATCHLIM BATCHINT SEQWRAP"},
	{"Connection", "TRPTYPE HBINT DISCINT COMPHDR COMPMSG"},
	{"Retries", "SHORTRTY SHORTTMR LONGRTY LONGTMR MRRTY MRTMR"},
	{"Security", "MCAUSER PUTAUT SSLCIPH SSLPEER SSLCAUTH CHLAUTH CONNAUTH SUBUSER VARUSER OWNER"},
	{"Events", "QDEPTHHI QDEPTHLO QDPHIEV QDPLOEV QDPMAXEV AUTHOREV CHLEV CMDEV CONFIGEV INHIBTEV LOCALEV PERFMEV REMOTEEV SSLEV STRSTPEV"},
}

// labels has the attributes whose names do not read as words.
var labels = map[string]string{
	"put": "Puts", "get": "Gets", "topic": "Topic object", "comminfo": "Multicast group", "stdout": "Standard output", "stderr": "Standard error",
	"default_persistent": "Persistent by default", "conname": "Servers", "seccomm": "TLS", "ldapuser": "Account", "ldappwd": "Password",
	"basednu": "Base of users", "classusr": "Class of users", "usrfield": "Login field", "shortusr": "User name field",
	"authormd": "Group search", "basedng": "Base of groups", "classgrp": "Class of groups", "grpfield": "Group name field",
	"findgrp": "Membership field", "nestgrp": "Nested groups", "ocspurl": "OCSP responder",
}

var spelling = strings.NewReplacer(
	" tls ", " TLS ", " ip ", " IP ", " amqp ", " AMQP ", " spx ", " SPX ", " ccsid ", " CCSID ", " netbios ", " NetBIOS ", "fips ", "FIPS ",
	" pubsub ", " pub/sub ", " nonpersistent ", " non-persistent ", " nondurable ", " non-durable ", " dead letter ", " dead-letter ",
)

// LayoutOf takes one of d's attributes.
func (d Definition) LayoutOf(a *Attribute) Layout {
	return Layout{
		Label: labelOf(a), Group: d.groupOf(a), Required: d.requires(a),
		Fixed: d.Type() == Topic && a.Keyword == TopicString.keyword || a.Keyword == DestinationClass.keyword,
	}
}

func labelOf(a *Attribute) string {
	if label, given := labels[a.Name]; given {
		return label
	}
	words := strings.TrimSpace(spelling.Replace(" " + strings.ReplaceAll(a.Name, "_", " ") + " "))
	return strings.ToUpper(words[:1]) + words[1:]
}

func (d Definition) groupOf(a *Attribute) string {
	isKeyword := func(other Attribute) bool { return other.Keyword == a.Keyword }
	if d.Type() == AuthInfo && slices.ContainsFunc(directoryTable, isKeyword) {
		return "LDAP directory"
	}
	for _, group := range groups {
		if slices.Contains(strings.Fields(group.keywords), a.Keyword) {
			return group.heading
		}
	}
	return ""
}

func (d Definition) requires(a *Attribute) bool {
	switch kind := ChannelType.Of(d); a.Keyword {
	case ConnName.keyword:
		return kind.needsConnName()
	case XmitQ.keyword:
		return kind.needsXmitQ()
	}
	return d.Type() == Topic && a.Keyword == TopicString.keyword
}
