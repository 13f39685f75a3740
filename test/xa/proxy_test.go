//go:build xa

package xa

import (
	"bytes"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// breakpoint holds the first request that contains its marker, or the answer to that request, while the test acts.
type breakpoint struct {
	marker   string
	atAnswer bool
	reached  chan struct{}
	proceed  chan bool // True lets the held data through, and false closes the connection.
}

// proxy passes connections on to a server, so that a test can stop a conversation at any step.
type proxy struct {
	port  int
	point atomic.Pointer[breakpoint]
}

func newProxy(t *testing.T, serverPort int) *proxy {
	p := &proxy{port: ferrytest.FreePort(t)}
	listener, err := net.Listen("tcp", ferrytest.Loopback(p.port))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(caller, serverPort)
		}
	}()
	return p
}

func (p *proxy) url() string { return fmt.Sprint("http://127.0.0.1:", p.port) }

func (p *proxy) breakAt(marker string, atAnswer bool) *breakpoint {
	point := &breakpoint{marker, atAnswer, make(chan struct{}), make(chan bool, 1)}
	p.point.Store(point)
	return point
}

func (b *breakpoint) hold() bool {
	close(b.reached)
	return <-b.proceed
}

func (p *proxy) serve(caller net.Conn, serverPort int) {
	defer caller.Close()
	server, err := net.Dial("tcp", ferrytest.Loopback(serverPort))
	if err != nil {
		return
	}
	var awaited atomic.Pointer[breakpoint]
	var requests sync.WaitGroup
	requests.Go(func() {
		defer server.Close()
		copyWhile(server, caller, func(data []byte) bool {
			point := p.point.Load()
			if point == nil || !bytes.Contains(data, []byte(point.marker)) || !p.point.CompareAndSwap(point, nil) {
				return true
			} else if point.atAnswer {
				awaited.Store(point)
				return true
			}
			return point.hold()
		})
	})
	copyWhile(caller, server, func([]byte) bool {
		point := awaited.Swap(nil)
		return point == nil || point.hold()
	})
	_ = caller.Close()
	requests.Wait()
	if point := awaited.Load(); point != nil { // No answer came.
		p.point.Store(point)
	}
}

func copyWhile(to, from net.Conn, admit func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !admit(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
