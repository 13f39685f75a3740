package web

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func listenFor(t *testing.T, limit int) (l net.Listener, dial func() net.Conn) {
	t.Parallel()
	l = Listen(ok(net.Listen("tcp", "127.0.0.1:0"))(t), limit)
	t.Cleanup(func() { _ = l.Close() })
	return l, func() net.Conn {
		conn := ok(net.Dial("tcp", l.Addr().String()))(t)
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
}

func TestConnectionsBeyondTheLimitWait(t *testing.T) {
	l, dial := listenFor(t, 1)
	dial()
	dial()
	dial()
	first := ok(l.Accept())(t)
	_, _ = first.Close(), first.Close()
	defer ok(l.Accept())(t).Close()
	if l.(*limitedListener).free.TryAcquire(1) {
		t.Error("a second connection would be accepted")
	}
	go l.Close()
	if _, err := l.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

// The answer fits the client's buffer, so that only what the client does next tells whether it was read.
func TestALargeAnswerHasArrivedUnlessSomeIsLeftUnread(t *testing.T) {
	const size = largeAnswer + 1
	for name, c := range map[string]struct {
		read    int
		then    func(net.Conn)
		arrived bool
	}{
		"closed early": {100, func(conn net.Conn) { _ = conn.Close() }, false},
		"closed":       {size, func(conn net.Conn) { _ = conn.Close() }, true},
		"used again":   {size, func(conn net.Conn) { _, _ = conn.Write([]byte("G")) }, true},
		"left open":    {size, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			l, dial := listenFor(t, 1)
			peer := dial()
			conn := ok(l.Accept())(t)
			defer conn.Close()
			ok(conn.Write(make([]byte, size)))(t)
			ok(io.ReadFull(peer, make([]byte, c.read)))(t)
			if c.then != nil {
				c.then(peer)
				_, _ = conn.Read(make([]byte, 1)) // As the HTTP server does.
			}
			x := NewRouter(Config{}).newExchange(httptest.NewRecorder(), new(http.Request))
			x.socket, x.answerSize = conn.(*socket), size
			if got := (Arrival{x: x}).Await(); got != c.arrived {
				t.Errorf("arrived is %v", got)
			}
		})
	}
}

// ok turns a call's two results into the first: ok(call())(t).
func ok[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
