//go:build multinode && unix

package replication

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

var faults = flag.Int("faults", 6, "how often the active instance is killed, paused or cut off")

func TestNothingIsLostOrDoubledWhenTheActiveInstanceFails(t *testing.T) {
	t.Parallel()
	g, neighbour := ferrytest.NewGroup(t, "QM1", 3), ferrytest.NewNode(t, "QM2").Start()
	network := newNetwork(t, g)
	g.Configure("").Start()
	link := `DEF QL(%[1]s) USAGE(XMITQ) MAXDEPTH(9999999)
		DEF QR(%[2]s) RNAME(%[3]s) RQMNAME(%[1]s)
		DEF QL(%[4]s) MAXDEPTH(9999999)
		DEF CHL(TO.%[5]s) CHLTYPE(RCVR)
		DEF CHL(TO.%[1]s) CHLTYPE(SDR) XMITQ(%[1]s) CONNAME('%[6]s')
		START CHL(TO.%[1]s)`
	g.Nodes[1].MQSC(fmt.Sprintf(link, "QM2", "OUT", "ARRIVED", "IN", "QM1", neighbour.ConnName()))
	neighbour.MQSC(fmt.Sprintf(link, "QM1", "OVER", "IN", "ARRIVED", "QM2", g.ConnName()))
	l := startLoad(t, g)
	l.produce(neighbour.Client(), "OVER")

	for round := range *faults {
		active := g.AwaitHealthy()
		l.awaitProgress()
		var heal func()
		switch n := g.Nodes[active]; round % 3 {
		case 0:
			n.Kill()
			heal = func() { n.Start() }
		case 1:
			heal = n.Pause()
		case 2:
			network.isolate(active)
			heal = func() { network.isolate(-1) }
		}
		l.awaitProgress()
		heal()
	}
	l.end()
	n := g.Nodes[g.AwaitHealthy()]
	neighbour.AwaitDepth("QM1", 0)
	n.AwaitDepth("QM2", 0)
	l.verify(map[string]*client.Client{"IN": g.Client(), "ARRIVED": neighbour.Client()})
	if n.Depth(ferrytest.DeadLetterQueue)+neighbour.Depth(ferrytest.DeadLetterQueue) > 0 {
		t.Error("there are dead letters")
	}
}

func TestAnInstanceThatIsCutOffConfirmsAndHandsOutNothing(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 3)
	network := newNetwork(t, g)
	active := g.Configure("").Start().AwaitHealthy()
	old, other := g.Nodes[active], g.Nodes[(active+1)%3]
	old.MQSC("DEF QL(Q)")
	old.MustRun("first", "put", "Q")
	noRetries, err := client.New(old.ClientConfig())
	must(t, err)
	held, err := noRetries.Hold(t.Context(), "Q", testwait.Timeout, client.GetOptions{})
	must(t, err)
	old.MustRun("second", "put", "Q")

	network.isolate(active)
	testwait.Until(t, func() error {
		if status, err := other.Client().Replication(t.Context()); err != nil || status.Active == "" || status.Active == ferrytest.InstanceName(active) {
			return errors.Join(err, errors.New("none has taken over"))
		}
		return nil
	})
	if err := held.Ack(t.Context()); err == nil {
		t.Error("it has confirmed a get")
	}
	old.Expect("", "get Q", 1, "2059")
	old.Expect("third", "put Q", 1, "that takes 2 of the 3", "2059")
	other.Expect("", "get Q", 0, "first\nsecond\n")
}

func TestFiveInstancesOutliveTwo(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 5).Configure("").Start()
	active := g.AwaitHealthy()
	g.Nodes[0].MQSC(loadQueues)
	l := startLoad(t, g)
	l.awaitProgress()
	g.Nodes[active].Kill()
	g.Nodes[(active+1)%5].Kill()
	l.awaitProgress()
	l.verifyIn(g)
}

func TestUnitsSubscriptionsAndPreparedBranchesFailOverTogether(t *testing.T) {
	t.Parallel()
	g, ca := ferrytest.NewGroup(t, "QM1", 3), ferrytest.NewCertAuthority(t)
	for _, n := range g.Nodes {
		ca.Enroll(n, false)
	}
	active := g.Configure(ca.HCL).Start().AwaitHealthy()
	old, other, c := g.Nodes[active], g.Nodes[(active+1)%3], g.Client()
	other.As(ferrytest.Login{Token: "wrong"}).Expect("", "replication init --force", 1, "token is wrong")
	other.MQSC("DEF QL(Q)\nDEF QL(NEWS)\nDEF SUB(S) TOPICSTR('news') DEST(NEWS)")
	other.MustRun("one\ntwo\n", "put", "Q")
	branch := c.Branch(client.XID{Format: 1, Global: "g", Branch: "b"})
	must(t, branch.Start(t.Context(), "", 0))
	_, err := branch.Get(t.Context(), "Q", client.GetOptions{})
	must(t, errors.Join(err, branch.End(t.Context(), "")))
	_, err = branch.Prepare(t.Context())
	must(t, err)
	open, err := c.Begin(t.Context(), 0)
	must(t, err)
	_, err = open.Get(t.Context(), "Q", client.GetOptions{})
	must(t, err)

	old.Kill()
	if err := open.Commit(t.Context()); err == nil || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("a unit that was open ends with %v", err)
	}
	if output := other.MustRun("", "get", "Q"); output != "two\n" {
		t.Errorf("beside the prepared branch, Q has %q", output)
	}
	must(t, branch.Rollback(t.Context()))
	other.Expect("", "get Q", 0, "one")
	other.MustRun("extra", "pub", "news")
	other.Expect("", "get NEWS", 0, "extra")
}

func TestTwoOfFiveDoNotServeAGroupThatIsBeingFounded(t *testing.T) {
	t.Parallel()
	g := ferrytest.NewGroup(t, "QM1", 5).Configure("")
	a, b := g.Nodes[0].Start(), g.Nodes[1].Start()
	_, err := a.Client().InitReplication(t.Context(), true)
	must(t, err)
	a.AwaitLog("has caught up, and votes")
	for range 3 {
		a.Stop()
		a.Start()
		b.Expect("DEF QL(Q)", "mqsc", 20, "2059")
	}
	g.Nodes[2].Start()
	g.Nodes[3].Start()
	b.AwaitMQSC("DEF QL(Q)", "AMQ8006I")
	before, _, _ := strings.Cut(b.Log(), "instance=c role=")
	if strings.Contains(before, "queue manager is running") {
		t.Error("it has served")
	}
}

func TestAPausedInstanceGivesNoStaleCheckpoint(t *testing.T) {
	t.Parallel()
	g, sender := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start(), ferrytest.NewNode(t, "QM2").Start()
	index := g.AwaitHealthy()
	old, other := g.Nodes[index], g.Nodes[(index+1)%3]
	old.MQSC("DEF QL(Q)\nDEF CHL(C) CHLTYPE(RCVR)")
	sender.MQSC("DEF QL(QM1) USAGE(XMITQ)\nDEF CHL(C) CHLTYPE(SDR) XMITQ(QM1) CONNAME('" + g.ConnName() + "')")
	resume := old.Pause()
	other.Await("", []string{"replication"}, "is down")
	sender.MustRun("one", "put", "Q", "--qmgr", "QM1")
	sender.MQSC("START CHL(C)")
	sender.AwaitDepth("QM1", 0)
	sender.MQSC("STOP CHL(C)\nALTER CHL(C) CHLTYPE(SDR) CONNAME('" + old.ConnName() + "')")
	sender.AwaitMQSC("DIS CHS(C)", "STOPPED")
	sender.AwaitMQSC("START CHL(C)\nDIS CHS(C)", "BINDING")
	resume()
	if status := sender.AwaitMQSC("DIS CHS(C) ALL", "RETRYING"); strings.Contains(sender.Log(), "disagree") {
		t.Error(status)
	}
}
