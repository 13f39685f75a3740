//go:build service

package service

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestMembersJoinAFullRepositoryAtEitherAddressOfItsConnName(t *testing.T) {
	t.Parallel()
	full, partial := ferrytest.NewNode(t, "FULL"), ferrytest.NewNode(t, "PARTIAL")
	first := ferrytest.FreePort(t)
	both := ferrytest.ConnName(first) + "," + full.ConnName()
	full.Start().MQSC(fmt.Sprintf("ALTER QMGR REPOS(C)\nDEF CHL(TO.FULL) CHLTYPE(CLUSRCVR) CLUSTER(C) CONNAME('%s')\nDEF QL(Q) CLUSTER(C)", both))
	partial.Start().MQSC(fmt.Sprintf("DEF CHL(TO.PARTIAL) CHLTYPE(CLUSRCVR) CLUSTER(C)\nDEF CHL(TO.FULL) CHLTYPE(CLUSSDR) CLUSTER(C) CONNAME('%s')", both))

	for round, port := range []int{full.Port, first, full.Port} {
		if full.Port != port {
			full.Stop()
			full.Port = port
			full.Start()
		}
		queue := fmt.Sprint("NEW", round)
		partial.MQSC("DEF QL(" + queue + ") CLUSTER(C)")
		full.AwaitMQSC("DIS QC("+queue+") CLUSQMGR", "CLUSQMGR(PARTIAL)")
		full.MQSC("DEF QL(AT" + queue + ") CLUSTER(C)")
		putOnceKnown(t, partial, "AT"+queue)
		full.AwaitDepth("AT"+queue, 1)
	}
	partial.AwaitMQSC("DIS CLUSQMGR(FULL) CONNAME LIVENESS", "CONNAME("+both+")", "LIVENESS(UP)")
	testwait.Until(t, func() error {
		if status := full.MustRun("", "status"); strings.Contains(status, "cannot reach itself") {
			return fmt.Errorf("the full repository warns:\n%s", status)
		}
		return nil
	})
}

func putOnceKnown(t *testing.T, n *ferrytest.Node, queue string) {
	t.Helper()
	testwait.Until(t, func() error {
		if output, code := n.Run("m", "put", queue); code != 0 {
			return fmt.Errorf("%s cannot put to %s: %s", n.Name, queue, output)
		}
		return nil
	})
}

func TestQMNameInAClusterSendersNameIsTheMemberThatAnswers(t *testing.T) {
	t.Parallel()
	full, partial := ferrytest.NewNode(t, "LONDON.HEADQUARTERS"), ferrytest.NewNode(t, "QM2")
	partial.Start().MQSC(fmt.Sprintf("DEF CHL(SALES.+QMNAME+.A) CHLTYPE(CLUSRCVR) CLUSTER(SALES)\n"+
		"DEF CHL(SALES.+QMNAME+.A) CHLTYPE(CLUSSDR) CLUSTER(SALES) CONNAME('%s')", full.ConnName()))
	partial.AwaitMQSC("DIS CLUSQMGR(*)", "SYSTEM.TEMPQMGR.", "CHANNEL(SALES.+QMNAME+.A)", "CHANNEL(SALES.QM2.A)")

	// The name is cut to 20 characters.
	full.Start().MQSC("ALTER QMGR REPOS(SALES)\nDEF CHL(SALES.LONDON.HEADQUA) CHLTYPE(CLUSRCVR) CLUSTER(SALES)\nDEF QL(Q) CLUSTER(SALES)")
	putOnceKnown(t, partial, "Q")
	full.AwaitDepth("Q", 1)
	partial.AwaitMQSC("DIS CLUSQMGR(LONDON*) DEFTYPE", "CHANNEL(SALES.LONDON.HEADQUA)", "DEFTYPE(CLUSSDRB)")
	if shown := partial.MQSC("DIS CLUSQMGR(*)\nDIS CHS(*)"); strings.Contains(shown, "+QMNAME+") {
		t.Fatalf("the insert is shown as a channel that runs:\n%s", shown)
	}

	partial.Stop()
	if dump := partial.Start().MustRun("", "dump"); !strings.Contains(dump, "SALES.+QMNAME+.A") {
		t.Fatalf("the dump lacks the sender:\n%s", dump)
	}
	partial.MQSC("DELETE CHANNEL(SALES.+QMNAME+.A)")
	partial.Expect("DIS CHL(SALES.*)", "mqsc", 0, "CHANNEL(SALES.QM2.A)")
}

func TestAUniformClustersScriptBesideAClusterBlock(t *testing.T) {
	const queue = "\nDEF QL(Q) CLUSTER(C) DEFBIND(NOTFIXED) CLWLUSEQ(ANY)\n"
	for name, c := range map[string]struct {
		receiver  string
		inFile    bool
		receivers int
	}{
		"in the file":            {"DEF CHL('+AUTOCL+_+QMNAME+') CHLTYPE(CLUSRCVR) CLUSTER('+AUTOCL+') CONNAME('+CONNAME+') REPLACE", true, 1},
		"run later":              {"DEF CHL('+AUTOCL+_+QMNAME+') CHLTYPE(CLUSRCVR) CLUSTER('+AUTOCL+') CONNAME('+CONNAME+')", false, 1},
		"under the block's name": {"DEF CHL(C.+QMNAME+) CHLTYPE(CLUSRCVR) CLUSTER(+AUTOCL+) CONNAME(+CONNAME+) SHORTTMR(5)", true, 1},
		"a second receiver":      {"DEF CHL(TO.+QMNAME+) CHLTYPE(CLUSRCVR) CLUSTER(C)", true, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hcl := ""
			if c.inFile {
				script := filepath.Join(t.TempDir(), "uniform.mqsc")
				must(t, os.WriteFile(script, []byte(c.receiver+queue), 0o600))
				hcl = fmt.Sprintf("mqsc = [%q]", script)
			}
			nodes := []*ferrytest.Node{ferrytest.NewNode(t, "QM1"), ferrytest.NewNode(t, "QM2"), ferrytest.NewNode(t, "QM3")}
			for _, n := range nodes {
				n.Configure(hcl + "\n" + ferrytest.ClusterBlock("full", nodes...))
				n.Start()
				if !c.inFile {
					n.MQSC(c.receiver + queue)
				}
			}
			nodes[0].Stop()
			nodes[0].Start()
			testwait.Until(t, func() error {
				shown := nodes[0].MQSC("DIS CLUSQMGR(*) LIVENESS\nDIS QC(Q)")
				if strings.Count(shown, "LIVENESS(UP)") != 3*c.receivers || strings.Count(shown, "QUEUE(Q)") != 3 {
					return fmt.Errorf("QM1 shows:\n%s", shown)
				}
				return nil
			})
			nodes[0].MustRun(ferrytest.Numbered(0, 90), "put", "Q")
			for _, n := range nodes {
				n.AwaitDepth("Q", 30)
				if status := n.MustRun("", "status"); strings.Contains(status, "in the file") || strings.Contains(status, "failed") {
					t.Errorf("%s reports drift:\n%s", n.Name, status)
				}
			}
		})
	}
}

func TestAScriptsQueuesArePublishedTogether(t *testing.T) {
	t.Parallel()
	nodes := ferrytest.StartCluster(t, 2, 1, "")
	index := func() uint64 {
		c, err := nodes[0].Client().Cluster(t.Context(), "C")
		must(t, err)
		return c.Index
	}
	before := index()
	var script strings.Builder
	for i := range 300 {
		fmt.Fprintf(&script, "DEF QL(Q%d) CLUSTER(C)\n", i)
	}
	// The script ends in a command that concerns no cluster.
	if shown := nodes[1].MustRun(script.String()+"DIS QC(Q299)\nDEF QL(LAST) CLUSTER(C)\nDEF QL(LOCAL)", "mqsc"); !strings.Contains(shown, "QUEUE(Q299)") {
		t.Fatal("the script does not see its own queues")
	}
	nodes[0].AwaitMQSC("DIS QC(*)", "QUEUE(Q0)", "QUEUE(Q299)", "QUEUE(LAST)")
	if commits := index() - before; commits >= 300 {
		t.Fatalf("300 queues took %d commits", commits)
	}
}
