//go:build service

package service

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

var showStatus = []string{"status"}

// loseOneOfTwo kills the second of two full repositories, and waits until the first knows.
func loseOneOfTwo(survivor, other *ferrytest.Node) {
	other.Kill()
	survivor.Await("", showStatus, "no quorum without "+other.Name)
}

// awaitWithout repeats a client command until it succeeds, and its output lacks the text.
func awaitWithout(t *testing.T, n *ferrytest.Node, input, command, text string) {
	t.Helper()
	testwait.UntilSlowly(t, func() error {
		if output, code := n.Run(input, strings.Fields(command)...); code != 0 || strings.Contains(output, text) {
			return fmt.Errorf("on %s, ferry %s ends with %d or still shows %q:\n%s", n.Name, command, code, text, output)
		}
		return nil
	})
}

func awaitCommitted(t *testing.T, survivor *ferrytest.Node) {
	t.Helper()
	awaitWithout(t, survivor, "", "status", "no quorum")
	awaitWithout(t, survivor, "", "status", "will be committed")
}

func TestAMemberJoinsAndQueuesChangeThroughTheSurvivor(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 2, "")
	survivor, other, host := nodes[0], nodes[1], nodes[2]
	host.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED)\nDEF QL(OLD) CLUSTER(C)")
	loseOneOfTwo(survivor, other)

	joiner := ferrytest.NewNode(t, "QM4")
	joiner.Configure(ferrytest.ClusterBlock("partial", other, survivor))
	joiner.Start().MQSC("DEF QL(NEW)\nDEF QA(ALIAS) TARGET(NEW) CLUSTER(C) DEFBIND(NOTFIXED)")
	joiner.MustRun("", "status", "--wait=1m")
	putOnceKnown(t, joiner, "OLD")
	host.AwaitDepth("OLD", 1)
	putOnceKnown(t, host, "ALIAS")
	joiner.AwaitDepth("NEW", 1)

	host.MQSC("DELETE QL(OLD) PURGE\nALTER CHL(C.QM3) CHLTYPE(CLUSRCVR) CLWLWGHT(7)")
	joiner.Await("", []string{"route", "OLD"}, "2189")
	joiner.Await("", []string{"route", "Q"}, "QM3")
	host.MQSC("ALTER QL(Q) PUT(DISABLED)")
	joiner.Await("", []string{"route", "Q"}, "2268")
	joiner.AwaitMQSC("DIS CLUSQMGR(QM3) CLWLWGHT", "CLWLWGHT(7)")
	survivor.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED)")
	putOnceKnown(t, joiner, "Q")
	survivor.AwaitDepth("Q", 1)
	joiner.Await("", []string{"doctor"}, "no quorum without QM2", "the latest changes of QM1, QM3, QM4 are stored here and in effect")

	host.Kill()
	joiner.Kill()
	survivor.Kill()
	survivor.Start()
	other.Start()
	awaitCommitted(t, survivor)
	other.AwaitMQSC("DIS QC(*) CLUSQMGR PUT", "QUEUE(ALIAS)", "CLUSQMGR(QM4)", "PUT(DISABLED)")
	other.Await("", []string{"route", "OLD"}, "2085")
}

func TestAMemberDrainsAndLeavesThroughTheSurvivor(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 3, 2, "")
	survivor, other, leaver := nodes[0], nodes[1], nodes[2]
	leaver.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED)")
	leaver.MustRun(ferrytest.Numbered(0, 20), "put", "Q")
	loseOneOfTwo(survivor, other)
	survivor.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED)")

	leaver.Expect("", "leave --ignore-unreachable", 0, "has left")
	leaver.Kill()
	survivor.AwaitDepth("Q", 20)
	awaitWithout(t, survivor, "DIS CLUSQMGR(*)", "mqsc", "CLUSQMGR(QM3)")
	survivor.Await("", []string{"leave", "--ignore-unreachable"}, "cannot give up its vote without a quorum")

	other.Start()
	awaitCommitted(t, survivor)
	awaitWithout(t, other, "DIS CLUSQMGR(*)", "mqsc", "CLUSQMGR(QM3)")
}

func TestClusterTopicsChangeThroughTheSurvivor(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 4, 2, "")
	host, publisher := nodes[2], nodes[3]
	loseOneOfTwo(nodes[0], nodes[1])

	host.MQSC("DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)\nDEF QL(Q)\nDEF SUB(S) TOPICSTR('news') DEST(Q)")
	publisher.MQSC("DEF QA(TO.NEWS) TARGTYPE(TOPIC) TARGET(NEWS)")
	publisher.AwaitMQSC("DIS SUB(*) SUBTYPE(PROXY)\nDIS TCLUSTER(*)", "SUB(SYSTEM.PROXY", "TOPIC(NEWS)")
	publisher.MustRun("m", "put", "TO.NEWS")
	host.AwaitDepth("Q", 1)

	host.MQSC("DELETE TOPIC(NEWS)")
	publisher.Await("m", []string{"put", "TO.NEWS"}, "2082")
}

func TestADeadMemberIsRemovedThroughTheSurvivor(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 4, 2, "")
	survivor, other, dead, sender := nodes[0], nodes[1], nodes[2], nodes[3]
	survivor.MQSC("DEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)")
	dead.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED)\nDEF QL(REPLY)\nDEF SUB(S) TOPICSTR('news') DEST(REPLY)")
	sender.MQSC("DEF QA(TO.NEWS) TARGTYPE(TOPIC) TARGET(NEWS) DEFPSIST(YES)")
	sender.AwaitMQSC("DIS SUB(*) SUBTYPE(PROXY)\nDIS TCLUSTER(*)", "SUB(SYSTEM.PROXY", "TOPIC(NEWS)")
	sender.Await("", []string{"route", "Q"}, "QM3")
	dead.Kill()
	loseOneOfTwo(survivor, other)
	sender.MustRun(ferrytest.Numbered(0, 5), "put", "Q")
	sender.MustRun("m", "put", "REPLY", "--qmgr=QM3")

	sender.Expect("", "force-remove QM3", 0, "is removed from cluster C")
	survivor.MQSC("DEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED)")
	survivor.AwaitDepth("Q", 5)
	sender.Await("", []string{"dlq"}, "QM3 is no longer in the cluster", "Found 1")
	sender.MustRun("m", "put", "TO.NEWS")

	survivor.Kill()
	survivor.Start().Await("", showStatus, "the removal of QM3 by force is stored here and in effect")
	dead.Start().Await("", showStatus, "was removed from cluster C by force")
	other.Start()
	awaitCommitted(t, survivor)
	other.AwaitLog("removed")
	awaitWithout(t, other, "DIS CLUSQMGR(*)", "mqsc", "CLUSQMGR(QM3)")
	dead.MQSC("REFRESH CLUSTER(C)")
	other.AwaitMQSC("DIS CLUSQMGR(*)", "CLUSQMGR(QM3)")
}

func TestAPartialRepositoryChangesQueuesThroughTheSurvivorWithTLS(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(4, 2, "")
	survivor, other, host, user := nodes[0], nodes[1], nodes[2], nodes[3]
	host.MQSC("DEF QL(Q) CLUSTER(C)")
	putOnceKnown(t, user, "Q")
	loseOneOfTwo(survivor, other)

	host.MQSC("DEF QL(NEW) CLUSTER(C)\nALTER QL(Q) PUT(DISABLED)")
	user.Await("", []string{"route", "Q"}, "2268")
	putOnceKnown(t, user, "NEW")
	host.AwaitDepth("NEW", 1)

	host.Kill()
	other.Start()
	awaitCommitted(t, survivor)
	other.AwaitMQSC("DIS QC(*) PUT", "QUEUE(NEW)", "PUT(DISABLED)")
}

func TestAReplicatedSurvivorKeepsItsChangesThroughAFailover(t *testing.T) {
	t.Parallel()
	survivor, other := ferrytest.NewGroup(t, "QM1", 3), ferrytest.NewGroup(t, "QM2", 3)
	seeds := slices.Concat(survivor.Nodes, other.Nodes)
	survivor.Configure(ferrytest.ClusterBlock("full", other.Nodes...)).Start()
	other.Configure(ferrytest.ClusterBlock("full", survivor.Nodes...)).Start()
	host, user := ferrytest.NewNode(t, "QM3"), ferrytest.NewNode(t, "QM4")
	for _, n := range []*ferrytest.Node{host, user} {
		n.Configure(ferrytest.ClusterBlock("partial", seeds...))
		n.Start()
	}
	testwait.UntilSlowly(t, func() error {
		c, err := survivor.Client().Cluster(t.Context(), "C")
		if err == nil && (c.Raft == nil || len(slices.DeleteFunc(c.Raft.Voters, func(v client.Voter) bool { return !v.Voting })) != len(seeds)) {
			err = fmt.Errorf("not every instance votes: %+v", c.Raft)
		}
		return err
	})
	host.MQSC("DEF QL(Q) CLUSTER(C)")
	putOnceKnown(t, user, "Q")
	for _, n := range other.Nodes {
		n.Kill()
	}

	host.MQSC("DEF QL(NEW) CLUSTER(C)\nALTER QL(Q) PUT(DISABLED)")
	user.Await("", []string{"route", "Q"}, "2268")
	survivor.Nodes[survivor.AwaitHealthy()].Kill()
	putOnceKnown(t, user, "NEW")
	host.MQSC("ALTER QL(Q) PUT(ENABLED)")
	putOnceKnown(t, user, "Q")

	for _, n := range other.Nodes {
		n.Start()
	}
	user.Await("", []string{"route", "NONE"}, "2085")
}
