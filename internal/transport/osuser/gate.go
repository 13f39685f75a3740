// Package osuser keeps the other users of a machine away from ports that ask for no login. Loopback alone does not,
// since every user can connect to it.
//
// gate.go decides who is served. owner_linux.go finds who has the other end of a TCP connection, by asking the kernel
// for that one socket (sockdiag_linux.go) or, where the kernel cannot be asked, by reading its list (procnet_linux.go).
// Only Linux tells, so on other systems there is no gate.
package osuser

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
)

// Gate admits this process's OS user, root, and further users. It is safe for concurrent use. A nil Gate admits everybody.
type Gate struct {
	own uint32

	mu      sync.Mutex
	further []uint32
	// guests has the connections of the further users, so that Allow can end them. Those that are closed are removed
	// when there are pruneAt entries.
	guests  map[*net.TCPConn]uint32
	pruneAt int
}

// NewGate returns nil on a system that does not tell who has connected.
func NewGate(further []uint32) *Gate {
	if !Supported {
		return nil
	}
	return &Gate{own: uint32(os.Geteuid()), further: further, guests: make(map[*net.TCPConn]uint32)}
}

// Allow replaces the further users, and closes the connections of those who lose their admission. It reports whether
// anybody has lost it.
func (g *Gate) Allow(further []uint32) (withdrawn bool) {
	if g == nil {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	withdrawn = slices.ContainsFunc(g.further, func(id uint32) bool { return !slices.Contains(further, id) })
	g.further = further
	for conn, id := range g.guests {
		if !slices.Contains(further, id) {
			_ = conn.Close() // Its server may have closed it already.
			delete(g.guests, conn)
		}
	}
	return withdrawn
}

// Peer is the caller of an accepted connection. The kernel is asked about it only if a gate needs to know.
type Peer struct {
	conn  *net.TCPConn
	found atomic.Pointer[uint32]
}

// owner remembers an answer, but not a failure, whose cause may pass.
func (p *Peer) owner() (uint32, error) {
	if id := p.found.Load(); id != nil {
		return *id, nil
	}
	id, err := findOwner(p.conn)
	if err == nil {
		p.found.Store(new(id))
	}
	return id, err
}

// PeerOf takes a TCP connection, or one that wraps it and has a NetConn method, as a TLS connection does.
func PeerOf(conn net.Conn) *Peer {
	tcp := unwrap(conn)
	if tcp == nil {
		return nil
	}
	return &Peer{conn: tcp}
}

func unwrap(conn net.Conn) *net.TCPConn {
	for {
		wrapper, wraps := conn.(interface{ NetConn() net.Conn })
		if !wraps {
			tcp, _ := conn.(*net.TCPConn)
			return tcp
		}
		conn = wrapper.NetConn()
	}
}

var (
	errNotTCP    = errors.New("the connection is not TCP")
	errElsewhere = errors.New("the other end is not a socket in this network namespace")
	// ErrClosed is one reason why a user cannot be told.
	ErrClosed = errors.New("the other end has closed the connection")
)

// Admit returns a [*Refusal] unless the caller is known to be one of the gate's users.
func (g *Gate) Admit(p *Peer) error {
	if g == nil {
		return nil
	} else if p == nil {
		return &Refusal{Unknown: errNotTCP}
	}
	id, err := p.owner()
	if err != nil {
		return &Refusal{Unknown: err}
	}
	return g.admit(p.conn, id)
}

// AdmitDialled is Admit for a connection that this process has opened, and on which it has sent nothing yet. It waits
// until a program has accepted the connection, since only then does the other end have an owner. A program on another
// machine is admitted, because this machine's users cannot stand in for it.
func (g *Gate) AdmitDialled(ctx context.Context, conn net.Conn) error {
	if g == nil {
		return nil
	}
	tcp := unwrap(conn)
	if tcp == nil {
		return &Refusal{Unknown: errNotTCP}
	}
	switch id, err := awaitOwner(ctx, tcp); {
	case errors.Is(err, errElsewhere):
		return nil
	case err != nil:
		return &Refusal{Unknown: err}
	default:
		return g.admit(tcp, id)
	}
}

func (g *Gate) admit(conn *net.TCPConn, id uint32) error {
	if id == 0 || id == g.own {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.further, id) {
		return &Refusal{ID: id}
	}
	if len(g.guests) >= g.pruneAt {
		maps.DeleteFunc(g.guests, func(guest *net.TCPConn, _ uint32) bool { return isClosed(guest) })
		g.pruneAt = 2*len(g.guests) + 64
	}
	g.guests[conn] = id
	return nil
}

func isClosed(conn *net.TCPConn) bool {
	raw, err := conn.SyscallConn()
	return err != nil || raw.Control(func(uintptr) {}) != nil
}

// Refusal says who has the other end of a connection that a gate has not admitted.
type Refusal struct {
	ID uint32
	// Unknown, unless it is nil, is why the user cannot be told.
	Unknown error
}

func (r *Refusal) Error() string {
	if r.Unknown != nil {
		return "an OS user who cannot be identified (" + r.Unknown.Error() + ")"
	}
	return "the OS user " + r.name()
}

func (r *Refusal) Unwrap() error { return r.Unknown }

// Temporary reports whether the check could not be made, because the other end had given up waiting or this process was
// short of descriptors or memory. That says nothing about the user, so it needs no cure but another try.
func (r *Refusal) Temporary() bool {
	causes := []error{ErrClosed, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM, syscall.ENOBUFS}
	return slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(r.Unknown, cause) })
}

// Cure says what the configuration file of the refusing node needs to admit the user.
func (r *Refusal) Cure() string {
	if r.Unknown != nil {
		return "insecure = true"
	}
	return fmt.Sprintf("os_users = [%q]", r.name())
}

// name is the numeric id for a user who has no name.
func (r *Refusal) name() string {
	id := strconv.FormatUint(uint64(r.ID), 10)
	if found, err := user.LookupId(id); err == nil {
		return found.Username
	}
	return id
}
