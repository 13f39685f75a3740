package httpapi

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"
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
			r := receipt{request: new(http.Request), socket: conn.(*socket), stopping: context.Background()}
			if got := r.await(true); got != c.arrived {
				t.Errorf("arrived is %v", got)
			}
		})
	}
}

func TestAStalledGetHoldsUpOtherRequestsOnlyOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var gets underWay
		waited := func() time.Duration {
			began := time.Now()
			gets.await(t.Context())
			return time.Since(began)
		}
		time.AfterFunc(time.Millisecond, gets.add())
		if got := waited(); got != time.Millisecond || !gets.isEmpty() {
			t.Errorf("waited %v for a quick get", got)
		}
		gets.add()
		gets.add()
		if first, second := waited(), waited(); first != longestOverlap || second != 0 {
			t.Errorf("waited %v, and then %v", first, second)
		}
	})
}
