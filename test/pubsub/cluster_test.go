package pubsub

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// startCluster marks the test as parallel, and starts a cluster in which QM1 defines the topic NEWS with that CLROUTE.
func startCluster(t *testing.T, members int, route string) []*ferrytest.Node {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, members, 1, "")
	nodes[0].MQSC("DEFINE TOPIC(NEWS) TOPICSTR('news') CLUSTER(C) DEFPRTY(3) CLROUTE(" + route + ")")
	for _, n := range nodes {
		n.AwaitMQSC("DIS TCLUSTER(NEWS)\nDIS TPSTATUS('news/x')", "CLUSQMGR(QM1)", "DEFPRTY(3)")
	}
	return nodes
}

func wantNoChannel(t *testing.T, from *ferrytest.Node, to string) {
	t.Helper()
	if shown, _ := from.Run("DIS QL(SYSTEM.CLUSTER.TRANSMIT.C.*)", "mqsc"); strings.Contains(shown, "TRANSMIT.C."+to) {
		t.Errorf("%s has sent something to %s:\n%s", from.Name, to, shown)
	}
}

func TestAPublicationGoesOnceToEachMemberThatWantsIt(t *testing.T) {
	nodes := startCluster(t, 4, "DIRECT")
	qm2, qm3, qm4 := nodes[1], nodes[2], nodes[3]
	publish(t, qm2, "news/early")
	wantNoChannel(t, qm2, "QM")
	subscribe(qm3, "ALL", "#")
	subscribe(qm3, "SPORT", "news/sport")
	subscribe(qm4, "LOCAL", "news/#", "SUBSCOPE(QMGR)")
	subscribe(qm4, "ELSE", "weather")
	awaitProxies(t, qm2, "QM3:# QM3:news/sport")
	qm2.MustRun("here", "pub", "news/sport", "--local")
	publish(t, qm2, "weather news/sport news/last")
	wantMessages(t, qm3, "ALL", "news/sport news/last")
	wantMessages(t, qm3, "SPORT", "news/sport")
	wantNoChannel(t, qm2, "QM4")
	wantNoChannel(t, qm4, "QM")
	qm2.AwaitMQSC("DIS CHS(C.QM3) MSGS", " MSGS(2)")

	qm3.MQSC("DELETE SUB(ALL)\nDELETE SUB(SPORT)")
	awaitProxies(t, qm2, "")
	qm4.MQSC("DEFINE TOPIC(EAGER) TOPICSTR('news/eager') PROXYSUB(FORCE)")
	awaitProxies(t, qm2, "QM4:news/eager/#")
}

func TestClusterPublicationsArriveOnceThroughRestarts(t *testing.T) {
	nodes := startCluster(t, 3, "DIRECT")
	qm1, qm2, qm3 := nodes[0], nodes[1], nodes[2]
	subscribe(qm3, "S", "news")
	qm3.Background("sub", "news/brief")
	awaitProxies(t, qm2, "QM3:news QM3:news/brief")
	qm3.Kill()
	qm2.MustRun(ferrytest.Numbered(0, 500), "pub", "news")
	qm1.Kill()
	qm2.Stop()
	qm2.Start().MustRun(ferrytest.Numbered(500, 1000), "pub", "news")
	qm2.Kill()
	qm2.Start()
	qm1.Start()
	wantMessages(t, qm3.Start(), "S", ferrytest.Numbered(0, 1000))
	awaitProxies(t, qm2, "QM3:news")
}

func TestTopicHostsPassPublicationsOn(t *testing.T) {
	nodes := startCluster(t, 4, "TOPICHOST")
	qm1, qm2, qm3, qm4 := nodes[0], nodes[1], nodes[2], nodes[3]
	qm2.MQSC("DEFINE TOPIC(NEWS) TOPICSTR('news') CLUSTER(C) CLROUTE(TOPICHOST)")
	qm3.MustRun("kept", "pub", "news/kept", "--retain")
	subscribe(qm4, "S", "news/#")
	awaitProxies(t, qm3, "QM1:news/# QM2:news/#")
	wantMessages(t, qm4, "S", "kept")
	subscribe(qm2, "S", "news/a")
	subscribe(qm3, "S", "news/a")
	awaitProxies(t, qm1, "QM2:news/# QM2:news/a QM3:news/a QM4:news/#")
	awaitProxies(t, qm2, "QM1:news/# QM1:news/a QM3:news/a QM4:news/#")
	awaitProxies(t, qm4, "QM1:news/a QM2:news/a")
	for _, publisher := range nodes {
		publisher.MustRun(ferrytest.Numbered(0, 20), "pub", "news/a")
		for _, subscriber := range nodes[1:] {
			wantMessages(t, subscriber, "S", ferrytest.Numbered(0, 20))
		}
	}
	wantNoChannel(t, qm3, "QM4")
	wantNoChannel(t, qm4, "QM3")
	qm4.Expect("", "pub news/kept --clear", 0)
	awaitRetained(t, qm3, 0)
}

func TestRetainedPublicationsFollowInterestAndAreDeletedEverywhere(t *testing.T) {
	nodes := startCluster(t, 3, "DIRECT")
	qm1, qm2, qm3 := nodes[0], nodes[1], nodes[2]
	qm1.MustRun("first", "pub", "news/a", "--retain")
	subscribe(qm2, "ONE", "news/#")
	wantMessages(t, qm2, "ONE", "first")
	awaitRetained(t, qm2, 1)
	subscribe(qm2, "TWO", "news/a")
	awaitProxies(t, qm1, "QM2:news/# QM2:news/a")
	qm1.MustRun("second", "pub", "news/a", "--retain")
	wantMessages(t, qm2, "ONE", "second")
	wantMessages(t, qm2, "TWO", "first second")
	qm2.MQSC("DELETE SUB(ONE)\nDELETE SUB(TWO)")
	awaitRetained(t, qm2, 0)
	subscribe(qm2, "THREE", "news/+")
	wantMessages(t, qm2, "THREE", "second")
	qm3.MQSC("CLEAR TOPICSTR('news/a') CLTRTYPE(RETAINED) SCOPE(GLOBAL)")
	awaitRetained(t, qm1, 0)
	awaitRetained(t, qm2, 0)
}

func TestAForwardedCopyThatNoQueueTakesBecomesADeadLetter(t *testing.T) {
	nodes := startCluster(t, 2, "DIRECT")
	subscribe(nodes[1], "FULL", "news")
	subscribe(nodes[1], "ROOMY", "news")
	nodes[1].MQSC("ALTER QL(FULL) MAXDEPTH(1)\nALTER QMGR PSRTYCNT(1)")
	awaitProxies(t, nodes[0], "QM2:news")
	nodes[0].MustRun(ferrytest.Numbered(0, 4), "pub", "news")
	wantMessages(t, nodes[1], "ROOMY", "0 1 2 3")
	wantMessages(t, nodes[1], deadLetters, "1 2 3")
	wantMessages(t, nodes[1], "FULL", "0")
}

func TestAClusterAndAHierarchyTogetherCauseNoDuplicate(t *testing.T) {
	nodes := startCluster(t, 3, "DIRECT")
	qm1, qm2, qm3, leaf := nodes[0], nodes[1], nodes[2], ferrytest.NewNode(t, "LEAF").Start()
	connect(qm3, leaf)
	setParent(qm2, qm3)
	setParent(qm3, leaf)
	qm3.AwaitMQSC("DIS PUBSUB", "BRIDGE(QM2)")
	all := []*ferrytest.Node{qm1, qm2, qm3, leaf}
	for _, n := range all {
		subscribe(n, "S", "news/"+n.Name)
		n.MQSC("DEFINE SUB(COMMON) TOPICSTR('news/all') DEST(S)")
	}
	awaitProxies(t, qm1, "QM2:news/LEAF QM2:news/QM2 QM2:news/QM3 QM2:news/all")
	awaitProxies(t, leaf, "QM3:news/QM1 QM3:news/QM2 QM3:news/QM3 QM3:news/all")
	for _, publisher := range all {
		publisher.MustRun(ferrytest.Numbered(0, 50), "pub", "news/all")
		for _, n := range all {
			publish(t, publisher, "news/"+n.Name)
			wantMessages(t, n, "S", ferrytest.Numbered(0, 50)+"news/"+n.Name)
		}
	}
	qm1.MQSC("DELETE SUB(S)")
	awaitProxies(t, leaf, "QM3:news/QM2 QM3:news/QM3 QM3:news/all")
}

func TestTheBridgeActsForATopicHostInItsHierarchy(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	setParent(nodes[0], nodes[1])
	nodes[1].MQSC("DEFINE TOPIC(H) TOPICSTR('h') CLUSTER(C) CLROUTE(TOPICHOST)")
	for _, n := range nodes {
		subscribe(n, "S", "h/#")
	}
	awaitProxies(t, nodes[0], "QM2:h/# QM3:h/#")
	awaitProxies(t, nodes[2], "QM1:h/#")
	for _, publisher := range nodes {
		publish(t, publisher, "h/1 h/2")
		for _, n := range nodes {
			wantMessages(t, n, "S", "h/1 h/2")
		}
	}
}

func TestHostsComeAndRetireWithoutLoss(t *testing.T) {
	nodes := startCluster(t, 4, "TOPICHOST")
	qm1, qm2, qm3, qm4 := nodes[0], nodes[1], nodes[2], nodes[3]
	subscribe(qm4, "S", "news")
	awaitProxies(t, qm3, "QM1:news")
	publish(t, qm3, "news")
	wantMessages(t, qm4, "S", "news")
	qm3.MQSC("STOP CHANNEL(C.QM1)")
	qm3.AwaitMQSC("DIS CHS(C.QM1)", "STOPPED")
	qm2.MQSC("DEFINE TOPIC(NEWS) TOPICSTR('news') CLUSTER(C) CLROUTE(TOPICHOST)")
	qm3.MustRun(ferrytest.Numbered(0, 10), "pub", "news")
	awaitProxies(t, qm3, "QM1:news QM2:news")
	qm1.MQSC("DELETE TOPIC(NEWS)")
	awaitProxies(t, qm1, "QM2:news")
	qm3.MQSC("START CHANNEL(C.QM1)")
	wantMessages(t, qm4, "S", ferrytest.Numbered(0, 10))
}

func TestNoSubscriberGetsARetainedPublicationTwiceOrKeepsAnOlderOne(t *testing.T) {
	nodes := startCluster(t, 2, "DIRECT")
	qm1, qm2 := nodes[0], nodes[1]
	subscribe(qm2, "OLD", "news/#")
	awaitProxies(t, qm1, "QM2:news/#")
	qm2.Stop()
	qm1.MustRun("v1", "pub", "news/r", "--retain", "--priority", "0")
	qm1.MustRun("v2", "pub", "news/r", "--retain", "--priority", "9")
	qm2.Start().AwaitDepth("OLD", 2)
	wantMessages(t, qm2, "OLD", "v2 v1")
	subscribe(qm2, "NEW", "news/+")
	wantMessages(t, qm2, "NEW", "v2")
	qm2.MQSC("CLEAR TOPICSTR('news/r') CLTRTYPE(RETAINED)")
	qm2.Stop()
	subscribe(qm2.Start(), "NEWER", "news/r")
	awaitProxies(t, qm1, "QM2:news/# QM2:news/+ QM2:news/r")
	qm1.MustRun("last", "pub", "news/r", "--priority", "0")
	wantMessages(t, qm2, "OLD", "last")
	awaitRetained(t, qm2, 0)
}

func TestOneFullSubscriberHoldsUpTheOthersOnlyOnce(t *testing.T) {
	nodes := startCluster(t, 2, "DIRECT")
	subscribe(nodes[1], "FULL", "news/full")
	subscribe(nodes[1], "ROOMY", "news/roomy")
	nodes[1].MQSC("ALTER QL(FULL) MAXDEPTH(0)\nALTER QMGR PSRTYCNT(1)")
	awaitProxies(t, nodes[0], "QM2:news/full QM2:news/roomy")
	publish(t, nodes[0], strings.Repeat("news/full news/roomy ", 200)) // A wait for each would outlast the test's time-out.
	wantMessages(t, nodes[1], "ROOMY", strings.Repeat("news/roomy ", 200))
}

func TestRefreshClusterTellsTheMembersAgainWhatIsWanted(t *testing.T) {
	nodes := startCluster(t, 2, "DIRECT")
	subscribe(nodes[1], "S", "news")
	awaitProxies(t, nodes[0], "QM2:news")
	nodes[0].MQSC("ALTER QL(SYSTEM.INTER.QMGR.PUBS) GET(DISABLED)")
	nodes[1].MQSC("REFRESH CLUSTER(C)")
	nodes[0].AwaitDepth("SYSTEM.INTER.QMGR.PUBS", 2)
}

func TestSubscriptionsWorkBothWaysAfterARemovedMemberReturns(t *testing.T) {
	nodes := startCluster(t, 3, "DIRECT")
	qm1, qm2, qm3 := nodes[0], nodes[1], nodes[2]
	subscribe(qm2, "S", "news/2")
	subscribe(qm3, "S", "news/3")
	awaitProxies(t, qm2, "QM3:news/3")
	awaitProxies(t, qm3, "QM2:news/2")
	qm1.MQSC("RESET CLUSTER(C) ACTION(FORCEREMOVE) QMNAME(QM3)")
	qm2.AwaitLog("a member was removed by force")
	qm3.AwaitLog("QM3 was removed from cluster C")
	subscribe(qm2, "LATER", "news/later")
	qm3.MQSC("REFRESH CLUSTER(C)")
	awaitProxies(t, qm2, "QM3:news/3")
	awaitProxies(t, qm3, "QM2:news/2 QM2:news/later")
	publish(t, qm2, "news/3")
	wantMessages(t, qm3, "S", "news/3")
	publish(t, qm3, "news/2")
	wantMessages(t, qm2, "S", "news/2")
}
