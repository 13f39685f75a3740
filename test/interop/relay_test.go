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

// relay stands between clients and the AMQP port of whichever node is ready, and loses answers or connections when it
// is told to.
type relay struct {
	url   string
	nodes []*ferrytest.Node

	mu      sync.Mutex
	muted   bool
	clients []net.Conn
}

func newRelay(t *testing.T, nodes ...*ferrytest.Node) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r := &relay{url: "amqp://" + listener.Addr().String(), nodes: nodes}
	t.Cleanup(func() { _ = listener.Close(); r.cut() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client)
		}
	}()
	return r
}

func ready(node *ferrytest.Node) bool {
	answer, err := http.Get(node.URL() + "/readyz")
	return err == nil && answer.Body.Close() == nil && answer.StatusCode == http.StatusOK
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	active := slices.IndexFunc(r.nodes, ready)
	if active < 0 {
		return
	}
	server, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", r.nodes[active].AMQPPort))
	if err != nil {
		return
	}
	r.mu.Lock()
	r.clients = append(r.clients, client)
	r.mu.Unlock()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	buffer := make([]byte, 32<<10)
	for n, err := server.Read(buffer); err == nil; n, err = server.Read(buffer) {
		r.mu.Lock()
		muted := r.muted
		r.mu.Unlock()
		if !muted {
			_, _ = client.Write(buffer[:n])
		}
	}
}

// mute drops all that the node says, until the next cut.
func (r *relay) mute() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.muted = true
}

// cut ends every connection, with no AMQP close.
func (r *relay) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, client := range r.clients {
		_ = client.Close()
	}
	r.clients, r.muted = nil, false
}
