package web

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/transport/tcpinfo"
	"github.com/ferrymq/ferry/internal/wake"
)

// Listen wraps a TCP listener, below any TLS, so that a get can tell whether its client has received the answer.
// Connections beyond the limit wait to be accepted.
func Listen(tcp net.Listener, limit int) net.Listener {
	return &limitedListener{Listener: tcp, free: semaphore.NewWeighted(int64(limit)), open: background.Start()}
}

type limitedListener struct {
	net.Listener
	free *semaphore.Weighted
	open *background.Group
}

func (l *limitedListener) Accept() (net.Conn, error) {
	if l.free.Acquire(l.open.Context(), 1) != nil {
		return nil, net.ErrClosed
	}
	conn, err := l.Listener.Accept()
	if err != nil {
		l.free.Release(1)
		return nil, err
	}
	return &socket{Conn: conn, wasRead: wake.NewSignal(), freeSlot: sync.OnceFunc(func() { l.free.Release(1) })}, nil
}

func (l *limitedListener) Close() error {
	l.open.Cancel()
	return l.Listener.Close()
}

// socket is a client's connection. The HTTP server keeps a read pending on it while a handler runs, so the results
// of reads tell the handler what the client does next.
type socket struct {
	net.Conn
	freeSlot func() // Lets the listener accept another connection.

	wasRead       wake.Signal  // Notified when a read returns.
	reads         atomic.Int64 // Counts the reads that returned data.
	closed, reset atomic.Bool  // How the client has ended the connection.

	inputAtClose atomic.Pointer[tcpinfo.Activity]

	afterPlainGet atomic.Bool // The latest request has removed messages by a plain get.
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
	s.wasRead.Notify()
	return n, err
}

func (s *socket) Close() error {
	defer s.freeSlot()
	s.inputAtClose.CompareAndSwap(nil, new(tcpinfo.LastActivity(s.Conn)))
	return s.Conn.Close()
}

// lastInput tells when the client's machine last sent anything, even after the socket is closed.
func (s *socket) lastInput() tcpinfo.Activity {
	current := tcpinfo.LastActivity(s.Conn)
	return *cmp.Or(s.inputAtClose.Load(), &current)
}

func (s *socket) awaitRead(limit time.Duration) {
	select {
	case <-s.wasRead:
	case <-time.After(limit):
	}
}

func (s *socket) IsClosed() bool { return s.inputAtClose.Load() != nil }

// Abort resets the connection, and discards what the client has not received yet.
func (s *socket) Abort() {
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = s.Close()
}
