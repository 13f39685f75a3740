//go:build netns && linux

package netns_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/netlab"
	"github.com/ferrymq/ferry/test/testwait"
)

const groupPort = 21500

// startMulticast starts a cluster with a multicast topic. All but the first member subscribe to it.
func startMulticast(t *testing.T, history int, keys ...string) ([]*ferrytest.Node, []netlab.Host) {
	t.Parallel()
	hosts := netlab.New(t).Bridge(len(keys))
	var nodes []*ferrytest.Node
	for i, h := range hosts {
		n, role := ferrytest.NewNode(t, fmt.Sprint("QM", i+1)), "partial"
		n.HTTPPort = netlab.HTTPPort
		if i == 0 {
			role = "full"
		}
		dir := n.Configure(fmt.Sprintf(`name = %q
data = %q
listen = "%s:%d"
http = "127.0.0.1:%d"
insecure = true
cluster "C" {
  role  = %q
  seeds = ["%s:%d"]
  key   = "sixteen characters and %s"
}
comminfo "LAN" {
  group_address = "239.7.7.7"
  port          = %d
  history       = %d
}`, n.Name, n.Dir, h.Address, netlab.Port, n.HTTPPort, role, hosts[0].Address, netlab.Port, keys[i], groupPort, history))
		n.Wrapper, n.Args = h.Wrapper(), []string{"--config", dir + "/node.hcl"}
		nodes = append(nodes, n.Start())
	}
	nodes[0].MQSC("DEFINE TOPIC(TICKS) TOPICSTR('ticks') CLUSTER(C) MCAST(ENABLED) COMMINFO(LAN)")
	await(t, nodes, "DISPLAY PUBSUB TYPE(MULTICAST)", "STATUS(ACTIVE)", 1)
	for _, n := range nodes[1:] {
		n.MQSC("DEFINE QLOCAL(S) MAXDEPTH(99999)\nDEFINE SUB(S) TOPICSTR('ticks/all') DEST(S)")
	}
	await(t, nodes[:1], "DISPLAY SUB(*) SUBTYPE(PROXY)", "SUB(SYSTEM.PROXY", len(nodes)-1)
	return nodes, hosts
}

func count(n *ferrytest.Node, field string) int {
	number, _ := strconv.Atoi(regexp.MustCompile(field + `\((\d+)\)`).FindStringSubmatch(n.MQSC("DISPLAY PUBSUB TYPE(MULTICAST)"))[1])
	return number
}

func ticks(n int) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintln(&lines, i, strings.Repeat("x", i%3*1000))
	}
	return lines.String()
}

func wantTicks(t *testing.T, n *ferrytest.Node, total int) {
	t.Helper()
	n.AwaitMQSC("DISPLAY QLOCAL(S) CURDEPTH", fmt.Sprintf("CURDEPTH(%d)", total))
	if n.MustRun("", "get", "S") != ticks(total) {
		t.Errorf("%s has not had each once, in order", n.Name)
	}
}

func TestAPublicationIsMulticastOnceAndGapsAreRepaired(t *testing.T) {
	nodes, hosts := startMulticast(t, 4096, "a", "a", "a", "a")
	sender, idle := nodes[0], nodes[3]
	idle.MQSC("DELETE SUB(S)")
	nodes[1].MQSC("DEFINE SUB(ALONE) TOPICSTR('ticks/one') DEST(S)")
	await(t, nodes[:1], "DISPLAY SUB(*) SUBTYPE(PROXY)", "ticks/one", 1)
	await(t, nodes[:1], "DISPLAY SUB(*) SUBTYPE(PROXY)", "ticks/all", 2)
	sender.MustRun(ticks(3), "pub", "ticks/one", "--non-persistent")
	wantTicks(t, nodes[1], 3)
	sender.MustRun(ticks(3), "pub", "ticks/all")
	for _, n := range nodes[1:3] {
		wantTicks(t, n, 3)
	}
	if sent := count(sender, "SENT"); sent != 0 {
		t.Fatalf("%d were multicast that are persistent, or for one member", sent)
	}

	for _, h := range hosts {
		loseDatagrams(h)
	}
	sender.MustRun(ticks(1000), "pub", "ticks/all", "--non-persistent")
	for _, n := range nodes[1:3] {
		wantTicks(t, n, 1000)
	}
	idle.AwaitMQSC("DISPLAY PUBSUB TYPE(MULTICAST)\nDISPLAY QLOCAL(S) CURDEPTH", "RECEIVED(1000)", "CURDEPTH(0)")
	sender.AwaitMQSC("DISPLAY CHSTATUS(C.QM3) MSGS", " MSGS(3)")
	if sent, repaired := count(sender, "SENT"), count(sender, "REPAIRED"); sent != 1000 || repaired == 0 {
		t.Errorf("%d were sent, and %d datagrams repaired", sent, repaired)
	}
}

func TestAGapPastRepairIsReported(t *testing.T) {
	nodes, hosts := startMulticast(t, 0, "a", "a", "a")
	for _, h := range hosts {
		loseDatagrams(h)
	}
	nodes[0].MustRun(ticks(300), "pub", "ticks/all", "--non-persistent")
	nodes[1].AwaitLog("lost beyond repair")
	nodes[1].Expect("", "doctor --local", 10, "MSGHIST")
	testwait.Until(t, func() error {
		if got, lost := count(nodes[1], "RECEIVED"), count(nodes[1], "LOST"); got == 0 || got == 300 || got+lost < 300 {
			return fmt.Errorf("%d came, and %d datagrams are reported lost", got, lost)
		}
		return nil
	})
}

func TestDatagramsWithAnotherKeyAreRejected(t *testing.T) {
	nodes, _ := startMulticast(t, 100, "a", "a", "b")
	nodes[0].MustRun(ticks(10), "pub", "ticks/all", "--non-persistent")
	wantTicks(t, nodes[1], 10)
	nodes[2].AwaitLog("datagrams are rejected")
	if got := count(nodes[2], "RECEIVED"); got != 0 {
		t.Errorf("%d were accepted", got)
	}
}
