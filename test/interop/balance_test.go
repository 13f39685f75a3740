//go:build interop

package interop

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// tcpBalancer passes each connection to the next of its nodes that accepts it.
type tcpBalancer struct {
	url string

	mu    sync.Mutex
	nodes []*ferrytest.Node
}

func newTCPBalancer(t *testing.T, nodes ...*ferrytest.Node) *tcpBalancer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	b := &tcpBalancer{url: "amqp://" + listener.Addr().String(), nodes: slices.Clone(nodes)}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			go b.serve(front.(*net.TCPConn))
		}
	}()
	return b
}

func (b *tcpBalancer) add(node *ferrytest.Node) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.nodes = append(b.nodes, node)
}

func (b *tcpBalancer) serve(front *net.TCPConn) {
	defer front.Close()
	b.mu.Lock()
	b.nodes = slices.Concat(b.nodes[1:], b.nodes[:1])
	nodes := b.nodes
	b.mu.Unlock()
	for _, node := range nodes {
		back, err := net.Dial("tcp", ferrytest.Loopback(node.AMQPPort))
		if err != nil {
			continue
		}
		var copying sync.WaitGroup
		for from, to := range map[net.Conn]*net.TCPConn{front: back.(*net.TCPConn), back: front} {
			copying.Go(func() {
				_, _ = io.Copy(to, from)
				_ = to.CloseWrite()
			})
		}
		copying.Wait()
		_ = back.Close()
		return
	}
}

// fleet drives fleet/Fleet.java.
type fleet struct {
	t                      *testing.T
	input                  io.Writer
	answers                chan string
	connections, consumers int
}

// startFleet gives its connections each of the things that Qpid JMS can do with a server's list of addresses, in turn. With
// the first, which is the default, a connection forgets a load balancer's address when it moves.
func startFleet(t *testing.T, line, url string) *fleet {
	compiled := compileJava(t, line, "fleet")(t, "Fleet", url, "REPLACE", "ADD", "IGNORE")
	cmd := exec.Command(compiled.Path, compiled.Args[1:]...) // Each step has a time limit, and the whole has none.
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	f := &fleet{t: t, input: input, answers: make(chan string, 1)}
	var reading sync.WaitGroup
	reading.Go(func() {
		defer close(f.answers)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			if answer, is := strings.CutPrefix(lines.Text(), "= "); is {
				f.answers <- answer
			} else {
				t.Log(lines.Text())
			}
		}
	})
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		reading.Wait()
		_ = cmd.Wait()
	})
	return f
}

func (f *fleet) do(commands ...string) (answer string) {
	f.t.Helper()
	for _, command := range commands {
		fmt.Fprintln(f.input, command)
		select {
		case answer = <-f.answers:
		case <-time.After(2 * testwait.Timeout):
		}
		if answer == "" {
			f.t.Fatalf("the fleet did not answer %q", command)
		}
		if strings.HasPrefix(command, "consumer") {
			f.consumers++
		}
		if strings.HasPrefix(command, "consumer") || strings.HasPrefix(command, "producer") {
			f.connections++
		}
	}
	return answer
}

// awaitEven waits until the given members have all the connections, and their consumers are within one of even.
func (f *fleet) awaitEven(members ...*ferrytest.Node) {
	f.t.Helper()
	began := time.Now()
	testwait.UntilSlowly(f.t, func() error {
		var consumers []int
		connections, total := 0, 0
		for _, member := range members {
			status, err := member.Client().Applications(f.t.Context())
			if err != nil {
				return err
			}
			here := len(slices.DeleteFunc(slices.Clone(status.Connections), func(c client.ApplicationConnection) bool { return !c.Consumer }))
			consumers, connections, total = append(consumers, here), connections+len(status.Connections), total+here
		}
		if connections != f.connections || total != f.consumers || slices.Max(consumers)-slices.Min(consumers) > 1 {
			return fmt.Errorf("the members have %d connections, and the consumers %v", connections, consumers)
		}
		return nil
	})
	f.t.Logf("even over %d members after %v", len(members), time.Since(began).Round(time.Millisecond))
	f.do("flow")
}

// finish returns the longest that a message waited.
func (f *fleet) finish(members []*ferrytest.Node, hosts ...*ferrytest.Node) time.Duration {
	f.t.Helper()
	answer := f.do("finish")
	f.t.Log(answer)
	var sent, rollbacks, millis, faults int
	if _, err := fmt.Sscanf(answer, "sent %d rollbacks %d wait %d faults %d", &sent, &rollbacks, &millis, &faults); err != nil || faults > 0 {
		f.t.Errorf("the fleet reports: %s", answer)
	}
	for _, member := range members {
		if depth := member.Depth(ferrytest.DeadLetterQueue); depth > 0 {
			f.t.Errorf("%s has %d dead letters", member.Name, depth)
		}
	}
	awaitDepth(f.t, "WORK", 0, hosts...) // Every message has been received, so one that remains is a double.
	return time.Duration(millis) * time.Millisecond
}

const defineWork = "DEFINE QLOCAL(WORK) CLUSTER(C) DEFBIND(NOTFIXED) MAXDEPTH(999999) BOTHRESH(1)"

func startWorkCluster(t *testing.T, hosts int) []*ferrytest.Node {
	members := ferrytest.StartCluster(t, 3, 3, "")
	for _, host := range members[:hosts] {
		host.MQSC(defineWork)
	}
	members[2].MQSC("ALTER CLUSTER(C) BALANCE('work')")
	return members
}

// QM3 has no instance of the queue, so its consumers get through it.
func TestTheClusterIsOneServiceBehindABalancer(t *testing.T) {
	t.Parallel()
	members := startWorkCluster(t, 2)
	balancer := newTCPBalancer(t, members...)
	f := startFleet(t, "jakarta", balancer.url)
	f.do("consumer listener 1", "consumer receive 1", "producer sync 20", "consumer transacted 1", "consumer client 1", "producer async 20",
		"consumer batch 1", "consumer pull 1", "producer anonymous 20", "consumer client-listener 1", "consumer transacted-listener 1", "producer transacted 500",
		"producer callback 20", "producer reopening 20")
	f.awaitEven(members...)

	added := ferrytest.NewNode(t, "QM4")
	added.Configure(ferrytest.ClusterBlock("partial", members...))
	added.Start().MQSC(defineWork)
	balancer.add(added)
	members = append(members, added)
	f.awaitEven(members...)

	for _, member := range members {
		f.do("down")
		member.Stop()
		member.Start()
		f.do("up")
		f.awaitEven(members...)
	}

	members[1].Expect("", "drain QM1", 0, "safe to stop")
	f.awaitEven(members[1:]...)
	members[3].AwaitMQSC("DISPLAY APSTATUS('work')", "COUNT(14)", "CONSUMERS(8)")
	if longest := f.finish(members, members[0], members[1], added); longest > 10*time.Second {
		t.Errorf("a message waited %v", longest)
	}
}

// The producers never pause, and the consumers always have a backlog.
func TestBusyConnectionsMove(t *testing.T) {
	t.Parallel()
	members := startWorkCluster(t, 3)
	f := startFleet(t, "javax", members[0].AMQPURL())
	f.do("producer sync 0", "producer async 0", "producer anonymous 0", "producer callback 0", "producer reopening 0",
		"consumer client-listener 5", "consumer transacted-listener 5",
		"consumer listener 20", "consumer receive 5", "consumer transacted 5", "consumer client 5", "consumer batch 5", "consumer pull 5")
	f.awaitEven(members...)
	members[1].MQSC("SUSPEND QMGR CLUSTER(C)")
	f.awaitEven(members[0], members[2])
	members[1].MQSC("RESUME QMGR CLUSTER(C)")

	f.do("producer transacted 0") // Its commit may be rolled back when it moves, and nothing else may fail.
	for _, drained := range members[:2] {
		drained.Expect("", "drain", 0, "safe to stop")
	}
	f.awaitEven(members[2])
	f.finish(members, members...)
}

func TestAClientThatCannotReachItsTargetCarriesOn(t *testing.T) {
	t.Parallel()
	first := ferrytest.StartCluster(t, 1, 1, "")[0]
	first.MQSC(defineWork + "\nALTER CLUSTER(C) BALANCE('work')")
	hidden := ferrytest.NewNode(t, "QM2")
	hidden.Configure(fmt.Sprintf("amqp_advertise = %q\n", ferrytest.Loopback(ferrytest.FreePort(t))) + ferrytest.ClusterBlock("partial", first))
	hidden.Start()
	f := startFleet(t, "jakarta", first.AMQPURL())
	f.do("consumer listener 1", "consumer transacted 1", "producer sync 5")
	first.AwaitMQSC("DISPLAY APSTATUS('work') TYPE(LOCAL)", "IMMREASN(UNREACHED)", "check that it can reach")
	f.do("flow")
	f.finish([]*ferrytest.Node{first, hidden}, first)
}
