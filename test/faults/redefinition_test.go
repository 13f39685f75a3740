//go:build faults

package faults

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// startSubscription has QM3, a partial repository, subscribe for the cluster queue Q on QM2. QM1 publishes by TO.NEWS.
func startSubscription(t *testing.T, destination string) (subscriber, host, publisher *ferrytest.Node) {
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	subscriber, host, publisher = nodes[2], nodes[1], nodes[0]
	host.MQSC("DEF QL(Q) CLUSTER(C)")
	subscriber.Await("", []string{"route", "Q"}, "C.QM2")
	subscriber.MQSC("DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)\nDEF SUB(S) TOPICSTR('news') " + destination)
	prepareToPublish(publisher)
	wantNumbers(t, host, "Q", sendNumbers(publisher, "TO.NEWS", 1))
	return subscriber, host, publisher
}

func TestASubscriptionsCopiesWaitForAHostThatWithdrew(t *testing.T) {
	t.Parallel()
	for _, destination := range []string{"DEST(Q)", "DEST(Q) DESTQMGR(QM2)"} {
		t.Run(destination, func(t *testing.T) {
			t.Parallel()
			subscriber, host, publisher := startSubscription(t, destination)
			host.MQSC(deleteReceiver)
			subscriber.Await("", []string{"route", "Q"}, "2085")
			sent := sendNumbers(publisher, "TO.NEWS", 100)
			waitOutRepair(t, subscriber)
			subscriber.Await("", []string{"doctor", "--age", "1s"}, "a member has withdrawn from the cluster: bring it back")
			host.MQSC(defineReceiver)
			wantNumbers(t, host, "Q", sent)
		})
	}
}

func TestPublicationsOnTheirWayReachAQueueThatLeavesTheCluster(t *testing.T) {
	t.Parallel()
	subscriber, host, publisher := startSubscription(t, "DEST(Q)")
	publisher.MQSC("STOP CHL(C.QM3)")
	publisher.AwaitMQSC("DIS CHS(C.QM3)", "STATUS(STOPPED)")
	sent := sendNumbers(publisher, "TO.NEWS", 100)
	host.MQSC("ALTER QL(Q) CLUSTER(' ')")
	subscriber.Await("", []string{"route", "Q"}, "2085")
	publisher.MQSC("START CHL(C.QM3)")
	waitOutRepair(t, subscriber, host)
	wantNumbers(t, host, "Q", sent)
}

func TestMessagesWaitAtAGatewayWhoseOwnChannelsAreDefinedAgain(t *testing.T) {
	t.Parallel()
	host, gateway, outside := startGateway(t)
	gateway.MQSC("STOP CHL(C.QM3)\nDELETE CHL(C.QM3)")
	gateway.Await("", []string{"route", "Q"}, "2085")
	sent := sendNumbers(outside, "TO.Q", 100)
	waitOutRepair(t, gateway)
	gateway.MQSC("DEF CHL(C.QM3) CHLTYPE(CLUSRCVR) CLUSTER(C)")
	wantNumbers(t, host, "Q", sent)
}

func TestAGatewayWaitsForAQueueThatFollowsItsHostBack(t *testing.T) {
	t.Parallel()
	host, gateway, outside := startGateway(t)
	host.MustRun("", "leave", "QM2")
	gateway.Await("", []string{"route", "Q"}, "2085")
	sent := sendNumbers(outside, "TO.Q", 100)
	gateway.AwaitMQSC("DIS CHS(QM4.QM3) ALL", "a member has withdrawn")
	host.MQSC(defineReceiver + " REPLACE")
	gateway.Await("", []string{"route", "Q", "--qmgr", "QM2"}, "C.QM2")
	waitOutRepair(t, gateway)
	host.MQSC("ALTER QL(Q) CLUSTER(C)")
	wantNumbers(t, host, "Q", sent)
}

func TestAMemberThatHasLeftKeepsNoNoticesAndBlamesNoOther(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	leaver, down := nodes[1], nodes[2]
	nodes[0].MQSC("DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)")
	leaver.MQSC("DEF QL(Q)\nDEF SUB(S) TOPICSTR('news') DEST(Q)")
	down.AwaitMQSC("DIS SUB(*) SUBTYPE(PROXY)", "SUB(SYSTEM.PROXY", "news")
	const backlog = "SYSTEM.CLUSTER.TRANSMIT.C.QM3"
	leaver.AwaitDepth(backlog, 0)
	down.Stop()
	leaver.MustRun("", "leave", "QM2", "--ignore-unreachable")
	if shown := leaver.AwaitMQSC("DIS CHS(C.QM3) ALL", "QM2 has left the cluster"); strings.Contains(shown, "FORCEREMOVE") {
		t.Fatal(shown)
	}
	leaver.AwaitDepth(backlog, 0)
	leaver.AwaitDepth(ferrytest.DeadLetterQueue, 0)
}

func TestEachAbsenceOfASubscribersQueueGetsItsOwnWait(t *testing.T) {
	t.Parallel()
	const define = "DEF QL(Q) PUT(DISABLED)"
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	subscriber, publisher := nodes[0], nodes[1]
	subscriber.MQSC(define + "\nDEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)\nDEF SUB(S) TOPICSTR('news') DEST(Q)")
	prepareToPublish(publisher)
	sent := sendNumbers(publisher, "TO.NEWS", 100)
	doctor := []string{"doctor", "--age", "1s"}
	for range 2 {
		subscriber.Await("", doctor, "2051")
		subscriber.MQSC("DELETE QL(Q)")
		subscriber.Await("", doctor, "2085")
		subscriber.MQSC(define)
		waitOutRepair(t, subscriber)
	}
	subscriber.MQSC("ALTER QL(Q) PUT(ENABLED)")
	wantNumbers(t, subscriber, "Q", sent)
}
