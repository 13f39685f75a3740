package interop

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/test/ferrytest"
)

// proxy stands between clients and the AMQP port of whichever node is ready, and loses answers or connections when it
// is told to.
type proxy struct {
	url   string
	nodes []*ferrytest.Node

	mu      sync.Mutex
	muted   bool
	clients []net.Conn
}

func newProxy(t *testing.T, nodes ...*ferrytest.Node) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{url: "amqp://" + listener.Addr().String(), nodes: nodes}
	t.Cleanup(func() { _ = listener.Close(); p.cut() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(client)
		}
	}()
	return p
}

func ready(node *ferrytest.Node) bool {
	answer, err := http.Get(node.URL() + "/readyz")
	return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
}

func (p *proxy) serve(client net.Conn) {
	defer client.Close()
	active := slices.IndexFunc(p.nodes, ready)
	if active < 0 {
		return
	}
	server, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", p.nodes[active].AMQPPort))
	if err != nil {
		return
	}
	p.mu.Lock()
	p.clients = append(p.clients, client)
	p.mu.Unlock()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	buffer := make([]byte, 32<<10)
	for n, err := server.Read(buffer); err == nil; n, err = server.Read(buffer) {
		p.mu.Lock()
		muted := p.muted
		p.mu.Unlock()
		if !muted {
			_, _ = client.Write(buffer[:n])
		}
	}
}

// mute drops all that the node sends, until the next cut.
func (p *proxy) mute() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.muted = true
}

// cut ends every connection, with no AMQP close.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, client := range p.clients {
		_ = client.Close()
	}
	p.clients, p.muted = nil, false
}
