//go:build security

package security

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const (
	clusterBackStop = "SET CHLAUTH('*') TYPE(ADDRESSMAP) ADDRESS('*') USERSRC(NOACCESS)"
	blockOther      = "SET CHLAUTH('C.QM1') TYPE(QMGRMAP) QMNAME(OTHER) USERSRC(NOACCESS)"
	unblockOther    = "SET CHLAUTH('C.QM1') TYPE(QMGRMAP) QMNAME(OTHER) ACTION(REMOVE)"
	backlogToOther  = "SYSTEM.CLUSTER.TRANSMIT.C.OTHER"
	otherOrders     = "DEF QL(ORDERS) CLUSTER(C) CLWLRANK(9) DEFBIND(NOTFIXED)\n"
)

// startOther starts a partial repository with an ordinary certificate, or with none if ca is nil.
func startOther(t *testing.T, ca *ferrytest.CertAuthority, seeds ...*ferrytest.Node) *ferrytest.Node {
	other, hcl := ferrytest.NewNode(t, "OTHER"), ferrytest.ClusterBlock("partial", seeds...)
	if ca != nil {
		hcl += ca.HCL
		ca.Enroll(other, false)
	}
	other.Configure(hcl)
	return other.Start()
}

func TestWhoMayJoinACluster(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		plain bool
		// The rules are set on QM1. With a rule, which both sides must name, they block OTHER until the cure is run.
		rules, rule, cure string
	}{
		"QMGRMAP":             {false, blockOther, "QMNAME('OTHER')", unblockOther},
		"QMGRMAP without TLS": {true, blockOther, "QMNAME('OTHER')", "ALTER QMGR CHLAUTH(DISABLED)"},
		"SSLPEER":             {false, "ALTER CHL(C.QM1) SSLPEER('CN=QM*')", "SSLPEER('CN=QM*')", "ALTER CHL(C.QM1) SSLPEER(' ')"},
		"SSLPEERMAP": {false, "SET CHLAUTH('C.*') TYPE(SSLPEERMAP) SSLPEER('CN=OTHER') USERSRC(NOACCESS)", "SSLPEER('CN=OTHER')",
			"SET CHLAUTH('C.QM1') TYPE(QMGRMAP) QMNAME('OTHER') USERSRC(CHANNEL)"},
		"a back-stop": {false, "SET CHLAUTH('C.QM1') TYPE(QMGRMAP) QMNAME('QM*') ADDRESS('127.0.0.1') USERSRC(CHANNEL)\n" + clusterBackStop, "ADDRESS('*')",
			"SET CHLAUTH('C.QM1') TYPE(QMGRMAP) QMNAME('OTHER') USERSRC(CHANNEL)"},
		"WARN": {rules: blockOther + " WARN(YES)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var ca *ferrytest.CertAuthority
			var nodes []*ferrytest.Node
			if c.plain {
				nodes = ferrytest.StartCluster(t, 2, 1, "")
			} else {
				ca = ferrytest.NewCertAuthority(t)
				nodes = ca.StartCluster(2, 1, "")
			}
			full, partial := nodes[0], nodes[1]
			full.MQSC("DEF QL(ORDERS) CLUSTER(C)\n" + c.rules)
			other := startOther(t, ca, full, partial)
			other.MQSC(otherOrders)
			if c.rule == "" {
				full.AwaitLog("cluster member would be blocked without WARN(YES)")
			} else {
				other.Await("", []string{"status"}, "QM1 blocks OTHER", c.rule, "to allow it")
				full.Await("", []string{"status"}, "QM1 blocks OTHER", c.rule, "to allow it")
				partial.Await("", []string{"route", "ORDERS"}, "QM1")
				partial.MustRun("x", "put", "ORDERS")
				full.AwaitDepth("ORDERS", 1)
				other.Expect("x", "put ORDERS --qmgr QM1", 1, "2189")
				if shown := full.MQSC("DIS CLUSQMGR(*)\nDIS QCLUSTER(*) ALL"); strings.Contains(shown, "OTHER") {
					t.Error(shown)
				}
				full.MQSC(c.cure)
			}
			partial.Await("", []string{"route", "ORDERS"}, "C.OTHER")
			partial.MustRun("x", "put", "ORDERS")
			other.AwaitDepth("ORDERS", 1)
		})
	}
}

func TestBLOCKADDRKeepsEveryCallerFromThereOutOfTheCluster(t *testing.T) {
	t.Parallel()
	full := ferrytest.StartCluster(t, 1, 1, "")[0]
	full.MQSC("SET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST('192.0.2.1','127.0.0.*')")
	other := startOther(t, nil, full)
	const cure = "SET CHLAUTH('*') TYPE(BLOCKADDR) ADDRLIST('127.0.0.*') ACTION(REMOVE)"
	other.Await("", []string{"status"}, "QM1 blocks OTHER", cure)
	full.MQSC(cure)
	full.AwaitMQSC("DIS CLUSQMGR(*)", "CLUSQMGR(OTHER)")
}

func TestABlockOnAMemberHoldsItsMessagesAndLosesNone(t *testing.T) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(3, 2, "")
	full, gateway := nodes[0], nodes[2]
	full.MQSC("DEF QL(ORDERS) CLUSTER(C)\nDEF TOPIC(NEWS) TOPICSTR('news') CLUSTER(C)\nDEF QL(NEWS)\nDEF SUB(NEWS) TOPICSTR('news') DEST(NEWS)")
	other := startOther(t, ca, nodes[1])
	other.MQSC(otherOrders + "DEF QL(ONLY) CLUSTER(C)\nDEF TOPIC(MINE) TOPICSTR('mine') CLUSTER(C)\nDEF QL(NEWS)\nDEF SUB(NEWS) TOPICSTR('news') DEST(NEWS)")
	gateway.AwaitMQSC("DIS SUB(*) SUBTYPE(PROXY) ALL", "OTHER", "QM1")
	gateway.AwaitMQSC("DIS TCLUSTER(*)", "MINE")
	gateway.Await("", []string{"route", "ORDERS"}, "C.OTHER")
	gateway.MustRun("sent", "put", "ONLY")
	other.AwaitDepth("ONLY", 1)
	gateway.MQSC("DEF QR(ANY) RNAME(' ') RQMNAME(' ')\nSTOP CHL(C.OTHER)")
	gateway.AwaitMQSC("DIS CHS(C.OTHER)", "STOPPED")
	gateway.MustRun("queued", "put", "ONLY")
	gateway.MustRun("unbound", "put", "ORDERS")

	// OTHER has joined through QM2, which has no rule, and neither has the gateway.
	full.MQSC("ALTER CHL(C.QM1) SSLPEER('CN=QM*')")
	gateway.Await("", []string{"status"}, "QM1 blocks OTHER", "its messages wait")
	gateway.MQSC("START CHL(C.OTHER)")
	gateway.AwaitMQSC("DIS CHS(C.OTHER) ALL", "the messages for OTHER wait")
	full.AwaitDepth("ORDERS", 1)
	gateway.Expect("x", "put ONLY", 1, "2189", "QM1 blocks OTHER")
	gateway.Await("", []string{"doctor"}, "Examined QM1, QM2, QM3", "QM1 blocks OTHER")
	gateway.MustRun("published", "pub", "news")
	full.AwaitDepth("NEWS", 1)
	testwait.UntilSlowly(t, func() error {
		if shown := gateway.MQSC("DIS TCLUSTER(*)"); strings.Contains(shown, "MINE") {
			return fmt.Errorf("a blocked member's topic counts: %s", shown)
		}
		return nil
	})

	shop := ca.Enroll(ferrytest.NewNode(t, "SHOP"), false)
	shop.Configure(ca.HCL)
	startChannel(shop.Start(), gateway, "", "")
	shop.MQSC("DEF QR(ONLY) RNAME(ONLY) RQMNAME(ANY) XMITQ(QM3)")
	shop.MustRun("in transit", "put", "ONLY")
	gateway.Await("", []string{"status"}, "ONLY", "leads only to OTHER")

	// Neither the rule's owner nor the gateway forgets the block over a restart.
	full.Stop()
	gateway.Stop()
	gateway.Start().Expect("x", "put ONLY", 1, "2189")
	full.Start().Expect("x", "put ONLY", 1, "2189")
	if only, news := other.Depth("ONLY"), other.Depth("NEWS"); only != 1 || news != 0 {
		t.Errorf("the blocked member has %d messages on ONLY, and %d publications", only, news)
	}

	full.MQSC("ALTER CHL(C.QM1) SSLPEER(' ')")
	other.AwaitDepth("ONLY", 3)
	other.AwaitDepth("NEWS", 1)
	other.AwaitDepth("ORDERS", 0)
	gateway.AwaitDepth(deadLetters, 0)
}

// startWithOther returns a full repository, and two partial ones that have no rules and retry each other every second.
func startWithOther(t *testing.T) (full, partial, other *ferrytest.Node) {
	t.Parallel()
	ca := ferrytest.NewCertAuthority(t)
	nodes := ca.StartCluster(2, 1, "")
	full, partial, other = nodes[0], nodes[1], startOther(t, ca, nodes[0])
	for _, n := range []*ferrytest.Node{partial, other} {
		n.MQSC("ALTER CHL(C." + n.Name + ") SHORTTMR(1) SHORTRTY(9999) MRRTY(999999)")
		full.AwaitMQSC("DIS CLUSQMGR("+n.Name+") SHORTTMR", "SHORTTMR(1)")
	}
	return full, partial, other
}

func TestNoMemberTakesMessagesFromOneThatAFullRepositoryBlocks(t *testing.T) {
	full, partial, other := startWithOther(t)
	partial.MQSC("DEF QL(PAYROLL) CLUSTER(C)")
	other.Await("", []string{"route", "PAYROLL"}, "C.QM2")
	other.MustRun("before", "put", "PAYROLL")
	partial.AwaitDepth("PAYROLL", 1)

	// The connection that is open ends, and the next is refused.
	full.MQSC(blockOther)
	partial.AwaitLog("QM2 takes no messages from OTHER")
	other.MustRun("during", "put", "PAYROLL")
	other.AwaitMQSC("DIS CHS(C.QM2) ALL", "RETRYING", "QM1 blocks OTHER")
	partial.AwaitLog("channel refused")
	partial.AwaitDepth("PAYROLL", 1)
	for _, n := range []*ferrytest.Node{full, partial} {
		n.Expect("", "status --member OTHER", 1, "QM1 keeps it out of cluster C", "QMNAME('OTHER')")
	}

	full.MQSC(unblockOther)
	partial.AwaitDepth("PAYROLL", 2)
	other.AwaitDepth(deadLetters, 0)
}

// startSendingToOther leaves a running channel to OTHER, whose instance of ORDERS is preferred and has one message.
func startSendingToOther(t *testing.T) (full, partial, other *ferrytest.Node) {
	full, partial, other = startWithOther(t)
	other.MQSC(otherOrders + "DEF QL(ONLY) CLUSTER(C)")
	full.MQSC("DEF QL(ORDERS) CLUSTER(C) DEFBIND(NOTFIXED)\nDEF QL(READY) CLUSTER(C)")
	partial.Await("", []string{"route", "READY"}, "C.QM1")
	partial.MustRun("x", "put", "READY") // This makes the backlog to QM1.
	partial.Await("", []string{"route", "ORDERS"}, "C.OTHER", "QM1")
	partial.Await("", []string{"route", "ONLY"}, "C.OTHER")
	partial.MustRun("first", "put", "ORDERS")
	other.AwaitDepth("ORDERS", 1)
	partial.AwaitDepth(backlogToOther, 0)
	return full, partial, other
}

func TestAMessageInDoubtWithABlockedMemberMovesOnlyOnceThatHasDeniedIt(t *testing.T) {
	full, partial, other := startSendingToOther(t)
	partial.SendUnanswered("C.OTHER", other, "ORDERS", "", "doubtful")
	partial.MustRun("bound", "put", "ONLY")
	other.Kill()

	full.MQSC(blockOther)
	partial.Await("", []string{"status"}, "QM1 blocks OTHER")
	partial.AwaitMQSC("DIS CHS(C.OTHER) ALL", "INDOUBT(YES)", "XQMSGSA(2)")
	full.AwaitDepth("ORDERS", 0)
	other.Start()
	full.AwaitDepth("ORDERS", 1)
	partial.AwaitMQSC("DIS CHS(C.OTHER) ALL", "INDOUBT(NO)", "the messages for OTHER wait")
	other.AwaitDepth("ONLY", 0)

	full.MQSC(unblockOther)
	partial.AwaitDepth(backlogToOther, 0)
	other.AwaitDepth("ONLY", 1)
	other.AwaitDepth("ORDERS", 1)
	partial.AwaitDepth(deadLetters, 0)
}

// The messages are in OTHER's socket when the block comes, so it may or may not commit them once it runs again.
func TestMessagesOnTheirWayToABlockedMemberArriveOnce(t *testing.T) {
	full, partial, other := startSendingToOther(t)
	resume := other.Pause()
	partial.MustRun(ferrytest.Numbered(0, 20), "put", "ORDERS")
	full.MQSC(blockOther)
	partial.Await("", []string{"status"}, "QM1 blocks OTHER")
	resume()
	partial.AwaitDepth(backlogToOther, 0)
	full.MQSC(unblockOther)
	partial.AwaitDepth("SYSTEM.CLUSTER.TRANSMIT.C.QM1", 0)
	if total := full.Depth("ORDERS") + other.Depth("ORDERS"); total != 21 {
		t.Errorf("%d of 21 messages have arrived", total)
	}
}

func TestABlockedFullRepositoryThatTheQuorumNeedsCanBeRemoved(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.NewCertAuthority(t).StartCluster(3, 2, "")
	full, partial := nodes[0], nodes[2]
	qmid := regexp.MustCompile(`QM2_[^)']+`).FindString(full.MQSC("DIS CLUSQMGR(QM2) QMID"))
	full.MQSC("SET CHLAUTH('C.QM1') TYPE(QMGRMAP) QMNAME(QM2) USERSRC(NOACCESS)")
	full.Await("", []string{"status"}, "no quorum while QM2 is blocked")
	partial.Await("", []string{"status"}, "QM1 blocks QM2")
	partial.Expect("", "force-remove "+qmid, 0, "is removed from cluster C")
	partial.MQSC("DEF QL(NEW) CLUSTER(C)")
	full.AwaitMQSC("DIS QCLUSTER(*)", "NEW")
}

func TestTheStandbysOfAFullRepositoryFollowItsRules(t *testing.T) {
	t.Parallel()
	group := ferrytest.NewGroup(t, "QM1", 3)
	group.Configure(ferrytest.ClusterBlock("full", group.Nodes...)).Start()
	active := group.AwaitHealthy()
	// The instances are not admitted by these rules, and must work together all the same.
	group.Nodes[active].MQSC("SET CHLAUTH('C.QM1') TYPE(QMGRMAP) QMNAME(GOOD) USERSRC(CHANNEL)\n" + clusterBackStop)
	standby := group.Nodes[(active+1)%3]
	good := ferrytest.NewNode(t, "GOOD")
	good.Configure(ferrytest.ClusterBlock("partial", standby))
	good.Start().AwaitMQSC("DIS CLUSQMGR(*)", "CLUSQMGR(QM1)")
	other := startOther(t, nil, standby)
	other.Await("", []string{"status"}, fmt.Sprint(standby.Address(), " refuses"), "QM1 blocks OTHER")

	group.Nodes[group.AwaitHealthy()].MQSC("SET CHLAUTH('C.QM1') TYPE(QMGRMAP) QMNAME(OTHER) USERSRC(CHANNEL)")
	other.AwaitMQSC("DIS CLUSQMGR(*)", "CLUSQMGR(QM1)")
}
