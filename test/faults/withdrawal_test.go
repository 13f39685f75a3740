//go:build faults

package faults

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// startGateway starts a host of Q, a gateway and QM4. QM4 reaches Q as TO.Q through a queue-manager alias, and as
// VIA.ALIAS through an alias queue.
func startGateway(t *testing.T) (host, gateway, outside *ferrytest.Node) {
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	full, host, gateway := nodes[0], nodes[1], nodes[2]
	outside = startOutside(t, gateway, "Q")
	gateway.MQSC("DEF QA(ALIAS) TARGET(Q)")
	outside.MQSC("DEF QR(VIA.ALIAS) RNAME(ALIAS) RQMNAME(QM3)")
	host.MQSC("DEF QL(Q) CLUSTER(C)")
	full.AwaitMQSC("DIS QC(Q)", "QUEUE(Q)")
	return host, gateway, outside
}

func TestMessagesOnTheirWayToAGatewayReachAQueueThatLeavesTheCluster(t *testing.T) {
	t.Parallel()
	for _, queue := range []string{"TO.Q", "VIA.ALIAS"} {
		t.Run(queue, func(t *testing.T) {
			t.Parallel()
			host, gateway, outside := startGateway(t)
			wantNumbers(t, host, "Q", sendNumbers(outside, queue, 1))
			outside.MQSC("STOP CHL(QM4.QM3)")
			outside.AwaitMQSC("DIS CHS(QM4.QM3)", "STATUS(STOPPED)")
			sent := sendNumbers(outside, queue, 200)

			host.MQSC("ALTER QL(Q) CLUSTER(' ')")
			gateway.Await("", []string{"route", "Q"}, "2085")
			outside.MQSC("START CHL(QM4.QM3)")
			waitOutRepair(t, gateway, host)
			wantNumbers(t, host, "Q", sent)

			sendNumbers(outside, queue, 1)
			gateway.Await("", []string{"dlq"}, "Found 1")
		})
	}
}

func TestAGatewayWaitsForAHostThatWithdrewThoughItHasNeverUsedItAndRestarts(t *testing.T) {
	t.Parallel()
	for _, queue := range []string{"TO.Q", "VIA.ALIAS"} {
		t.Run(queue, func(t *testing.T) {
			t.Parallel()
			host, gateway, outside := startGateway(t)
			host.MQSC(deleteReceiver)
			gateway.Await("", []string{"route", "Q"}, "2085")
			sent := sendNumbers(outside, queue, 100)
			outside.AwaitDepth("QM3", 0)
			gateway.Stop()
			gateway.Start()
			waitOutRepair(t, gateway)
			host.MQSC(defineReceiver)
			wantNumbers(t, host, "Q", sent)
		})
	}
}

// withdrawSubscriber withdraws a member that alone defines a topic, and whose queue Q subscribes to it.
func withdrawSubscriber(t *testing.T) (host, publisher *ferrytest.Node) {
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	host, publisher = nodes[1], nodes[2]
	host.MQSC("DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)\nDEF QL(Q)\nDEF SUB(S) TOPICSTR('news') DEST(Q)")
	prepareToPublish(publisher)
	wantNumbers(t, host, "Q", sendNumbers(publisher, "TO.NEWS", 1))
	host.MQSC(deleteReceiver)
	publisher.Await("", []string{"route", "Q", "--qmgr", "QM2"}, "2087")
	return host, publisher
}

func TestPublicationsOutlastALongWithdrawalOfTheirTopicsHostAndARestart(t *testing.T) {
	t.Parallel()
	host, publisher := withdrawSubscriber(t)
	sent := sendNumbers(publisher, "TO.NEWS", 100)
	publisher.Stop()
	publisher.Start()
	// That is longer than it takes to forget the subscriptions of a removed member.
	for end := time.Now().Add(62 * time.Second); time.Now().Before(end); {
		waitOutRepair(t, publisher)
		sent += sendNumbers(publisher, "TO.NEWS", 10)
	}
	host.MQSC(defineReceiver)
	sent += sendNumbers(publisher, "TO.NEWS", 100)
	wantNumbers(t, host, "Q", sent)
}

func TestPublicationsForAWithdrawnMemberBecomeDeadLettersWhenItIsRemoved(t *testing.T) {
	t.Parallel()
	_, publisher := withdrawSubscriber(t)
	sendNumbers(publisher, "TO.NEWS", 3)
	publisher.MustRun("", "force-remove", "QM2")
	publisher.Await("", []string{"dlq"}, "Found 3")
}

// A member that has expired is missing from the directory in the same way.
func TestTheCommandInAChannelsStatusEndsTheWaitForAMemberThatNoDirectoryLists(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	full, host, sender := nodes[0], nodes[1], nodes[2]
	host.MQSC("DEF QL(Q) CLUSTER(C)\nSTOP CHL(C.QM2)")
	full.AwaitMQSC("DIS QC(Q)", "QUEUE(Q)")
	sendNumbers(sender, "Q", 3)
	sender.AwaitMQSC("DIS CHS(C.QM2)", "STATUS(RETRYING)")
	host.MQSC("DELETE CHL(C.QM2)")
	sender.AwaitMQSC("DIS CHS(C.QM2) ALL", "FORCEREMOVE")
	host.Stop()
	full.Stop()
	if err := os.RemoveAll(filepath.Join(full.Dir, "clusters")); err != nil {
		t.Fatal(err)
	}
	full.Start().AwaitMQSC("DIS CLUSQMGR(*)", "CLUSQMGR(QM3)")

	status := sender.AwaitMQSC("DIS CHS(C.QM2) LASTERR", "FORCEREMOVE")
	command := regexp.MustCompile(`RESET CLUSTER\(.*QMID\('.*'\)`).FindString(status)
	if command == "" {
		t.Fatalf("the status gives no command:\n%s", status)
	}
	full.Expect("RESET CLUSTER(C) ACTION(FORCEREMOVE) QMID(QM2)", "mqsc", 10, "no such member")
	full.MQSC(command)
	sender.Await("", []string{"dlq"}, "QM2 is no longer in the cluster", "Found 3")
}

func TestNoPublicationWaitsForAMemberThatHasLeft(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	full, subscriber, publisher := nodes[0], nodes[1], nodes[2]
	full.MQSC("DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)")
	subscriber.MQSC("DEF QL(Q)\nDEF SUB(S) TOPICSTR('news') DEST(Q)")
	prepareToPublish(publisher)
	wantNumbers(t, subscriber, "Q", sendNumbers(publisher, "TO.NEWS", 1))
	subscriber.MustRun("", "leave", "QM2")
	publisher.Await("", []string{"route", "Q", "--qmgr", "QM2"}, "2087")
	sendNumbers(publisher, "TO.NEWS", 3)
	publisher.Expect("", "drain QM3 --timeout 10s", 0, "safe to stop")
}
