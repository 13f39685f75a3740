package pubsub

import (
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
)

const showWaiting = "DIS QL(SYSTEM.WAITING.*) CURDEPTH DESCR"

func wantNoDeadLetters(t *testing.T, nodes ...*ferrytest.Node) {
	t.Helper()
	for _, n := range nodes {
		if depth := n.Depth(deadLetters); depth > 0 {
			t.Fatalf("%s has %d dead letters", n.Name, depth)
		}
	}
}

func TestPublicationsWaitForAFullSubscriberOnAnotherMember(t *testing.T) {
	nodes := startCluster(t, 2, "DIRECT")
	qm1, qm2 := nodes[0], nodes[1]
	qm2.MQSC("DEF QL(FULL)\nDEF SUB(FULL) DEST(FULL) TOPICSTR('news')")
	subscribe(qm2, "ROOMY", "news")
	awaitProxies(t, qm1, "QM2:news")
	qm1.MustRun(ferrytest.Numbered(0, 7000), "pub", "news")
	qm2.AwaitDepth("ROOMY", 7000)
	wantNoDeadLetters(t, qm2)
	qm2.Kill()
	qm2.Start().AwaitMQSC(showWaiting, "For subscription FULL", "CURDEPTH(2000)")
	qm1.MustRun(ferrytest.Numbered(7000, 7100), "pub", "news")
	wantMessages(t, qm2, "FULL", ferrytest.Numbered(0, 7100))
	wantNoDeadLetters(t, qm2)
}

func TestASubscriptionThatIsDefinedAgainKeepsItsQueueInOrder(t *testing.T) {
	const define = "DEF SUB(FULL) DEST(FULL) TOPICSTR('news')"
	nodes := startCluster(t, 2, "DIRECT")
	qm1, qm2 := nodes[0], nodes[1]
	qm2.MQSC("DEF QL(FULL) MAXDEPTH(0)\n" + define)
	subscribe(qm2, "ROOMY", "news")
	awaitProxies(t, qm1, "QM2:news")
	qm1.MustRun(ferrytest.Numbered(0, 500), "pub", "news")
	qm2.AwaitDepth("ROOMY", 500)
	qm2.MQSC("DELETE SUB(FULL)\n" + define)
	qm1.MustRun(ferrytest.Numbered(500, 1000), "pub", "news")
	qm2.AwaitDepth("ROOMY", 1000)
	qm2.MQSC("ALTER QL(FULL) MAXDEPTH(1000)")
	wantMessages(t, qm2, "FULL", ferrytest.Numbered(0, 1000))
}

func TestCopiesThatWaitGoWithTheirManagedSubscription(t *testing.T) {
	nodes := startCluster(t, 2, "DIRECT")
	qm1, qm2 := nodes[0], nodes[1]
	const define = "DEF SUB(S) DESTCLAS(MANAGED) TOPICSTR('news')"
	qm2.MQSC("ALTER QMODEL(SYSTEM.DURABLE.MODEL.QUEUE) MAXDEPTH(1)\n" + define)
	subscribe(qm2, "OTHER", "news")
	awaitProxies(t, qm1, "QM2:news")
	qm1.MustRun(ferrytest.Numbered(0, 4), "pub", "news")
	qm2.AwaitMQSC(showWaiting, "CURDEPTH(3)")
	qm2.MQSC("DELETE SUB(S)\n" + define)
	qm2.AwaitMQSC(showWaiting, "no queue of type QLOCAL matches")
	qm2.AwaitMQSC("DIS SBSTATUS(S) ALL", "CURDEPTH(0)")
	wantNoDeadLetters(t, qm2)
}

func TestPublicationsWaitForAFullTransmissionQueueOnTheirWay(t *testing.T) {
	top := startNode(t, "")
	middle, leaf := ferrytest.NewNode(t, "MIDDLE").Start(), ferrytest.NewNode(t, "LEAF").Start()
	connect(top, middle)
	connect(middle, leaf)
	setParent(top, middle)
	setParent(middle, leaf)
	subscribe(leaf, "S", "news")
	awaitProxies(t, top, "MIDDLE:news")
	subscribe(middle, "S", "news")
	middle.MQSC("STOP CHL(MIDDLE.LEAF)\nALTER QL(LEAF) MAXDEPTH(5)")
	top.MustRun(ferrytest.Numbered(0, 50), "pub", "news")
	wantMessages(t, middle, "S", ferrytest.Numbered(0, 50))
	wantNoDeadLetters(t, middle)
	middle.MQSC("START CHL(MIDDLE.LEAF)")
	wantMessages(t, leaf, "S", ferrytest.Numbered(0, 50))
}

func TestAQueuedPublicationThatAsksForNoResponseWaitsForAFullSubscriber(t *testing.T) {
	b := startQueuedClient(t)
	b.request("RegSub Topic t QName A", "")
	b.request("RegSub Topic t QName B", "")
	b.MQSC("ALTER QMGR PSRTYCNT(5)\nALTER QL(B) MAXDEPTH(0)")
	for _, text := range []string{"Publish Topic t: 1", "Publish Topic t: 2"} {
		quiet := b.command(text)
		quiet.Type = 8 // A datagram.
		b.put(client.DefaultStream, quiet)
	}
	b.AwaitDepth(client.DefaultStream, 0)
	wantNoDeadLetters(t, b.Node)
	b.expect("A", "t: 1", "t: 2")
	b.MQSC("ALTER QL(B) MAXDEPTH(9)")
	b.AwaitDepth("B", 2)
	b.expect("B", "t: 1", "t: 2")
}

func TestWhatTheSystemQueuesPassOverLeavesOnceTheDeadLetterQueueHasRoom(t *testing.T) {
	n := startNode(t, "ALTER QL("+deadLetters+") MAXDEPTH(0)")
	n.MustRun("stray", "put", "SYSTEM.INTER.QMGR.PUBS")
	n.MustRun("stray", "put", client.DefaultStream)
	n.AwaitLog("a message stays on")
	n.AwaitLog("a failed command stays on")
	n.MQSC("ALTER QL(" + deadLetters + ") MAXDEPTH(9)")
	n.AwaitDepth(deadLetters, 2)
	n.AwaitDepth("SYSTEM.INTER.QMGR.PUBS", 0)
	n.AwaitDepth(client.DefaultStream, 0)
}

func TestNoticesForARemovedMemberBecomeNoDeadLetters(t *testing.T) {
	nodes := startCluster(t, 2, "DIRECT")
	qm1, qm2 := nodes[0], nodes[1]
	const backlog = "SYSTEM.CLUSTER.TRANSMIT.C.QM2"
	subscribe(qm1, "FIRST", "news/1")
	subscribe(qm2, "S", "news/2")
	awaitProxies(t, qm1, "QM2:news/2")
	awaitProxies(t, qm2, "QM1:news/1")
	qm1.AwaitDepth(backlog, 0)
	qm2.Stop()
	qm1.AwaitLog("channel is retrying: channel=C.QM2 error=\"the partner")
	subscribe(qm1, "SECOND", "news/3")
	qm1.AwaitDepth(backlog, 1)
	publish(t, qm1, "news/2")
	qm1.MQSC("RESET CLUSTER(C) ACTION(FORCEREMOVE) QMNAME(QM2)")
	qm1.AwaitDepth(backlog, 0)
	wantMessages(t, qm1, deadLetters, "news/2")
}
