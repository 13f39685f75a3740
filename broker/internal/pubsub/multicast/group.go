// Package multicast sends payloads to an IP multicast group, so that each listener gets each sender's once and in order.
// A listener asks the sender to repair gaps from its bounded history, and reports those that it cannot fill.
// sender.go and receiver.go hold the protocol's logic, datagram.go its format, and group.go the sockets and loops.
package multicast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/net/ipv4"

	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/wake"
)

const MaxPayload = 2 << 20

type Settings struct {
	Group     netip.AddrPort
	Cluster   string
	Local     string // A "host:port" of this machine, whose network interface is used.
	History   int    // Bytes.
	Heartbeat time.Duration
}

type Config struct {
	Settings
	Name    string
	Key     []byte // Nil leaves datagrams unauthenticated.
	Deliver func(payload []byte)
	Logger  hclog.Logger
}

// Counts are totals since the group was joined.
type Counts struct {
	Sent, Received uint64 // Payloads.
	Repaired, Lost uint64 // Datagrams: sent again on request, and given up on.
	Rejected       uint64 // Datagrams that were malformed, or not signed with the key.
}

// Group is one joined multicast group. It is safe for concurrent use.
type Group struct {
	Config
	codec codec
	// The group's datagrams arrive on listening. All others use own, so that members on one machine each get their repairs.
	listening, own *net.UDPConn
	queued, gaps   wake.Signal // There is something to send, or to ask for again.
	tasks          *background.Group

	sending sync.Mutex
	sender  sender

	receiving sync.Mutex // Held while delivering, which may wait for a commit. Send must therefore never take it.
	receiver  receiver
	warned    time.Time

	sent, received, repaired, lost, rejected atomic.Uint64
}

// Join starts to listen. Datagrams have a TTL of 1, and so stay on the interface's network.
func Join(config Config) (*Group, error) {
	nic, address, err := interfaceOf(config.Local)
	if err != nil {
		return nil, err
	}
	g := &Group{Config: config, codec: newCodec(config.Settings, config.Key), queued: wake.NewSignal(), gaps: wake.NewSignal()}
	if g.listening, err = net.ListenMulticastUDP("udp4", nic, net.UDPAddrFromAddrPort(config.Group)); err != nil {
		return nil, fmt.Errorf("%w: give the COMMINFO a PORT that nothing else uses, the listen address included", err)
	}
	if g.own, err = net.ListenUDP("udp4", &net.UDPAddr{IP: address}); err != nil {
		return nil, errors.Join(err, g.listening.Close())
	}
	if err := ipv4.NewPacketConn(g.own).SetMulticastInterface(nic); err != nil {
		return nil, errors.Join(err, g.listening.Close(), g.own.Close())
	}
	g.sender = sender{session: rand.Uint64(), limit: min(config.History, maxHistory), maxBeatInterval: config.Heartbeat}
	g.receiver = receiver{joined: time.Now(), streams: make(map[uint64]*stream), report: g.reportGap, deliver: func(payload []byte) {
		g.received.Add(1)
		g.Deliver(payload)
	}}
	g.tasks = background.Start()
	for _, conn := range []*net.UDPConn{g.listening, g.own} {
		_ = conn.SetReadBuffer(4 << 20) // The system may allow less, which only means more repairs.
		g.tasks.Go(func(context.Context) { g.read(conn) })
	}
	g.tasks.Go(func(ctx context.Context) { repeat(ctx, g.queued, g.transmit) })
	g.tasks.Go(func(ctx context.Context) { repeat(ctx, g.gaps, g.requestRepairs) })
	return g, nil
}

func interfaceOf(hostPort string) (*net.Interface, net.IP, error) {
	local, err := net.ResolveUDPAddr("udp4", hostPort)
	if err != nil {
		return nil, nil, err
	}
	all, err := net.Interfaces()
	for _, nic := range all {
		addresses, _ := nic.Addrs()
		if slices.ContainsFunc(addresses, func(a net.Addr) bool { network, ok := a.(*net.IPNet); return ok && network.IP.Equal(local.IP) }) {
			return &nic, local.IP, nil
		}
	}
	return nil, nil, cmp.Or(err, fmt.Errorf("no network interface has the advertised address %s", local.IP))
}

// Close returns once nothing is delivered any more. It may be repeated.
func (g *Group) Close() {
	_, _ = g.listening.Close(), g.own.Close()
	g.tasks.Stop()
}

// Send never blocks. The caller must not change the payload afterwards.
func (g *Group) Send(payload []byte) {
	g.sending.Lock()
	defer g.sending.Unlock()
	g.sender.add(payload)
	g.sent.Add(1)
	g.queued.Notify()
}

func (g *Group) Counts() Counts {
	return Counts{g.sent.Load(), g.received.Load(), g.repaired.Load(), g.lost.Load(), g.rejected.Load()}
}

// repeat runs step when it is woken, and at the time that it returns, unless that is zero.
func repeat(ctx context.Context, signal wake.Signal, step func() time.Time) {
	var timer <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-signal:
		case <-timer:
		}
		if again := step(); again.IsZero() {
			timer = nil
		} else {
			timer = time.After(time.Until(again))
		}
	}
}

// write ignores an error, since the datagram is then repaired like any other that is lost.
func (g *Group) write(d datagram, to netip.AddrPort) {
	d.sender = g.Name
	_, _ = g.own.WriteToUDPAddrPort(g.codec.encode(d), to)
}

func (g *Group) transmit() time.Time {
	g.sending.Lock()
	out, again := g.sender.due(time.Now())
	g.sending.Unlock()
	for _, d := range out {
		g.write(d, g.Group)
	}
	return again
}

func (g *Group) requestRepairs() (again time.Time) {
	g.receiving.Lock()
	requests, open := g.receiver.due(time.Now())
	g.receiving.Unlock()
	for _, r := range requests {
		g.write(r.datagram, r.to)
	}
	if open {
		again = time.Now().Add(requestInterval)
	}
	return again
}

func (g *Group) read(conn *net.UDPConn) {
	buffer := make([]byte, 2*fragmentSize)
	for {
		size, from, err := conn.ReadFromUDPAddrPort(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || !g.codec.ours(buffer[:size]) {
			continue
		}
		switch d, valid := g.codec.decode(slices.Clone(buffer[:size])); {
		case !valid:
			if g.rejected.Add(1) == 1 {
				g.Logger.Warn("datagrams are rejected: give every member the same key in its cluster block", "from", from.String())
			}
		case d.kind == request && d.session == g.sender.session:
			g.sendRepairs(d, from)
		case d.kind != request && d.session != g.sender.session:
			g.receiving.Lock()
			g.receiver.receive(d, from, time.Now())
			s := g.receiver.streams[d.session]
			if s != nil && s.next <= s.highest {
				g.gaps.Notify()
			}
			g.receiving.Unlock()
		}
	}
}

func (g *Group) sendRepairs(d datagram, to netip.AddrPort) {
	g.sending.Lock()
	out := g.sender.repair(d.payload, time.Now())
	g.sending.Unlock()
	for _, repair := range out {
		g.write(repair, to)
		if repair.kind == data {
			g.repaired.Add(1)
		}
	}
}

func (g *Group) reportGap(sender string, fragments uint64) {
	if total := g.lost.Add(fragments); time.Since(g.warned) > 10*time.Second {
		g.warned = time.Now()
		g.Logger.Warn("multicast publications are lost beyond repair: raise MSGHIST in the sender's COMMINFO, or fix the network",
			"sender", sender, "datagrams", fragments, "total", total)
	}
}
