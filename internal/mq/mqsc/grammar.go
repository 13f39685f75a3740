package mqsc

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

var verbSynonyms = map[string]string{
	"DEF": "DEFINE", "ALT": "ALTER", "DIS": "DISPLAY", "STA": "START", "REF": "REFRESH", "RES": "RESOLVE",
}

var typeSynonyms = map[string]string{
	"Q": "QUEUE", "QL": "QLOCAL", "QR": "QREMOTE", "QA": "QALIAS", "QM": "QMODEL", "QC": "QCLUSTER", "QS": "QSTATUS",
	"CHL": "CHANNEL", "CHS": "CHSTATUS", "PRO": "PROCESS", "NL": "NAMELIST", "LSTR": "LISTENER", "TPS": "TPSTATUS", "APS": "APSTATUS",
}

const definable = "QLOCAL QREMOTE QALIAS QMODEL CHANNEL PROCESS NAMELIST LISTENER SERVICE TOPIC SUB AUTHINFO COMMINFO"

// commandTypes lists IBM MQ's commands by verb. One that has no rule is valid, but not supported.
var commandTypes = map[string][]string{
	"DEFINE": strings.Fields(definable),
	"ALTER":  strings.Fields(definable + " QMGR CLUSTER"),
	"DELETE": strings.Fields(definable + " AUTHREC POLICY"),
	"DISPLAY": strings.Fields(definable + " QUEUE QMGR QMSTATUS QSTATUS CHSTATUS CLUSTER CLUSQMGR QCLUSTER CONN APSTATUS LSSTATUS SVSTATUS" +
		" TPSTATUS SBSTATUS TCLUSTER PUBSUB CHLAUTH AUTHREC AUTHSERV ENTAUTH POLICY SHARED CHINIT"),
	"CLEAR":   {"QLOCAL", "TOPICSTR"},
	"START":   {"CHANNEL", "LISTENER", "SERVICE", "CHINIT"},
	"STOP":    {"CHANNEL", "LISTENER", "SERVICE", "CONN"},
	"PING":    {"QMGR", "CHANNEL"},
	"PURGE":   {"CHANNEL"},
	"RESET":   {"CHANNEL", "CLUSTER", "QMGR", "QSTATS"},
	"RESOLVE": {"CHANNEL"},
	"REFRESH": {"CLUSTER", "SECURITY", "QMGR"},
	"SUSPEND": {"QMGR"},
	"RESUME":  {"QMGR"},
	"SET":     {"CHLAUTH", "AUTHREC", "POLICY", "LOG"},
}

// whyUnsupported has, by type of object, the end of the sentence that says that a command is not supported.
var whyUnsupported = map[string]string{
	"AUTHSERV": ", which has one authorization service: see DISPLAY AUTHREC",
	"POLICY":   ", which neither signs nor encrypts messages",
}

var rules = withSharing(slices.Concat(queueRules(), channelRules, qmgrRules, clusterRules, otherObjectRules(), runningRules, topicRules(), securityRules()))

const channelKinds = "SDR RCVR SVR RQSTR CLUSSDR CLUSRCVR SVRCONN CLNTCONN AMQP"

var (
	queueTypes   = []object.Type{object.QLocal, object.QRemote, object.QAlias, object.QModel}
	channelTypes = []object.Type{object.Channel, object.ClientChannel}

	replace     = flagOption("REPLACE")
	like        = nameOption("LIKE")
	force       = flagOption("FORCE")
	ignoreState = wordOption("IGNSTATE", "YES NO")
	channelKind = wordOption("CHLTYPE", channelKinds).refusing("MQTT", "Ferry does not speak MQTT")
	anyKind     = wordOption("CHLTYPE", "ALL "+channelKinds).refusing("MQTT", "Ferry does not speak MQTT").alias("TYPE")
	inCluster   = nameOption("CLUSTER")
	inNamelist  = nameOption("CLUSNL")
	deleting    = []option{ignoreState, wordOption("AUTHREC", "YES NO")}
)

func queueRules() []*rule {
	shows := strings.Fields("QUEUE TYPE CURDEPTH IPPROCS OPPROCS CLUSQMGR CLUSQT QMID CLUSDATE CLUSTIME")
	dates := strings.Fields("ALTDATE ALTTIME CRDATE CRTIME")
	selectors := []option{inCluster, inNamelist, flagOption("CLUSINFO"), wordOption("TARGTYPE", "ALL QUEUE TOPIC")}
	purging := slices.Concat(deleting, []option{flagOption("PURGE")})
	all := []*rule{
		{verb: "CLEAR", objectType: "QLOCAL"},
		{verb: "RESET", objectType: "QSTATS", name: genericName},
		{verb: "DELETE", objectType: "QUEUE", types: queueTypes, options: purging},
		{verb: "DISPLAY", objectType: "QUEUE", name: genericName, types: queueTypes, shows: slices.Concat(shows, dates),
			options: slices.Concat(selectors, []option{wordOption("TYPE", "ALL QLOCAL QREMOTE QALIAS QMODEL QCLUSTER").alias("QTYPE")})},
		{verb: "DISPLAY", objectType: "QCLUSTER", name: genericName, types: queueTypes, shows: shows, notRecorded: dates, options: []option{inCluster}},
		{verb: "DISPLAY", objectType: "QSTATUS", name: genericName,
			options: []option{wordOption("TYPE", "QUEUE HANDLE CLUSTER"), wordOption("OPENTYPE", "ALL INPUT OUTPUT")},
			shows: strings.Fields("QUEUE TYPE CURDEPTH IPPROCS OPPROCS UNCOM MSGAGE LPUTDATE LPUTTIME LGETDATE LGETTIME MONITOR" +
				" APPLTAG APPLTYPE CONNAME USERID CONN INPUT OUTPUT BROWSE CLUSQMGR LASTERR MISSED" +
				" APPLDESC CHANNEL HSTATE INQUIRE SET QMURID URID URTYPE UOWPUTS UOWGETS MONQ QTIME HIQDEPTH MSGSIN MSGSOUT RESETINT"),
			notRecorded: strings.Fields("MEDIALOG CURFSIZE CURMAXFS PID TID ASTATE")},
	}
	for _, t := range queueTypes {
		name, types, deleteOptions := string(t), []object.Type{t}, deleting
		if t == object.QLocal {
			deleteOptions = purging
		}
		all = append(all,
			&rule{verb: "DEFINE", objectType: name, types: types, options: []option{replace, like}},
			&rule{verb: "ALTER", objectType: name, types: types, options: []option{force}},
			&rule{verb: "DELETE", objectType: name, types: types, options: deleteOptions},
			&rule{verb: "DISPLAY", objectType: name, name: genericName, types: types, shows: slices.Concat(shows, dates), options: selectors},
		)
	}
	return all
}

const wholeChannel = "STOP acts on every instance of the channel"

var channelRules = []*rule{
	{verb: "DEFINE", objectType: "CHANNEL", types: channelTypes, options: []option{channelKind.alias("TYPE"), replace, like}, needs: [][]string{{"CHLTYPE", "LIKE"}}},
	{verb: "ALTER", objectType: "CHANNEL", types: channelTypes, options: []option{channelKind.alias("TYPE")}},
	{verb: "DELETE", objectType: "CHANNEL", types: channelTypes, options: []option{anyKind, wordOption("CHLTABLE", "QMTBL QMGRTBL CLNTTBL"), ignoreState}},
	{verb: "DISPLAY", objectType: "CHANNEL", name: genericName, types: channelTypes, options: []option{anyKind},
		shows: strings.Fields("CHANNEL ALTDATE ALTTIME"), notRecorded: []string{"RESETSEQ"}},
	{verb: "START", objectType: "CHANNEL", options: []option{ignoreState}},
	{verb: "STOP", objectType: "CHANNEL", options: []option{
		wordOption("MODE", "QUIESCE FORCE TERMINATE"), wordOption("STATUS", "STOPPED INACTIVE"), ignoreState,
		nameOption("CONNAME").refusing("", wholeChannel), nameOption("QMNAME").refusing("", wholeChannel),
	}},
	{verb: "RESET", objectType: "CHANNEL", options: []option{numberOption("SEQNUM", 1, 999_999_999)}},
	{verb: "PING", objectType: "CHANNEL", options: []option{numberOption("DATALEN", 16, 32768)}},
	{verb: "RESOLVE", objectType: "CHANNEL", options: []option{wordOption("ACTION", "COMMIT BACKOUT")}, needs: [][]string{{"ACTION"}}},
	{verb: "DISPLAY", objectType: "CHSTATUS", name: genericName,
		options: []option{
			anyKind, nameOption("CONNAME"), nameOption("XMITQ"), flagOption("CURRENT"),
			flagOption("SAVED"), // The current status includes what is saved, such as a batch in doubt.
		},
		shows: strings.Fields("CHANNEL CHLTYPE CONNAME RQMNAME STATUS XMITQ XQMSGSA MSGS BATCHES BYTSSENT BYTSRCVD CURSEQNO BATCHSZ HBINT INDOUBT CURMSGS" +
			" SHORTRTS LONGRTS CHSTADA CHSTATI LSTMSGDA LSTMSGTI LASTERR MCAUSER SSLPEER MONITOR NPMSPEED COMPHDR COMPMSG" +
			" SUBSTATE LSTSEQNO LOCLADDR MCASTAT STOPREQ XQTIME RAPPLTAG SECPROT SSLCIPH SSLCERTI"),
		notRecorded: strings.Fields("BUFSSENT BUFSRCVD CURLUWID LSTLUWID JOBNAME MONCHL STATCHL NETTIME" +
			" XBATCHSZ EXITTIME COMPRATE COMPTIME RPRODUCT RVERSION SSLKEYDA SSLKEYTI SSLRKEYS CURSHCNV MAXSHCNV")},
}

var qmgrRules = []*rule{
	{verb: "ALTER", objectType: "QMGR", name: noName, types: []object.Type{object.QMgr}, options: []option{force}},
	{verb: "PING", objectType: "QMGR", name: noName},
	{verb: "DISPLAY", objectType: "QMGR", name: noName, types: []object.Type{object.QMgr},
		shows:  strings.Fields("QMNAME QMID MAXPRTY SYNCPT ALTDATE ALTTIME CRDATE CRTIME CMDLEVEL COMMANDQ DISTL PLATFORM VERSION PRODUCT ADVCAP AMQPCAP SPLCAP XRCAP"),
		groups: strings.Fields("SYSTEM EVENT CHINIT CLUSTER PUBSUB")},
	{verb: "DISPLAY", objectType: "QMSTATUS", name: noName,
		shows:       strings.Fields("QMNAME STATUS STARTDA STARTTI CONNS CHINIT CMDSERV HOSTNAME STANDBY"),
		notRecorded: strings.Fields("INSTDESC INSTNAME INSTPATH LDAPCONN CURRLOG RECLOG MEDIALOG LOGPATH LOGINUSE LOGUTIL")},
}

var clusterRules = []*rule{
	{verb: "SUSPEND", objectType: "QMGR", name: noName, needs: [][]string{{"CLUSTER", "CLUSNL"}}, excludes: []string{"CLUSTER", "CLUSNL"},
		options: []option{inCluster, inNamelist, wordOption("MODE", "QUIESCE FORCE")}},
	{verb: "RESUME", objectType: "QMGR", name: noName, needs: [][]string{{"CLUSTER", "CLUSNL"}}, excludes: []string{"CLUSTER", "CLUSNL"},
		options: []option{inCluster, inNamelist}},
	{verb: "RESET", objectType: "CLUSTER", needs: [][]string{{"ACTION"}, {"QMNAME", "QMID"}}, excludes: []string{"QMNAME", "QMID"},
		options: []option{wordOption("ACTION", "FORCEREMOVE"), nameOption("QMNAME"), nameOption("QMID"), wordOption("QUEUES", "YES NO")}},
	{verb: "REFRESH", objectType: "CLUSTER", name: genericName,
		options: []option{wordOption("REPOS", "NO YES").withoutEffect("NO", "Ferry finds the full repositories again by itself")}},
	{verb: "ALTER", objectType: "CLUSTER", options: []option{nameOption("BALANCE").list()}},
	{verb: "DISPLAY", objectType: "CLUSTER", name: genericName, shows: strings.Fields("CLUSTER BALANCE")},
	{verb: "DISPLAY", objectType: "APSTATUS", name: anyText, options: []option{wordOption("TYPE", "APPL QMGR LOCAL")},
		shows: strings.Fields("APPLNAME TYPE BALANCED CLUSTER COUNT MOVCOUNT CONSUMERS ACTIVE BALSTATE QMID QMNAME" +
			" CONNS CONNTAG IMMCOUNT IMMDATE IMMDESC IMMREASN IMMTIME INPUT MOVABLE"),
		notRecorded: strings.Fields("LMSGDATE LMSGTIME BALOPTS BALTMOUT BALTYPE")},
	{verb: "DISPLAY", objectType: "CLUSQMGR", name: genericName, types: []object.Type{object.Channel},
		options:     []option{inCluster, nameOption("CHANNEL")},
		shows:       strings.Fields("CLUSQMGR CHANNEL QMID QMTYPE DEFTYPE STATUS SUSPEND CLUSDATE CLUSTIME LIVENESS"),
		notRecorded: strings.Fields("ALTDATE ALTTIME VERSION")},
}

func otherObjectRules() []*rule {
	var all []*rule
	for _, t := range []object.Type{object.Process, object.Namelist, object.Listener, object.Service, object.CommInfo, object.AuthInfo} {
		name, types := string(t), []object.Type{t}
		display := &rule{verb: "DISPLAY", objectType: name, name: genericName, types: types, shows: []string{name, "ALTDATE", "ALTTIME"}}
		switch t {
		case object.Namelist:
			display.shows = append(display.shows, "NAMCOUNT")
		case object.AuthInfo:
			display.options = []option{wordOption("AUTHTYPE", "ALL IDPWOS IDPWLDAP CRLLDAP OCSP")}
		case object.Listener:
			display.options = []option{wordOption("TRPTYPE", "ALL TCP LU62 NETBIOS SPX")}
		}
		all = append(all, display,
			&rule{verb: "DEFINE", objectType: name, types: types, options: []option{replace, like}},
			&rule{verb: "ALTER", objectType: name, types: types},
			&rule{verb: "DELETE", objectType: name, types: types, options: deleting},
		)
	}
	return all
}

// runningRules are the commands for listeners, services and connections.
var runningRules = []*rule{
	{verb: "START", objectType: "LISTENER", defaultName: object.New(object.Listener, "").Template(), options: []option{ignoreState}},
	{verb: "STOP", objectType: "LISTENER", options: []option{ignoreState}},
	{verb: "DISPLAY", objectType: "LSSTATUS", name: genericName, types: []object.Type{object.Listener},
		shows: strings.Fields("LISTENER STATUS PID STARTDA STARTTI")},
	{verb: "START", objectType: "SERVICE", options: []option{ignoreState}},
	{verb: "STOP", objectType: "SERVICE", options: []option{ignoreState}},
	{verb: "DISPLAY", objectType: "SVSTATUS", name: genericName, types: []object.Type{object.Service},
		shows: strings.Fields("SERVICE STATUS PID STARTDA STARTTI")},
	{verb: "START", objectType: "CHINIT", name: noName,
		options: []option{nameOption("INITQ").withoutEffect(object.ChannelInitQ, "triggers start channels only through "+object.ChannelInitQ)}},
	{verb: "STOP", objectType: "CONN", options: []option{nameOption("EXTCONN")}},
	{verb: "DISPLAY", objectType: "CONN", name: genericName,
		options: []option{wordOption("TYPE", "CONN HANDLE ALL *"), nameOption("EXTCONN")},
		shows: strings.Fields("CONN TYPE APPLTAG APPLTYPE CONNAME USERID PROTOCOL STARTDA STARTTI OBJNAME OBJTYPE OPENOPTS HSTATE SUBNAME TOPICSTR" +
			" EXTCONN CHANNEL APPLDESC CLIENTID UOWSTATE UOWSTDA UOWSTTI URTYPE QMURID EXTURID UOWID UOWPUTS UOWGETS"),
		notRecorded: strings.Fields("PID TID ASTATE CONNOPTS CONNTAG UOWLOG UOWLOGDA UOWLOGTI READA DEST DESTQMGR SUBID")},
}
