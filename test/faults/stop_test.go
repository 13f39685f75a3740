//go:build faults && linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

// stallMeter repeats some work, and keeps the longest time between two successes.
type stallMeter struct {
	mu        sync.Mutex
	last      time.Time
	longest   time.Duration
	successes int
}

func meterStalls(t *testing.T, work func(context.Context) error) *stallMeter {
	m := &stallMeter{last: time.Now()}
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		for t.Context().Err() == nil {
			if work(t.Context()) == nil {
				m.mu.Lock()
				m.longest, m.last, m.successes = max(m.longest, time.Since(m.last)), time.Now(), m.successes+1
				m.mu.Unlock()
			}
		}
	})
	return m
}

// take waits until the work flows, and returns the longest stall since the last call.
func (m *stallMeter) take(t *testing.T) (longest time.Duration) {
	m.mu.Lock()
	wanted := m.successes + 5
	m.mu.Unlock()
	testwait.Until(t, func() error {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.successes < wanted {
			return errors.New("the work is stuck")
		}
		longest, m.longest = m.longest, 0
		return nil
	})
	return longest
}

// sendWithFailover sends one message a call, and goes to the next instance after a failure, as a failover: URL does.
func sendWithFailover(g *ferrytest.Group, queue string) func(context.Context) error {
	var connection *amqp.Conn
	var sender *amqp.Sender
	index := 0
	send := func(ctx context.Context) (err error) {
		if connection == nil {
			if connection, err = amqp.Dial(ctx, g.Nodes[index%len(g.Nodes)].AMQPURL(), nil); err != nil {
				return err
			}
			session, err := connection.NewSession(ctx, nil)
			if err != nil {
				return err
			}
			if sender, err = session.NewSender(ctx, queue, nil); err != nil {
				return err
			}
		}
		return sender.Send(ctx, &amqp.Message{Header: &amqp.MessageHeader{Durable: true}, Value: "x"}, nil)
	}
	return func(ctx context.Context) error {
		err := send(ctx)
		if err != nil {
			if connection != nil {
				_ = connection.Close()
			}
			connection, index = nil, index+1
		}
		return err
	}
}

// A busy machine lengthens any stall, so medians are compared.
func TestStoppingTheActiveInstanceStallsNobodyForLong(t *testing.T) {
	t.Parallel()
	const tries = 5
	g, neighbour := ferrytest.NewGroup(t, "QM1", 3).Configure("").Start(), ferrytest.NewNode(t, "QM2").Start()
	g.Nodes[0].MQSC("DEF QL(Q) MAXDEPTH(9999999)\nDEF CHL(C) CHLTYPE(RCVR)")
	neighbour.MQSC("DEF QL(QM1) USAGE(XMITQ)\nDEF QR(Q) RNAME(Q) RQMNAME(QM1)\n" +
		"DEF CHL(C) CHLTYPE(SDR) XMITQ(QM1) CONNAME('" + g.ConnName() + "')\nSTART CHL(C)")
	c, far := g.Client(), neighbour.Client()
	meters := map[string]*stallMeter{
		"HTTP": meterStalls(t, func(ctx context.Context) error {
			return errorOf(c.Put(ctx, "Q", client.PutOptions{}, client.Text("x")))
		}),
		"AMQP": meterStalls(t, sendWithFailover(g, "Q")),
		"a channel": meterStalls(t, func(ctx context.Context) error {
			if q, err := far.Queue(ctx, "QM1"); err != nil || q.Status.Depth > 0 {
				return errors.Join(err, errors.New("the last message is still on its way"))
			}
			return errorOf(far.Put(ctx, "Q", client.PutOptions{}, client.Text("x")))
		}),
	}
	switched, stopped := map[string][]time.Duration{}, map[string][]time.Duration{}
	measure := func(stalls map[string][]time.Duration, act func()) {
		for _, m := range meters {
			m.take(t)
		}
		act()
		for name, m := range meters {
			stalls[name] = append(stalls[name], m.take(t).Round(time.Millisecond))
			slices.Sort(stalls[name])
		}
	}
	for range tries {
		active := g.Nodes[g.AwaitHealthy()]
		measure(switched, func() { active.MustRun("", "replication", "switchover") })
		active = g.Nodes[g.AwaitHealthy()]
		measure(stopped, active.Stop)
		active.Start()
	}
	for name := range meters {
		t.Logf("%s stalls for %v at a switchover, and for %v at SIGTERM", name, switched[name], stopped[name])
		if stopped[name][tries/2] > max(time.Second, 3*switched[name][tries/2]) {
			t.Errorf("SIGTERM stalls %s for much longer", name)
		}
	}
}

// breakPort shuts down one of the node's listening sockets, after which each accept on it fails.
func breakPort(t *testing.T, n *ferrytest.Node, port int) {
	t.Helper()
	process, err := unix.PidfdOpen(n.PID(), 0)
	must(t, err)
	defer unix.Close(process)
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.PID()))
	for _, entry := range entries {
		number, _ := strconv.Atoi(entry.Name())
		fd, err := unix.PidfdGetfd(process, number, 0)
		if err != nil {
			continue
		}
		address, _ := unix.Getsockname(fd)
		listens, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN)
		inet, isInet := address.(*unix.SockaddrInet4)
		broken := isInet && listens == 1 && inet.Port == port && unix.Shutdown(fd, unix.SHUT_RD) == nil
		_ = unix.Close(fd)
		if broken {
			return
		}
	}
	t.Fatalf("%s does not listen on port %d", n.Name, port)
}

func TestANodeWhosePortIsBrokenEndsAndSaysWhy(t *testing.T) {
	t.Parallel()
	for name, port := range map[string]func(*ferrytest.Node) int{
		"HTTP":                 func(n *ferrytest.Node) int { return n.HTTPPort },
		"AMQP":                 func(n *ferrytest.Node) int { return n.AMQPPort },
		"other queue managers": func(n *ferrytest.Node) int { return n.Port },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := ferrytest.NewNode(t, "QM1").Start()
			breakPort(t, n, port(n))
			n.AwaitLog("the queue manager has stopped: the port for " + name)
			n.Kill()
			if log := n.Start().Log(); strings.Contains(log, "did not end cleanly") {
				t.Errorf("it has not closed its journal:\n%s", log)
			}
		})
	}
}
