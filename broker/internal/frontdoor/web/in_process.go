package web

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"
)

// InProcess is a listener for the program in which the queue manager is embedded. Its connections are pipes in memory, which
// no other program can reach, so their requests need no login.
type InProcess struct {
	dialled chan net.Conn
	closed  chan struct{}
	closing sync.Once
}

func NewInProcess() *InProcess {
	return &InProcess{dialled: make(chan net.Conn), closed: make(chan struct{})}
}

// Dial suits an http.Transport, and ignores the address.
func (l *InProcess) Dial(ctx context.Context, _, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case l.dialled <- inProcessConn{far}:
		return near, nil
	case <-l.closed:
		return nil, fmt.Errorf("the embedded queue manager is closed: %w", http.ErrServerClosed)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *InProcess) Accept() (net.Conn, error) {
	select {
	case conn := <-l.dialled:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *InProcess) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (*InProcess) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

type inProcessConn struct{ net.Conn }

func (inProcessConn) RemoteAddr() net.Addr { return (*InProcess)(nil).Addr() }

// IsInProcess reports whether a request has come through an InProcess listener.
func IsInProcess(r *http.Request) bool {
	_, is := r.Context().Value(connKey{}).(inProcessConn)
	return is
}
