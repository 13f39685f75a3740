//go:build faults && linux

package faults

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/netlab"
)

// twoHosts is QM1 and QM2, each on a host of its own. QM2 has the queue Q.
type twoHosts struct {
	t        *testing.T
	hosts    []netlab.Host
	qm1, qm2 *ferrytest.Node
}

// startTwoHosts makes them the cluster C if it is asked to.
func startTwoHosts(t *testing.T, clustered bool) twoHosts {
	p := twoHosts{t: t, hosts: netlab.New(t).Bridge(2), qm1: ferrytest.NewNode(t, "QM1"), qm2: ferrytest.NewNode(t, "QM2")}
	for i, n := range []*ferrytest.Node{p.qm1, p.qm2} {
		n.Wrapper, n.HTTPPort = p.hosts[i].Wrapper(), netlab.HTTPPort
		n.Args = []string{
			"--name", n.Name, "--data", n.Dir, "--listen", fmt.Sprint(p.hosts[i].Address, ":", netlab.Port),
			"--http", fmt.Sprint("127.0.0.1:", n.HTTPPort), "--amqp", "off", "--insecure",
		}
		if clustered {
			n.Configure(fmt.Sprintf("cluster \"C\" {\n role = \"full\"\n seeds = \"%s:%d\"\n}\n", p.hosts[0].Address, netlab.Port))
		}
		n.Start()
	}
	p.qm2.MQSC("DEF QL(Q) MAXMSGL(9999999)")
	return p
}

// connect defines a channel with that name from QM1 to QM2, and the queue of the same name that leads through it to Q.
func (p twoHosts) connect(name, attributes string) {
	p.qm2.MQSC(fmt.Sprintf("DEF CHL(%s) CHLTYPE(RCVR)", name))
	p.qm1.MQSC(fmt.Sprintf("DEF QL(%[1]s.X) USAGE(XMITQ)\nDEF QR(%[1]s) RNAME(Q) RQMNAME(QM2) XMITQ(%[1]s.X)\n"+
		"DEF CHL(%[1]s) CHLTYPE(SDR) XMITQ(%[1]s.X) CONNAME('%[2]s(%[4]d)') %[3]s\nSTART CHL(%[1]s)", name, p.hosts[1].Address, attributes, netlab.Port))
	p.qm1.AwaitMQSC("DIS CHS("+name+")", "STATUS(RUNNING)")
}

// partition drops all packets as they come in, so that neither host is told.
func (p twoHosts) partition() (heal func()) {
	for _, h := range p.hosts {
		h.Must("nft add table ip cut ; add chain ip cut in { type filter hook input priority 0 ; } ; add rule ip cut in iifname eth0 drop")
	}
	return func() {
		for _, h := range p.hosts {
			h.Must("nft delete table ip cut")
		}
	}
}

func (p twoHosts) wantRunning(n *ferrytest.Node, channel string, want bool) {
	p.t.Helper()
	if shown, _ := n.Run("DIS CHS("+channel+") ALL", "mqsc"); strings.Contains(shown, "STATUS(RUNNING)") != want {
		p.t.Errorf("on %s, RUNNING should be %t:\n%s", n.Name, want, shown)
	}
}

func TestChannelsShowASilentPartitionAndResumeWhenItHeals(t *testing.T) {
	t.Parallel()
	p := startTwoHosts(t, true)
	p.qm2.MQSC("ALTER QL(Q) CLUSTER(C)")
	p.qm1.AwaitMQSC("DIS QC(Q)", "QUEUE(Q)")
	p.qm1.MustRun("before", "put", "Q")
	p.connect("PLAIN", "")
	// This one waits LONGTMR, as any does once a partition has lasted a quarter of an hour.
	p.connect("LATE", "SHORTRTY(0)")
	// This one has data on its way, so TCP backs off.
	p.connect("BUSY", "")
	p.qm2.AwaitMQSC("DIS QL(Q) CURDEPTH", "CURDEPTH(1)")
	p.qm2.MustRun("", "get", "Q")

	heal, began := p.partition(), time.Now()
	p.qm1.MustRun("BUSY", "put", "BUSY")
	time.Sleep(time.Until(began.Add(15 * time.Second))) // The length of the fault is what is tested.
	for _, channel := range []string{"C.QM2", "PLAIN", "LATE", "BUSY"} {
		p.wantRunning(p.qm1, channel, false)
		p.wantRunning(p.qm2, channel, false)
	}
	for _, queue := range []string{"Q", "PLAIN", "LATE"} {
		p.qm1.MustRun(queue, "put", queue)
	}
	time.Sleep(time.Until(began.Add(70 * time.Second)))
	heal()

	healed := time.Now()
	p.qm2.AwaitMQSC("DIS QL(Q) CURDEPTH", "CURDEPTH(4)")
	took := time.Since(healed)
	t.Logf("all four channels had delivered %v after the partition healed", took)
	if took > 5*time.Second {
		t.Error("that is over 5 s")
	}
	p.qm1.AwaitMQSC("DIS CLUSQMGR(QM2) LIVENESS", "LIVENESS(UP)")
	p.qm2.MQSC("DEF QL(NEW) CLUSTER(C)")
	p.qm1.AwaitMQSC("DIS QC(NEW)", "QUEUE(NEW)")
	t.Logf("the full repositories had agreed on a new queue after %v", time.Since(healed))
}

// A channel that is cut off starts again, which its log shows.
func TestASlowPartnerIsNotCutOff(t *testing.T) {
	t.Parallel()
	const length = 20 * time.Second
	wantOneConnection := func(p twoHosts, channel string) {
		p.t.Helper()
		if count := strings.Count(p.qm1.Log(), "channel is running: channel="+channel); count != 1 {
			p.t.Errorf("channel %s has started %d times", channel, count)
		}
		p.wantRunning(p.qm1, channel, true)
	}
	large := strings.Repeat("x", 1<<20) + "\n"

	t.Run("its queue is full, and its socket too", func(t *testing.T) {
		t.Parallel()
		p := startTwoHosts(t, false)
		p.qm2.MQSC("ALTER QL(Q) MAXDEPTH(0)\nALTER CHL(SYSTEM.DEF.RECEIVER) CHLTYPE(RCVR) MRRTY(999)")
		p.connect("FULL", "BATCHSZ(4)")
		p.connect("IDLE", "")
		p.qm1.MustRun(strings.Repeat(large, 32), "put", "FULL")
		p.qm2.AwaitMQSC("DIS CHS(FULL)", "STATUS(PAUSED)")
		time.Sleep(length)
		p.qm2.MQSC("ALTER QL(Q) MAXDEPTH(99)")
		p.qm2.AwaitMQSC("DIS QL(Q) CURDEPTH", "CURDEPTH(32)")
		wantOneConnection(p, "FULL")
		wantOneConnection(p, "IDLE")
	})
	t.Run("one message takes long to cross", func(t *testing.T) {
		t.Parallel()
		p := startTwoHosts(t, false)
		p.hosts[0].Must("tc qdisc add dev eth0 root tbf rate 400kbit burst 4kb latency 1s")
		p.connect("SLOW", "")
		began := time.Now()
		p.qm1.MustRun(large, "put", "SLOW")
		p.qm2.AwaitMQSC("DIS QL(Q) CURDEPTH", "CURDEPTH(1)")
		if took := time.Since(began); took < length/2 {
			t.Errorf("the network was not slow: the message took %v", took)
		}
		wantOneConnection(p, "SLOW")
	})
}
