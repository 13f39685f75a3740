//go:build faults

package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// repairTime is how long each repair in this file takes. A channel gives an unknown name 5 s.
const repairTime = 9 * time.Second

// These withdraw QM2 from the cluster, and bring it back.
const (
	deleteReceiver = "STOP CHL(C.QM2)\nDELETE CHL(C.QM2)"
	defineReceiver = "DEF CHL(C.QM2) CHLTYPE(CLUSRCVR) CLUSTER(C)"
)

// prepareToPublish defines TO.NEWS, and waits until the member knows its topic, a subscriber, and any other topics given.
func prepareToPublish(publisher *ferrytest.Node, topics ...string) {
	publisher.MQSC("DEF QA(TO.NEWS) TARGTYPE(TOPIC) TARGET(NEWS)")
	publisher.AwaitMQSC("DIS SUB(*) SUBTYPE(PROXY)\nDIS TCLUSTER(*)", append(topics, "SUB(SYSTEM.PROXY", "news", "TOPIC(NEWS)")...)
}

// sendNumbers puts count numbered messages, and returns them as a get prints them.
func sendNumbers(from *ferrytest.Node, queue string, count int) string {
	lines := ferrytest.Numbered(0, count)
	from.MustRun(lines, "put", queue)
	return lines
}

func wantNumbers(t *testing.T, host *ferrytest.Node, queue, want string) {
	t.Helper()
	host.AwaitDepth(queue, strings.Count(want, "\n"))
	if got := host.MustRun("", "get", queue); got != want {
		t.Fatalf("%s on %s does not hold each message once and in order:\n%s", queue, host.Name, got)
	}
}

// waitOutRepair waits for repairTime, and fails as soon as any of the nodes has a dead letter.
func waitOutRepair(t *testing.T, nodes ...*ferrytest.Node) {
	t.Helper()
	for end := time.Now().Add(repairTime); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		for _, n := range nodes {
			if n.Depth(ferrytest.DeadLetterQueue) > 0 {
				t.Fatalf("%s has dead letters:\n%.600s", n.Name, n.MustRun("", "dlq"))
			}
		}
	}
}

func TestMessagesForAStoppedMemberOutlastTheLossOfTheOnlyFullRepository(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testing.T, *ferrytest.Node){
		"restored": func(t *testing.T, full *ferrytest.Node) {
			backup := filepath.Join(t.TempDir(), "backup")
			full.MustRun("", "backup", backup)
			full.Stop()
			full.Dir += "-restored"
			full.MustRun("", "restore", backup, full.Dir)
		},
		"emptied": func(t *testing.T, full *ferrytest.Node) {
			full.Stop()
			paths, _ := filepath.Glob(filepath.Join(full.Dir, "clusters/*/raft/*/raft.db"))
			if err := os.Truncate(paths[0], 0); err != nil {
				t.Fatal(err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes := ferrytest.StartCluster(t, 3, 1, "")
			full, host, sender := nodes[0], nodes[1], nodes[2]
			host.MQSC("DEF QL(BOUND) CLUSTER(C)\nDEF QL(FREE) CLUSTER(C) DEFBIND(NOTFIXED)\nDEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)")
			full.AwaitMQSC("DIS QC(*)\nDIS TCLUSTER(*)", "QUEUE(BOUND)", "QUEUE(FREE)", "TOPIC(NEWS)")
			host.Stop()
			bound, free := sendNumbers(sender, "BOUND", 1000), sendNumbers(full, "FREE", 1000)

			lose(t, full)
			full.Start()
			waitOutRepair(t, full, sender)
			bound += sendNumbers(sender, "BOUND", 1)
			sender.Await("m", []string{"put", "MISTYPED"}, "2189")
			full.Await("", []string{"status"}, "has not heard from QM2")
			full.AwaitMQSC("DIS TCLUSTER(*)", "TOPIC(NEWS)")

			host.Start()
			wantNumbers(t, host, "BOUND", bound)
			wantNumbers(t, host, "FREE", free)
			sender.Await("m", []string{"put", "MISTYPED"}, "2085")
		})
	}
}

func TestMessagesOnTheirWayOutlastAWithdrawal(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]struct{ withdraw, restore string }{
		"queue":    {"ALTER QL(Q) CLUSTER(' ')", ""},
		"receiver": {"DELETE CHL(C.QM2)", defineReceiver},
	} {
		for _, bind := range []string{"OPEN", "NOTFIXED"} {
			t.Run(name+"/"+bind, func(t *testing.T) {
				t.Parallel()
				nodes := ferrytest.StartCluster(t, 3, 1, "")
				full, host, sender := nodes[0], nodes[1], nodes[2]
				host.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(" + bind + ")\nSTOP CHL(C.QM2)")
				full.AwaitMQSC("DIS QC(Q)", "QUEUE(Q)")
				sent := sendNumbers(sender, "Q", 200)

				host.MQSC(script.withdraw)
				waitOutRepair(t, nodes...)
				host.MQSC(script.restore + "\nSTART CHL(C.QM2)")
				sender.Run("START CHL(C.QM2)", "mqsc") // It ends the wait for a retry, and fails if the channel runs already.
				wantNumbers(t, host, "Q", sent)
			})
		}
	}
}

// startOutside starts QM4, which is in no cluster. Its TO.NAME leads through the gateway to each cluster queue NAME.
func startOutside(t *testing.T, gateway *ferrytest.Node, queues ...string) *ferrytest.Node {
	outside := ferrytest.NewNode(t, "QM4").Start()
	gateway.MQSC("DEF QR(ANY.CLUSTER)\nDEF CHL(QM4.QM3) CHLTYPE(RCVR)")
	outside.MQSC("DEF QL(QM3) USAGE(XMITQ)\nDEF CHL(QM4.QM3) CHLTYPE(SDR) XMITQ(QM3) CONNAME('" + gateway.ConnName() + "')\nSTA CHL(QM4.QM3)")
	for _, queue := range queues {
		outside.MQSC(fmt.Sprintf("DEF QR(TO.%s) RNAME(%[1]s) RQMNAME(ANY.CLUSTER) XMITQ(QM3)", queue))
	}
	return outside
}

func TestAGatewayWaitsForAHostThatWithdrewButNotForADeletedQueue(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	full, host, gateway := nodes[0], nodes[1], nodes[2]
	outside := startOutside(t, gateway, "Q")
	host.MQSC("DEF QL(Q) CLUSTER(C)")
	full.AwaitMQSC("DIS QC(Q)", "QUEUE(Q)")
	wantNumbers(t, host, "Q", sendNumbers(outside, "TO.Q", 1))

	host.MQSC(deleteReceiver)
	gateway.Await("", []string{"route", "Q"}, "2085")
	sent := sendNumbers(outside, "TO.Q", 100)
	waitOutRepair(t, gateway)
	host.MQSC(defineReceiver)
	wantNumbers(t, host, "Q", sent)

	host.MQSC("DELETE QL(Q)")
	gateway.Await("", []string{"route", "Q"}, "2085")
	sendNumbers(outside, "TO.Q", 1)
	gateway.Await("", []string{"dlq"}, "2085", "Found 1")
}

func TestAQueueDefinedWithoutAQuorumIsReachedThroughTheGateway(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 2, "")
	qm1, qm2, gateway := nodes[0], nodes[1], nodes[2]
	outside := startOutside(t, gateway, "NEW", "LATE")
	qm2.Stop()
	qm1.MQSC("DEF QL(NEW) CLUSTER(C)")
	sent, late := sendNumbers(outside, "TO.NEW", 100), sendNumbers(outside, "TO.LATE", 100)
	waitOutRepair(t, gateway, qm1)
	wantNumbers(t, qm1, "NEW", sent)

	qm1.MQSC("DEF QL(LATE) CLUSTER(C)")
	qm2.Start()
	wantNumbers(t, qm1, "LATE", late)
	gateway.Await("m", []string{"put", "MISTYPED"}, "2085")
}

func TestMessagesForAMemberThatHasLeftWaitUntilItIsRemoved(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	full, host, sender := nodes[0], nodes[1], nodes[2]
	host.MQSC("DEF QL(Q) CLUSTER(C)\nSTOP CHL(C.QM2)")
	full.AwaitMQSC("DIS QC(Q)", "QUEUE(Q)")
	sender.MQSC("DEF QL(ELSEWHERE) USAGE(XMITQ)\nALTER QMGR DEFXMITQ(ELSEWHERE)")
	sendNumbers(sender, "Q", 3)
	host.MQSC("DELETE CHL(C.QM2)")
	waitOutRepair(t, sender)
	sender.AwaitDepth("SYSTEM.CLUSTER.TRANSMIT.C.QM2", 3)
	sender.AwaitMQSC("DIS CHS(C.QM2) ALL", "FORCEREMOVE")

	sender.MQSC("ALTER QMGR DEFXMITQ(' ')")
	sender.MustRun("", "force-remove", "QM2")
	sender.Await("", []string{"dlq"}, "QM2 is no longer in the cluster", "Found 3")
}

func TestPublicationsOutlastTheLossOfEveryFullRepository(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 4, 2, "")
	fulls, host, publisher := nodes[:2], nodes[2], nodes[3]
	host.MQSC("DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)\nDEF QL(Q)\nDEF SUB(S) TOPICSTR('news') DEST(Q)")
	fulls[0].MQSC("DEF TOPIC(OTHER) TOPICSTR('other') CLUSTER(C)")
	prepareToPublish(publisher, "TOPIC(OTHER)")
	host.Stop()
	for _, n := range fulls {
		n.Stop()
		if err := os.RemoveAll(filepath.Join(n.Dir, "clusters")); err != nil {
			t.Fatal(err)
		}
	}

	fulls[0].Start()
	sent := sendNumbers(publisher, "TO.NEWS", 50)
	fulls[1].Start()
	waitOutRepair(t, publisher)
	sent += sendNumbers(publisher, "TO.NEWS", 50)
	host.Start()
	sent += sendNumbers(publisher, "TO.NEWS", 50)
	wantNumbers(t, host, "Q", sent)
	publisher.Await("m", []string{"put", "MISTYPED"}, "2085")
}

func TestPublicationsWaitForASubscribersMemberThatWithdrew(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 1, "")
	full, host, publisher := nodes[0], nodes[1], nodes[2]
	full.MQSC("DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)")
	host.MQSC("DEF QL(Q)\nDEF SUB(S) TOPICSTR('news') DEST(Q)")
	prepareToPublish(publisher)
	wantNumbers(t, host, "Q", sendNumbers(publisher, "TO.NEWS", 1))

	host.MQSC(deleteReceiver)
	publisher.Await("", []string{"route", "Q", "--qmgr", "QM2"}, "2087")
	sent := sendNumbers(publisher, "TO.NEWS", 100)
	waitOutRepair(t, nodes...)
	host.MQSC(defineReceiver)
	sent += sendNumbers(publisher, "TO.NEWS", 100)
	wantNumbers(t, host, "Q", sent)
}
