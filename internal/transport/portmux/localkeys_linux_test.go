package portmux

import (
	"errors"
	"net"
	"net/netip"
	"testing"

	"github.com/ferrymq/ferry/internal/transport/osuser"
	"github.com/ferrymq/ferry/test/testport"
	"github.com/ferrymq/ferry/test/testwait"
)

// member is a port with the datagrams that it has received.
type member struct {
	*Mux
	received chan string
}

func startMember(t *testing.T, address string, checks bool) member {
	t.Helper()
	var gate *osuser.Gate
	if checks {
		gate = osuser.NewGate(nil)
	}
	mux, err := ListenLocal(address, gate, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { mux.Close() })
	m := member{mux, make(chan string, 10_000)}
	if _, err := m.HandleDatagrams("C", func(payload []byte, _ netip.AddrPort) { m.received <- string(payload) }); err != nil {
		t.Fatal(err)
	}
	return m
}

// exchange sends both ways, as gossip does, until text has arrived at both. Nothing called forged may arrive.
func exchange(t *testing.T, a, b member, text string) {
	t.Helper()
	arrived := map[*Mux]bool{}
	testwait.Until(t, func() error {
		for from, to := range map[member]member{a: b, b: a} {
			_ = from.SendDatagram(to.Addr().AddrPort(), "C", []byte(text))
			for len(to.received) > 0 {
				switch <-to.received {
				case text:
					arrived[to.Mux] = true
				case "forged":
					t.Fatal("a forged datagram was delivered")
				}
			}
		}
		if len(arrived) < 2 {
			return errors.New(text + " has not arrived at both")
		}
		return nil
	})
}

func TestDatagramsPassThroughRestartsAndUpgrades(t *testing.T) {
	port, release, err := testport.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	address := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(port)).String()
	stays := startMember(t, "127.0.0.1:0", true)
	for _, step := range []struct {
		name   string
		checks bool
	}{{"older", false}, {"upgraded", true}, {"restarted", true}, {"older again", false}} {
		other := startMember(t, address, step.checks)
		exchange(t, stays, other, step.name)
		stays.RenewDatagramKey()
		exchange(t, stays, other, step.name+", with a new key")
		other.Close()
	}
}

func TestTheFirstDatagramWaitsForTheKey(t *testing.T) {
	for _, checks := range [][2]bool{{true, true}, {true, false}, {false, true}} {
		from, to := startMember(t, "127.0.0.1:0", checks[0]), startMember(t, "127.0.0.1:0", checks[1])
		_ = from.SendDatagram(to.Addr().AddrPort(), "C", []byte("first"))
		select {
		case <-to.received:
		case <-testwait.Context(t).Done():
			t.Errorf("%v: it was lost", checks)
		}
	}
}

func TestDatagramsWithoutTheKeyAreDropped(t *testing.T) {
	a, b := startMember(t, "127.0.0.1:0", true), startMember(t, "127.0.0.1:0", true)
	withdrawn := a.localKeys.ownKey()
	a.RenewDatagramKey()
	exchange(t, a, b, "before")
	outsider, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer outsider.Close()
	header := append(datagramHeader(localFormat, "C"), withdrawn.id[:]...)
	for _, packet := range [][]byte{
		append(datagramHeader(frameFormat, "C"), "forged"...),
		append(datagramHeader(localFormat, "C"), "forged"...),
		append(header, withdrawn.Seal(nil, nil, []byte("forged"), header)...),
	} {
		for _, source := range []*net.UDPConn{outsider, b.udp} { // The second has a partner's address.
			if _, err := source.WriteToUDPAddrPort(packet, a.Addr().AddrPort()); err != nil {
				t.Fatal(err)
			}
		}
	}
	exchange(t, a, b, "after")
	testwait.Until(t, func() error {
		a.localKeys.mu.Lock()
		defer a.localKeys.mu.Unlock()
		for _, p := range a.localKeys.partners {
			if p.fetching {
				return errors.New("a datagram still waits")
			}
		}
		return nil
	})
	exchange(t, a, b, "at last")
}

func FuzzReceiveDatagram(f *testing.F) {
	m, err := ListenLocal("127.0.0.1:0", osuser.NewGate(nil), nil)
	if err != nil {
		f.Fatal(err)
	}
	defer m.Close()
	f.Add(append(datagramHeader(localFormat, "C"), "short"...))
	f.Add(append(datagramHeader(localFormat, "C"), make([]byte, 60)...))
	f.Add(append(datagramHeader(frameFormat, "C"), "plain"...))
	f.Fuzz(func(t *testing.T, packet []byte) {
		remove, _ := m.HandleDatagrams("C", func([]byte, netip.AddrPort) { t.Error("it was delivered") })
		defer remove()
		m.receiveDatagram(packet, netip.AddrPort{}) // No source, so that nobody is asked for a key.
	})
}
