package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// port is a door's listener. Its Accept retries until it has a connection, or none can come any more. Unless the port
// was closed, the broker then fails too, since one that seemed to run but took no clients would never be restarted.
type port struct {
	net.Listener
	broker   *Broker
	protocol string
}

func (p *port) Accept() (net.Conn, error) {
	const pause = 100 * time.Millisecond
	for warned := false; ; warned = true {
		conn, err := p.Listener.Accept()
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, net.ErrClosed):
			return nil, net.ErrClosed
		case portmux.Broken(err):
			p.broker.failPort(p.protocol, p.Addr(), err)
			return nil, net.ErrClosed
		case !warned: // Such as a lack of descriptors or memory.
			p.broker.settings.Logger.Warn("cannot accept a connection, and will keep trying", "protocol", p.protocol, "error", err)
		}
		time.Sleep(pause)
	}
}

// watchMux fails the broker if the port between queue managers can accept no more connections.
func (b *Broker) watchMux(ctx context.Context) {
	select {
	case err := <-b.mux.Failed():
		b.failPort("other queue managers", b.mux.Addr(), err)
	case <-ctx.Done():
	}
}

func (b *Broker) failPort(protocol string, address net.Addr, cause error) {
	b.fail(fmt.Errorf("the port for %s, %s, accepts no more connections: %w; start the queue manager again", protocol, address, cause))
}
