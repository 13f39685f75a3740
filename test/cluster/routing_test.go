//go:build multinode

package cluster

import (
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

func TestEachRuleSteersMessagesAndRouteNamesIt(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "DEFBIND(NOTFIXED)")
	shares := func(second, third int) {
		t.Helper()
		qm1.MustRun(ferrytest.Numbered(0, second+third), "put", "Q")
		qm2.AwaitDepth("Q", second)
		qm3.AwaitDepth("Q", third)
		qm2.MQSC("CLEAR QL(Q)")
		qm3.MQSC("CLEAR QL(Q)")
	}
	const receiver = "ALTER CHL(C.QM3) "
	for _, c := range []struct{ change, undo, rule string }{
		{receiver + "CLWLRANK(1)", receiver + "CLWLRANK(0)", "another channel has a higher CLWLRANK"},
		{"ALTER QL(Q) CLWLRANK(1)", "ALTER QL(Q) CLWLRANK(0)", "another instance has a higher CLWLRANK"},
		{receiver + "CLWLPRTY(1)", receiver + "CLWLPRTY(0)", "another channel has a higher CLWLPRTY"},
		{"ALTER QL(Q) CLWLPRTY(1)", "ALTER QL(Q) CLWLPRTY(0)", "another instance has a higher CLWLPRTY"},
	} {
		qm3.MQSC(c.change)
		qm1.Await("", []string{"route", "Q"}, "removed: "+c.rule, "On QM3, Q@QM3", "it arrives on QLOCAL(Q)")
		shares(0, 4)
		qm3.MQSC(c.undo)
	}
	qm3.MQSC(receiver + "CLWLWGHT(25)")
	qm1.Await("", []string{"route", "Q"}, "weight 25", "waits its turn")
	shares(8, 4)

	qm1.MQSC("ALTER QMGR CLWLMRUC(1)")
	qm1.Expect("", "route Q", 0, "CLWLMRUC")
	qm2.Expect("", "route Q", 0, "here", "the local instance is preferred")
	qm3.MQSC("DEF CHL(FAST.QM3) CHLTYPE(CLUSRCVR) CLUSTER(C) NETPRTY(5)")
	qm1.Await("", []string{"route", "Q", "--qmgr=QM3"}, "higher NETPRTY", "for channel FAST.QM3")
	qm1.Expect("", "route NOPE", 1, "Stops here", "2085")
}

func TestAlternatingPutsSpreadEvenly(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "")
	defineClusterQueue(qm1, "QL(R)", qm2, qm3)
	for range 4 {
		qm1.MustRun("m", "put", "Q")
		qm1.MustRun("m", "put", "R")
	}
	for _, n := range []*ferrytest.Node{qm2, qm3} {
		n.AwaitDepth("Q", 2)
		n.AwaitDepth("R", 2)
	}
}

func TestClusteredAliasesAndRepliesThroughTheGateway(t *testing.T) {
	qm1, qm2, qm3 := startThreeMembers(t, "")
	x := startOutside(t, qm1)
	defineClusterQueue(qm1, "QA(ALIAS) TARGET(Q) ", qm3)
	qm3.MQSC("ALTER QL(Q) CLWLUSEQ(ANY)")
	qm1.MustRun(ferrytest.Numbered(0, 4), "put", "ALIAS")
	qm3.AwaitDepth("Q", 4)

	// The alias has the name of the transmission queue's queue manager, so that queue gets another.
	qm1.MQSC("DEF QL(OUT) USAGE(XMITQ)\nSTOP CHL(QM1.QMX)\nALTER CHL(QM1.QMX) XMITQ(OUT)\nDELETE QL(QMX)\nSTART CHL(QM1.QMX)")
	defineClusterQueue(qm1, "QR(QMX) RNAME(' ') RQMNAME(QMX) XMITQ(OUT)", qm1)
	defineClusterQueue(qm1, "QR(HOME) RNAME(REPLIES) RQMNAME(QMX) XMITQ(OUT)", qm1)
	x.MustRun(ferrytest.Numbered(0, 2), "put", "FAR", "--report=coa", "--reply-to=REPLIES")
	qm2.MustRun("by the remote definition", "put", "HOME")
	x.AwaitDepth("REPLIES", 3)
	qm2.Expect("", "route REPLIES --qmgr QMX", 0, "QMX is a queue-manager alias in cluster C", "On QM1", "On QMX", "it arrives on QLOCAL(REPLIES)")
	x.Expect("", "route FAR", 0, "QREMOTE(FAR) stands for Q@ANY", "channel QMX.QM1 is RUNNING", "with a blank RQMNAME", "chosen")

	x.MQSC("ALTER QMGR DEFXMITQ(QM1)")
	qm1.MQSC("ALTER QMGR DEFXMITQ(OUT)")
	x.Expect("", "route Q --qmgr NOWHERE", 1, "form a loop")
}

func TestAMemberOfTwoClustersJoinsThemOnlyByAnAlias(t *testing.T) {
	t.Parallel()
	bridge, east, west := ferrytest.NewNode(t, "BRIDGE").Start(), ferrytest.NewNode(t, "EAST").Start(), ferrytest.NewNode(t, "WEST").Start()
	bridge.MQSC("DEF NL(BOTH) NAMES(EAST, WEST)\nALTER QMGR REPOSNL(BOTH)\nDEF CHL(TO.BRIDGE) CHLTYPE(CLUSRCVR) CLUSNL(BOTH)")
	for _, n := range []*ferrytest.Node{east, west} {
		n.MQSC(fmt.Sprintf("DEF CHL(TO.%[1]s) CHLTYPE(CLUSRCVR) CLUSTER(%[1]s)\nDEF CHL(TO.BRIDGE) CHLTYPE(CLUSSDR) CLUSTER(%[1]s) CONNAME('%[2]s')\n"+
			"DEF QL(%[1]s.Q) CLUSTER(%[1]s)", n.Name, bridge.ConnName()))
	}
	bridge.AwaitMQSC("DIS QC(*)", "EAST.Q", "WEST.Q")
	east.Await("m", []string{"put", "WEST.Q"}, "2085")
	bridge.MQSC("DEF QA(OVER) TARGET(WEST.Q) CLUSTER(EAST)")
	east.Await("", []string{"route", "OVER"}, "On BRIDGE", "On WEST")
	id := putOne(t, east, "OVER")
	east.Await("", []string{"trace", id}, "Now at WEST, on WEST.Q")
}
