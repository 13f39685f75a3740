package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/internal/transport/tcpinfo"
)

// Listen wraps a TCP listener, below any TLS, so that a get can tell whether its client has received the answer.
// Connections beyond the limit wait to be accepted.
func Listen(tcp net.Listener, limit int) net.Listener {
	l := &limitedListener{Listener: tcp, free: semaphore.NewWeighted(int64(limit))}
	l.open, l.stop = context.WithCancel(context.Background())
	return l
}

type limitedListener struct {
	net.Listener
	free *semaphore.Weighted
	open context.Context
	stop context.CancelFunc
}

func (l *limitedListener) Accept() (net.Conn, error) {
	if l.free.Acquire(l.open, 1) != nil {
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		l.free.Release(1)
		return nil, err
	}
	return &socket{Conn: conn, wasRead: make(chan struct{}, 1), leave: sync.OnceFunc(func() { l.free.Release(1) })}, nil
}

func (l *limitedListener) Close() error {
	l.stop()
	return l.Listener.Close()
}

// socket is a client's connection. The HTTP server keeps a read pending on it while a handler runs, so the results
// of reads tell the handler what the client does next.
type socket struct {
	net.Conn
	leave func()

	wasRead       chan struct{} // Signalled when a read returns.
	reads         atomic.Int64  // Those that gave data.
	closed, reset atomic.Bool   // How the client has ended the connection.

	heardAtClose atomic.Pointer[tcpinfo.Heard]

	afterPlainGet atomic.Bool // The latest request has removed messages by a plain get.
}

type socketKey struct{}

// withSocket adds the connection's socket to its context, if it came from Listen.
func withSocket(ctx context.Context, conn net.Conn) context.Context {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	if s, ok := conn.(*socket); ok {
		return context.WithValue(ctx, socketKey{}, s)
	}
	return ctx
}

// socketOf returns nil unless the request has a connection to itself that came from Listen.
func socketOf(r *http.Request) *socket {
	if s, ok := r.Context().Value(socketKey{}).(*socket); ok && r.ProtoMajor == 1 {
		return s
	}
	return nil
}

func (s *socket) Read(into []byte) (int, error) {
	n, err := s.Conn.Read(into)
	switch {
	case err == nil:
		s.reads.Add(1)
	case errors.Is(err, io.EOF):
		s.closed.Store(true)
	case !errors.Is(err, os.ErrDeadlineExceeded):
		s.reset.Store(true)
	}
	select {
	case s.wasRead <- struct{}{}:
	default:
	}
	return n, err
}

func (s *socket) Close() error {
	defer s.leave()
	s.heardAtClose.CompareAndSwap(nil, new(tcpinfo.LastHeard(s.Conn)))
	return s.Conn.Close()
}

func (s *socket) lastHeard() tcpinfo.Heard {
	heard := tcpinfo.LastHeard(s.Conn)
	return *cmp.Or(s.heardAtClose.Load(), &heard)
}

func (s *socket) awaitRead(limit time.Duration) {
	select {
	case <-s.wasRead:
	case <-time.After(limit):
	}
}

// abort discards what the client has not received yet.
func (s *socket) abort() {
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = s.Close()
}
