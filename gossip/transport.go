package gossip

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

const (
	resolveEvery = 10 * time.Second
	maxRoutes    = 4096
	packetQueue  = 256
)

// placeholder fills memberlist's address fields. Nothing is ever sent to it.
var placeholder = netip.AddrPortFrom(netip.IPv4Unspecified(), 1)

var errUnnamed = errors.New("gossip is addressed by node name")

type transport struct {
	mux                            *portmux.Mux
	cluster                        string
	screen                         screen
	packets                        chan *memberlist.Packet
	streams                        chan net.Conn
	ctx                            context.Context
	stop                           context.CancelFunc
	removeStreams, removeDatagrams func()

	mu     sync.Mutex
	routes map[string]route
}

type route struct {
	to    netip.AddrPort
	asked time.Time
}

func newTransport(mux *portmux.Mux, cluster string, screen screen) (*transport, error) {
	t := &transport{
		mux: mux, cluster: cluster, screen: screen, routes: map[string]route{},
		packets: make(chan *memberlist.Packet, packetQueue), streams: make(chan net.Conn),
	}
	t.ctx, t.stop = context.WithCancel(context.Background())
	var err error
	if t.removeStreams, err = mux.Handle(portmux.Service{Protocol: portmux.Gossip, Cluster: cluster, Serve: t.accept}); err != nil {
		return nil, err
	}
	if t.removeDatagrams, err = mux.HandleDatagrams(cluster, t.receive); err != nil {
		t.stop()
		t.removeStreams()
		return nil, err
	}
	return t, nil
}

func (t *transport) accept(conn *portmux.Conn) {
	select {
	case t.streams <- conn:
	case <-t.ctx.Done():
		conn.Close()
	}
}

func (t *transport) receive(payload []byte, from netip.AddrPort) {
	if len(payload) == 0 || t.screen.blocksDatagram(netip.AddrPortFrom(from.Addr().Unmap().WithZone(""), from.Port()), t.resolved) {
		return
	}
	select {
	case t.packets <- &memberlist.Packet{Buf: payload, From: net.UDPAddrFromAddrPort(from), Timestamp: time.Now()}:
	default: // Dropped, as a full socket buffer would.
	}
}

// WriteToAddress never fails: to memberlist most errors mean "skip this probe", where it should go on to try TCP.
func (t *transport) WriteToAddress(payload []byte, to memberlist.Address) (time.Time, error) {
	address := addressOf(to.Name)
	if t.screen.blocksNode(to.Name) {
		payload = nil // Its address is resolved all the same, so that its own datagrams are recognised.
	}
	t.mu.Lock()
	known := t.routes[address]
	stale := time.Since(known.asked) > resolveEvery
	if stale {
		if len(t.routes) >= maxRoutes {
			clear(t.routes)
		}
		t.routes[address] = route{to: known.to, asked: time.Now()}
	}
	t.mu.Unlock()
	if stale {
		// A slow name server must not hold up memberlist's loops.
		go func(payload []byte) { t.send(t.resolve(address), payload) }(bytes.Clone(payload))
	} else {
		t.send(known.to, payload)
	}
	return time.Now(), nil
}

func (t *transport) send(to netip.AddrPort, payload []byte) {
	if len(payload) > 0 && to.IsValid() && t.ctx.Err() == nil {
		_ = t.mux.SendDatagram(to, t.cluster, payload) // Datagrams get lost; lasting loss shows as UDPBlocked.
	}
}

func (t *transport) resolved(address string) netip.AddrPort {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.routes[address].to
}

// resolve renews a route. It keeps the old one if the name cannot be resolved now.
func (t *transport) resolve(address string) netip.AddrPort {
	network := "udp"
	if bound := t.mux.Addr().IP; bound.To4() == nil && !bound.IsUnspecified() {
		network = "udp6"
	}
	resolved, err := net.ResolveUDPAddr(network, address)
	t.mu.Lock()
	defer t.mu.Unlock()
	known := t.routes[address]
	if err == nil && resolved.Port != 0 {
		known.to = netip.AddrPortFrom(resolved.AddrPort().Addr().Unmap(), resolved.AddrPort().Port())
		t.routes[address] = known
	}
	return known.to
}

func (t *transport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	if t.screen.blocksNode(to.Name) {
		return nil, errBlocked
	}
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	conn, err := t.mux.Dial(ctx, addressOf(to.Name), portmux.Preamble{Protocol: portmux.Gossip, Cluster: t.cluster})
	if err != nil {
		return nil, err
	}
	// Shutting down must not wait for a silent peer.
	return portmux.CloseWith(t.ctx, conn), nil
}

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return placeholder.Addr().AsSlice(), int(placeholder.Port()), nil
}

func (t *transport) WriteTo([]byte, string) (time.Time, error)           { return time.Time{}, errUnnamed }
func (t *transport) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errUnnamed }
func (t *transport) PacketCh() <-chan *memberlist.Packet                 { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn                           { return t.streams }

func (t *transport) Shutdown() error {
	t.stop()
	t.removeStreams()
	t.removeDatagrams()
	return nil
}
