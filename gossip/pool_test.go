package gossip_test

import (
	"context"
	"fmt"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/gossip"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/test/testwait"
)

// noProbes is a probe interval under which gossip sends nothing unprompted, and an announced leave would wait as long.
const noProbes = 1000 * time.Hour

type member struct {
	*gossip.Pool[string, int]
	mux     *portmux.Mux
	address string
	notice  atomic.Int64
	leave   func()
}

func start(t *testing.T, name string, probe time.Duration, datagrams bool) *member {
	t.Helper()
	mux, err := portmux.Listen("127.0.0.1:0", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { mux.Close() })
	mux.SetDatagramFilter(func(netip.AddrPort) bool { return datagrams })
	m := &member{mux: mux, address: mux.Addr().String()}
	m.Pool, err = gossip.Start(gossip.Config[string, int]{
		Cluster: t.Name(), Member: name, Address: m.address, Mux: mux, Logger: hclog.NewNullLogger(),
		State: "new", ProbeInterval: probe, Timeout: testwait.Timeout,
		OnChange: func() {}, OnNotice: func(_ context.Context, n int) { m.notice.Store(int64(n)) },
	})
	if err != nil {
		t.Fatal(err)
	}
	m.leave = sync.OnceFunc(func() { m.Close(probe != noProbes) })
	t.Cleanup(m.leave)
	return m
}

func (m *member) sees(want string) error {
	var words []string
	for _, p := range m.Peers() {
		words = append(words, fmt.Sprintf("%s:%s:up=%t", p.Member, p.State, p.Up))
	}
	if got := strings.Join(words, " "); got != want {
		return fmt.Errorf("peers are %q, want %q", got, want)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestStateSpreadsAndDeathIsNoticed(t *testing.T) {
	t.Parallel()
	const probe = 200 * time.Millisecond
	a, b, c := start(t, "a", probe, true), start(t, "b", probe, true), start(t, "c", probe, true)
	must(t, c.Set("changed"))
	testwait.Until(t, func() error {
		must(t, b.Join(a.address))
		must(t, b.Join(c.address))
		return a.sees("b:new:up=true c:changed:up=true")
	})
	must(t, c.Set("again"))
	testwait.Until(t, func() error { return a.sees("b:new:up=true c:again:up=true") })
	c.mux.SetDatagramFilter(func(netip.AddrPort) bool { return false })
	c.mux.Close()
	testwait.Until(t, func() error { return a.sees("b:new:up=true c:again:up=false") })
}

func TestPushAndLeaveNeedNoDatagrams(t *testing.T) {
	t.Parallel()
	const probe = 4 * time.Second
	a, b := start(t, "a", probe, false), start(t, "b", probe, false)
	must(t, a.Join(b.address))
	must(t, a.Set("told"))
	a.Push(t.Context(), new(7))
	must(t, b.sees("a:told:up=true"))
	if got := b.notice.Load(); got != 7 {
		t.Errorf("the notice is %d", got)
	}
	if err := a.Set(strings.Repeat("x", 512)); err == nil {
		t.Error("a state too large for memberlist was accepted")
	}
	a.leave()
	must(t, b.sees("a:told:up=false"))
}

func TestAQuietStateReachesOnlyThoseWhoAreTold(t *testing.T) {
	t.Parallel()
	a, b, c := start(t, "A", noProbes, true), start(t, "B", noProbes, true), start(t, "C", noProbes, true)
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(b.Join(a.address))
	testwait.Until(t, func() error { return a.sees("B:new:up=true") })
	must(a.SetQuietly("quiet"))
	must(c.Join(b.address))
	must(c.sees("A:new:up=true B:new:up=true"))
	must(c.Join(a.address))
	must(c.sees("A:quiet:up=true B:new:up=true"))
}
