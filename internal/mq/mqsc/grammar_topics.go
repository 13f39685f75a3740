package mqsc

import (
	"strings"

	"github.com/ferrymq/ferry/internal/mq/object"
)

func topicRules() []*rule {
	topics, subs := []object.Type{object.Topic}, []object.Type{object.Sub}
	local := wordOption("TYPE", "LOCAL")
	const shown, dates, unshown = "TOPIC TYPE CLUSQMGR CLSTATE", " ALTDATE ALTTIME", "CLUSDATE CLUSTIME QMID"
	ofKind := []option{wordOption("SUBTYPE", "USER ADMIN API PROXY ALL"), wordOption("DURABLE", "ALL YES NO")}
	return []*rule{
		{verb: "DEFINE", objectType: "TOPIC", types: topics, options: []option{replace, like, local}},
		{verb: "ALTER", objectType: "TOPIC", types: topics, options: []option{local}},
		{verb: "DELETE", objectType: "TOPIC", types: topics, options: deleting},
		{verb: "DISPLAY", objectType: "TOPIC", name: genericName, types: topics, shows: strings.Fields(shown + dates), notRecorded: strings.Fields(unshown),
			options: []option{wordOption("TYPE", "ALL LOCAL CLUSTER"), inCluster, flagOption("CLUSINFO")}},
		{verb: "DISPLAY", objectType: "TCLUSTER", name: genericName, types: topics, shows: strings.Fields(shown), notRecorded: strings.Fields(unshown + dates), options: []option{inCluster}},
		{verb: "DISPLAY", objectType: "TPSTATUS", name: topicString, types: topics, options: []option{wordOption("TYPE", "TOPIC SUB PUB")},
			shows: strings.Fields("ADMIN RETAINED SUBCOUNT PUBCOUNT SUBID SUBTYPE DURABLE NUMMSGS LMSGDATE LMSGTIME HANDLES" +
				" QNAME QMNAME CORRELID STREAM REGOPTS REGDATE REGTIME SUBUSER"),
			notRecorded: strings.Fields("ACTCONN LPUBDATE LPUBTIME NUMPUBS MCASTREL RESMDATE RESMTIME")},
		{verb: "CLEAR", objectType: "TOPICSTR", name: topicString, options: []option{wordOption("CLTRTYPE", "RETAINED"), wordOption("SCOPE", "LOCAL GLOBAL")}},

		{verb: "DEFINE", objectType: "SUB", name: anyText, types: subs, options: []option{replace, like}},
		{verb: "ALTER", objectType: "SUB", name: anyText, types: subs},
		{verb: "DELETE", objectType: "SUB", name: anyText, types: subs, options: []option{ignoreState}},
		{verb: "DISPLAY", objectType: "SUB", name: anyText, types: subs, options: append(ofKind, wordOption("DISTYPE", "RESOLVED")),
			shows: strings.Fields("SUB SUBID SUBTYPE DURABLE CRDATE CRTIME" + dates), groups: []string{"SUMMARY"}, notRecorded: []string{"SELTYPE"}},
		{verb: "DISPLAY", objectType: "SBSTATUS", name: anyText, options: ofKind,
			shows:       strings.Fields("SUB SUBID SUBTYPE DURABLE NUMMSGS LMSGDATE LMSGTIME TOPICSTR HANDLES CURDEPTH IPPROCS XMITQ XQMSGSA HELDBACK LASTERR SUBUSER"),
			notRecorded: strings.Fields("ACTCONN MCASTREL RESMDATE RESMTIME")},

		{verb: "DISPLAY", objectType: "PUBSUB", name: noName, options: []option{wordOption("TYPE", "ALL LOCAL PARENT CHILD MULTICAST")},
			shows: strings.Fields("QMNAME TYPE STATUS SUBCOUNT TPCOUNT MISSED BRIDGE LASTERR CLUSTER COMMINFO GRPADDR SENT RECEIVED REPAIRED LOST REJECTED")},
		{verb: "REFRESH", objectType: "QMGR", name: noName, needs: [][]string{{"TYPE"}},
			options: []option{wordOption("TYPE", "PROXYSUB").refusing("CONFIGEV EARLY", "Ferry has only TYPE(PROXYSUB); ferry dump lists the definitions")}},
		{verb: "RESET", objectType: "QMGR", name: noName, needs: [][]string{{"TYPE"}, {"CHILD", "PARENT"}}, excludes: []string{"CHILD", "PARENT"},
			options: []option{
				wordOption("TYPE", "PUBSUB").refusing("ADVANCELOG ARCHLOG REDUCELOG STATISTICS", "Ferry manages its journal by itself, and writes no statistics messages"),
				nameOption("CHILD"), nameOption("PARENT"),
			}},
	}
}
