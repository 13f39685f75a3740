package osuser

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/test/testwait"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T, address string) *net.TCPListener {
	t.Helper()
	l, err := net.Listen("tcp", address)
	if err != nil && strings.HasPrefix(address, "[") {
		t.Skip("this machine has no IPv6:", err)
	}
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l.(*net.TCPListener)
}

func dial(t *testing.T, l net.Listener) *net.TCPConn {
	t.Helper()
	conn, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

func accept(t *testing.T, l *net.TCPListener) *net.TCPConn {
	t.Helper()
	conn, err := l.AcceptTCP()
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// giveTo makes a socket another user's, as if that user had opened it.
func giveTo(t *testing.T, conn *net.TCPConn, id int) {
	t.Helper()
	raw, err := conn.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) { err = unix.Fchown(int(fd), id, -1) }))
	if err != nil {
		t.Skip("only root can give a socket to another user:", err)
	}
}

func TestBothWaysFindEveryKindOfCaller(t *testing.T) {
	for _, c := range []struct {
		name, listen, device string
		family               int
	}{
		{"IPv4", "127.0.0.1:0", "", unix.AF_INET},
		{"IPv6", "[::1]:0", "", unix.AF_INET6},
		{"IPv4 from an IPv6 socket", "127.0.0.1:0", "", unix.AF_INET6},
		{"bound to the interface", "127.0.0.1:0", "lo", unix.AF_INET},
	} {
		t.Run(c.name, func(t *testing.T) {
			l := listen(t, c.listen)
			fd, err := unix.Socket(c.family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
			if err != nil || c.device != "" && unix.BindToDevice(fd, c.device) != nil {
				t.Skip("this machine has no such sockets")
			}
			defer unix.Close(fd)
			to := l.Addr().(*net.TCPAddr).AddrPort()
			var address unix.Sockaddr = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
			if c.family == unix.AF_INET {
				address = &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
			}
			if err := unix.Connect(fd, address); !errors.Is(err, syscall.EINPROGRESS) {
				must(t, err)
			}
			want := socket{state: stateEstablished, uid: uint32(os.Geteuid()), held: true}
			if unix.Fchown(fd, 4321, -1) == nil {
				want.uid = 4321
			}
			near, far := endsOf(accept(t, l))
			if got, err := findFarEnd(near, far); got != want || err != nil {
				t.Errorf("got %+v, %v; want %+v", got, err, want)
			}
			testwait.Until(t, func() error { // The list can skip a socket while other tests open theirs.
				got, err := searchProc(far, near)
				if err == nil && got != want {
					t.Errorf("the list gives %+v, want %+v", got, want)
				}
				return err
			})
		})
	}
}

func TestAListenerIsNotTakenForACaller(t *testing.T) {
	l := listen(t, "127.0.0.1:0")
	if found, err := askKernel(plain(l.Addr().(*net.TCPAddr).AddrPort()), netip.MustParseAddrPort("127.0.0.1:1")); err == nil {
		t.Errorf("found %+v", found)
	}
}

func TestACallerThatHasGoneIsRefused(t *testing.T) {
	l := listen(t, "127.0.0.1:0")
	for name, c := range map[string]struct {
		end      func(*net.TCPConn) error
		admitted bool
	}{
		"closed":                {(*net.TCPConn).Close, false},
		"reset":                 {func(c *net.TCPConn) error { return errors.Join(c.SetLinger(0), c.Close()) }, false},
		"waiting for an answer": {(*net.TCPConn).CloseWrite, true},
	} {
		caller, served := dial(t, l), accept(t, l)
		must(t, c.end(caller))
		_, _ = io.ReadAll(served)
		if err := NewGate(nil).Admit(PeerOf(served)); (err == nil) != c.admitted {
			t.Errorf("%s: %v", name, err)
		}
	}
	pipe, _ := net.Pipe()
	if NewGate(nil).Admit(PeerOf(pipe)) == nil {
		t.Error("a connection without a socket is admitted")
	}
}

func TestALackOfDescriptorsRefusesOnlyWhileItLasts(t *testing.T) {
	l, gate := listen(t, "127.0.0.1:0"), NewGate(nil)
	dial(t, l)
	peer := PeerOf(accept(t, l))
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	err := gate.Admit(peer)
	must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if refusal, ok := errors.AsType[*Refusal](err); !ok || !refusal.Temporary() {
		t.Errorf("got %v", err)
	}
	must(t, gate.Admit(peer))
}

func TestWithdrawingAUserClosesOnlyThatUsersConnections(t *testing.T) {
	l, gate := listen(t, "127.0.0.1:0"), NewGate([]uint32{4321, 4322})
	connect := func(id int) (*net.TCPConn, error) {
		giveTo(t, dial(t, l), id)
		served := accept(t, l)
		return served, gate.Admit(PeerOf(served))
	}
	kept, err := connect(4321)
	must(t, err)
	ended, err := connect(4322)
	must(t, err)
	for range 300 {
		brief, err := connect(4321)
		must(t, errors.Join(err, brief.Close()))
	}
	if len(gate.guests) > 100 {
		t.Errorf("%d connections are remembered, and 2 are open", len(gate.guests))
	}
	if !gate.Allow([]uint32{4321}) || isClosed(kept) || !isClosed(ended) {
		t.Errorf("closed: %t and %t", isClosed(kept), isClosed(ended))
	}
	_, err = connect(4322)
	if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Cure() != `os_users = ["4322"]` {
		t.Errorf("got %v", err)
	}
}

func TestADialledProgramIsKnownOnlyOnceItAccepts(t *testing.T) {
	l, gate := listen(t, "127.0.0.1:0"), NewGate(nil)
	conn := dial(t, l)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := gate.AdmitDialled(ctx, conn); !errors.Is(err, errNotAccepted) {
		t.Errorf("before the accept: %v", err)
	}
	served := accept(t, l)
	must(t, gate.AdmitDialled(testwait.Context(t), conn))
	giveTo(t, served, 4321)
	if refusal, ok := errors.AsType[*Refusal](gate.AdmitDialled(testwait.Context(t), conn)); !ok || refusal.ID != 4321 {
		t.Errorf("got %v", refusal)
	}
}

func FuzzSearchList(f *testing.F) {
	local, remote := netip.MustParseAddrPort("127.0.0.1:80"), netip.MustParseAddrPort("127.0.0.1:81")
	ends := procForm(local) + " " + procForm(remote)
	f.Add("  0: " + ends + " 01 00000000:00000000 00:00000000 00000000  1000        0 77 1")
	f.Add("  0: " + ends + " 01")
	f.Fuzz(func(t *testing.T, list string) {
		if _, err := searchList(strings.NewReader(list), local, remote); err == nil && !strings.Contains(list, ends) {
			t.Error("it found a socket that is not listed")
		}
	})
}
