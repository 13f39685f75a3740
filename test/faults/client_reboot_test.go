//go:build faults && linux

package faults

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/netlab"
)

// vanish closes a connection as a restart of its machine does: nothing is sent, and what comes later is reset.
func vanish(t *testing.T, conn *net.TCPConn) {
	raw, err := conn.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_REPAIR, 1) })
	}
	must(t, err)
	_ = conn.Close()
}

func request(conn net.Conn, path string) {
	fmt.Fprintf(conn, "POST /v1/%s HTTP/1.1\r\nHost: 127.0.0.1\r\nFerry-CSRF: 1\r\nContent-Length: 0\r\n\r\n", path)
}

func TestAConsumerCountsAgainstAMessageOnlyIfItsMachineWasThereToTakeIt(t *testing.T) {
	t.Parallel()
	const httpPort, amqpPort, consumers = netlab.HTTPPort, netlab.AMQPPort, 3
	for name, c := range map[string]struct {
		port int
		wait func(*testing.T, *net.TCPConn)
		// handsOver says that a message which reaches the consumer's machine is removed.
		handsOver bool
	}{
		"plain get": {httpPort, func(_ *testing.T, conn *net.TCPConn) { request(conn, "queues/Q/get?wait=60s") }, true},
		"hold":      {httpPort, func(_ *testing.T, conn *net.TCPConn) { request(conn, "queues/Q/get?wait=60s&hold=1s") }, false},
		"unit of work": {httpPort, func(t *testing.T, conn *net.TCPConn) {
			request(conn, "units?timeout=1s")
			var unit struct{ ID string }
			answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
			must(t, err)
			defer answer.Body.Close()
			if err := json.NewDecoder(answer.Body).Decode(&unit); err != nil {
				t.Fatal(err)
			}
			request(conn, "queues/Q/get?wait=60s&unit="+unit.ID)
		}, false},
		"AMQP": {amqpPort, func(t *testing.T, conn *net.TCPConn) {
			client, err := amqp.NewConn(t.Context(), conn, nil)
			must(t, err)
			session, err := client.NewSession(t.Context(), nil)
			if err == nil {
				_, err = session.NewReceiver(t.Context(), "Q", nil)
			}
			must(t, err)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hosts, n := netlab.New(t).Bridge(2), ferrytest.NewNode(t, "QM1")
			n.Wrapper, n.HTTPPort = hosts[0].Wrapper(), httpPort
			n.Args = []string{"--data", n.Dir, "--http", fmt.Sprint("0.0.0.0:", httpPort), "--amqp", fmt.Sprint("0.0.0.0:", amqpPort), "--insecure"}
			n.Start().MQSC("DEF QL(Q) BOTHRESH(1) BOQNAME(ASIDE)\nDEF QL(ASIDE)")
			idle := func(count int) (conns []*net.TCPConn) {
				for range count {
					conn := hosts[1].Dial(fmt.Sprint(hosts[0].Address, ":", c.port))
					c.wait(t, conn)
					conns = append(conns, conn)
				}
				n.AwaitMQSC("DIS QS(Q) IPPROCS", fmt.Sprintf("IPPROCS(%d)", count))
				time.Sleep(500 * time.Millisecond) // The length of the silence is what is tested.
				return conns
			}

			for _, conn := range idle(consumers) {
				vanish(t, conn)
			}
			n.MustRun("healthy", "put", "Q")
			n.AwaitMQSC("DIS QS(Q) IPPROCS UNCOM CURDEPTH", "IPPROCS(0)", "UNCOM(NO)", "CURDEPTH(1)")
			n.Expect("", "get Q --wait 5s --count 1", 0, "healthy")
			if c.handsOver {
				return
			}

			conn := idle(1)[0]
			n.MustRun("poison", "put", "Q")
			time.Sleep(500 * time.Millisecond) // Its TCP may delay the acknowledgement.
			_ = conn.SetLinger(0)
			_ = conn.Close()
			n.Expect("", "get ASIDE --wait 20s --count 1", 0, "poison")
		})
	}
}
