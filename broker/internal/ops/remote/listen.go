package remote

import (
	"net"
	"sync"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// Listen returns the connections that other queue managers relay to this one.
func Listen(mux *portmux.Mux) (net.Listener, error) {
	l := &listener{address: mux.Addr(), conns: make(chan net.Conn), closed: make(chan struct{})}
	unserve, err := mux.Handle(portmux.Service{Protocol: portmux.Relay, Serve: func(conn *portmux.Conn) {
		select {
		case l.conns <- conn:
		case <-l.closed:
			_ = conn.Close()
		}
	}})
	l.close = sync.OnceFunc(func() {
		unserve()
		close(l.closed)
	})
	return l, err
}

type listener struct {
	address net.Addr
	conns   chan net.Conn
	closed  chan struct{}
	close   func()
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.close()
	return nil
}

func (l *listener) Addr() net.Addr { return l.address }
