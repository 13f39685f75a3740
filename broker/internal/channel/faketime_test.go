package channel

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// onFakeTime runs a test whose timers are long. Its network is in memory, since a real socket would stop the fake clock.
func onFakeTime(t *testing.T, test func(*testing.T, *network)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork()
		n.memory = make(map[string]*memoryMux)
		t.Cleanup(func() {
			n.cut()
			time.Sleep(time.Minute) // Lets the timers of the closed connections run out.
		})
		test(t, n)
	})
}

type testMux interface {
	Mux
	SetDialer(portmux.DialFunc)
	Close() error
}

func (n *network) listen(t *testing.T, name string) (_ testMux, address string) {
	if n.memory != nil {
		mux := new(memoryMux)
		n.set(func() { n.memory[name] = mux })
		return mux, name
	}
	mux, err := portmux.Listen("127.0.0.1:0", nil)
	must(t, err)
	return mux, mux.Addr().String()
}

// memoryMux stands in for a port, with no socket and no preamble.
type memoryMux struct {
	dial    atomic.Pointer[portmux.DialFunc]
	service atomic.Pointer[portmux.Service]
}

func (m *memoryMux) SetDialer(dial portmux.DialFunc) { m.dial.Store(&dial) }

func (m *memoryMux) Close() error { return nil }

func (m *memoryMux) Handle(s portmux.Service) (func(), error) {
	m.service.Store(&s)
	return func() { m.service.Store(nil) }, nil
}

func (m *memoryMux) Dial(ctx context.Context, address string, _ portmux.Preamble) (*portmux.Conn, error) {
	conn, err := (*m.dial.Load())(ctx, "tcp", address)
	return &portmux.Conn{Conn: conn}, err
}

func (m *memoryMux) accept(context.Context, string, string) (net.Conn, error) {
	service := m.service.Load()
	if service == nil {
		return nil, errors.New("connection refused")
	}
	caller, callerRelay := net.Pipe()
	called, calledRelay := net.Pipe()
	relay(calledRelay, callerRelay)
	relay(callerRelay, calledRelay)
	go service.Serve(&portmux.Conn{Conn: called})
	return caller, nil
}

// relay copies through a buffer, so that a write does not wait for the reader, as it would on a bare pipe.
func relay(to, from net.Conn) {
	chunks := make(chan []byte, 1024)
	go func() {
		defer close(chunks)
		buffer := make([]byte, 16<<10)
		for {
			count, err := from.Read(buffer)
			if err != nil {
				return
			}
			chunks <- slices.Clone(buffer[:count])
		}
	}()
	go func() {
		defer to.Close()
		for chunk := range chunks {
			if _, err := to.Write(chunk); err != nil {
				_ = from.Close() // As TCP resets a connection on which data comes for a closed socket.
			}
		}
	}()
}
