package osuser

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/internal/wake"
)

// Supported says that this system tells who has the other end of a connection.
const Supported = true

// socket is what the kernel tells about one end of a connection.
type socket struct {
	state uint8
	uid   uint32
	// held says that a program has the socket open. That is not so before it is accepted, or after it is closed, and
	// the uid then means nothing: it is often 0, which is root's.
	held bool
}

// The kernel's numbers for TCP states.
const (
	stateEstablished = 1
	stateSynSent     = 2
	stateSynReceived = 3
)

var (
	errNotAccepted = errors.New("no program has accepted the connection")
	errUnmapped    = errors.New("the user has no id in this process's user namespace")
)

// findOwner returns the user who has the other end of conn.
func findOwner(conn *net.TCPConn) (uint32, error) {
	near, far := endsOf(conn)
	other, err := findFarEnd(near, far)
	switch {
	// After a reset, data can still wait to be read while the two addresses already belong to somebody else's connection.
	case !isConnected(conn):
		return 0, ErrClosed
	case err != nil:
		return 0, err
	case !other.held && (other.state == stateEstablished || other.state == stateSynReceived):
		return 0, errNotAccepted
	case !other.held || other.state == stateSynSent:
		return 0, ErrClosed
	}
	if overflow, inUse := overflowID(); inUse && other.uid == overflow {
		return 0, errUnmapped
	}
	return other.uid, nil
}

// awaitOwner is findOwner for a dialled connection. It returns errElsewhere only if the address is another machine's.
func awaitOwner(ctx context.Context, conn *net.TCPConn) (uint32, error) {
	near, far := endsOf(conn)
	onThisMachine := far.Addr().IsLoopback() || far.Addr() == near.Addr() || isOwnAddress(far.Addr())
	for pause := 50 * time.Microsecond; ; pause = min(2*pause, 50*time.Millisecond) {
		id, err := findOwner(conn)
		if onThisMachine && errors.Is(err, errElsewhere) { // A listener whose queue is full has no socket for it yet.
			err = errNotAccepted
		}
		if !errors.Is(err, errNotAccepted) {
			return id, err
		} else if !wake.Sleep(ctx, pause) {
			return 0, fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// isOwnAddress is needed for an interface's further addresses, since a connection to one comes from the first.
func isOwnAddress(address netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // A sandbox that hides them must not cut off the partners on other machines.
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	})
}

func findFarEnd(near, far netip.AddrPort) (socket, error) {
	found, err := askKernel(far, near)
	if err == nil {
		return found, nil
	}
	// A kernel without socket diagnostics for TCP answers as if there were no such socket, even about this end.
	if _, ownErr := askKernel(near, far); ownErr == nil {
		return found, err
	}
	return searchProc(far, near)
}

func endsOf(conn *net.TCPConn) (near, far netip.AddrPort) {
	end := func(address net.Addr) netip.AddrPort {
		tcp, _ := address.(*net.TCPAddr)
		return plain(tcp.AddrPort())
	}
	return end(conn.LocalAddr()), end(conn.RemoteAddr())
}

// plain gives an IPv4 address in its own form. Either end of an IPv4 connection may be an IPv6 socket, as Java's are.
func plain(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap().WithZone(""), a.Port())
}

func isConnected(conn *net.TCPConn) (connected bool) {
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		_, err := unix.Getpeername(int(fd))
		connected = err == nil
	}) == nil && connected
}

// overflowID returns the id that the kernel reports for every user whom this process's user namespace does not map.
// inUse is false if the namespace maps all users, so that the id is an ordinary user's.
var overflowID = sync.OnceValues(func() (id uint32, inUse bool) {
	id = 65534
	text, _ := os.ReadFile("/proc/sys/kernel/overflowuid")
	if set, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 32); err == nil {
		id = uint32(set)
	}
	mapping, _ := os.ReadFile("/proc/self/uid_map")
	return id, !slices.Equal(strings.Fields(string(mapping)), []string{"0", "0", "4294967295"})
})
