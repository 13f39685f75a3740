//go:build multinode && unix

package replication

import (
	"net"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// network proxies the traffic between instances. While one is cut off, its bytes wait, as they would in TCP.
type network struct {
	mu         sync.Mutex
	changed    sync.Cond
	cutOff     int
	proxyPorts map[[2]int]int
}

func newNetwork(t *testing.T, g *ferrytest.Group) *network {
	nw := &network{cutOff: -1, proxyPorts: map[[2]int]int{}}
	nw.changed.L = &nw.mu
	for from := range g.Nodes {
		for to, n := range g.Nodes {
			port := ferrytest.FreePort(t)
			listener, err := net.Listen("tcp", ferrytest.Loopback(port))
			must(t, err)
			t.Cleanup(func() { listener.Close() })
			nw.proxyPorts[[2]int{from, to}] = port
			go nw.accept(listener, from, to, n.Port)
		}
	}
	t.Cleanup(func() { nw.isolate(-1) })
	g.Via = func(from, to int) int { return nw.proxyPorts[[2]int{from, to}] }
	return nw
}

// isolate cuts off the instance at that index, and reconnects any other. Pass -1 to reconnect all.
func (nw *network) isolate(instance int) {
	nw.mu.Lock()
	defer nw.mu.Unlock()
	nw.cutOff = instance
	nw.changed.Broadcast()
}

func (nw *network) awaitOpen(from, to int) {
	nw.mu.Lock()
	defer nw.mu.Unlock()
	for nw.cutOff == from || nw.cutOff == to {
		nw.changed.Wait()
	}
}

func (nw *network) accept(listener net.Listener, from, to, port int) {
	forward := func(in, out net.Conn) {
		defer out.Close()
		for data := make([]byte, 64<<10); ; {
			n, err := in.Read(data)
			nw.awaitOpen(from, to)
			if _, failed := out.Write(data[:n]); err != nil || failed != nil {
				return
			}
		}
	}
	for {
		caller, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			nw.awaitOpen(from, to)
			server, err := net.Dial("tcp", ferrytest.Loopback(port))
			if err != nil {
				caller.Close()
				return
			}
			go forward(server, caller)
			forward(caller, server)
		}()
	}
}
