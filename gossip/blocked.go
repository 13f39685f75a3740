package gossip

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/netip"

	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// Gate says with whom a pool must not gossip. The port's own gate admits streams, and this one covers the rest: datagrams,
// and what the other members say of a blocked one. Its methods are called under locks, and must not block.
type Gate[S comparable] interface {
	Blocks(member string) bool
	// BlocksAddress reports that nobody is admitted from an address.
	BlocksAddress(netip.Addr) bool
	// AdmitPush may refuse a push once it has been read, since the preamble of an older version names no sender.
	// It is called with no lock held.
	AdmitPush(conn *portmux.Conn, member string, state S) error
}

var errBlocked = errors.New("the member is blocked")

// openGate stands for a missing Gate.
type openGate[S comparable] struct{}

func (openGate[S]) Blocks(string) bool                       { return false }
func (openGate[S]) BlocksAddress(netip.Addr) bool            { return false }
func (openGate[S]) AdmitPush(*portmux.Conn, string, S) error { return nil }

// screen is the transport's view of the Gate, in terms of node names and addresses.
type screen interface {
	blocksNode(name string) bool
	// blocksDatagram needs resolved to give the place of a node's address, as far as that is known.
	blocksDatagram(from netip.AddrPort, resolved func(address string) netip.AddrPort) bool
}

// NotifyAlive keeps a blocked member out of memberlist, which then neither probes it nor tells others of it.
// The table still learns the node's name, by which its datagrams are recognised.
func (t *table[S]) NotifyAlive(from *memberlist.Node) error {
	if t.admitsAsBefore(from) {
		return nil
	}
	var m meta[S]
	if parsed := json.Unmarshal(from.Meta, &m) == nil; !parsed || !t.gate.Blocks(m.Member) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.merge(from.Name, m)
	return errBlocked
}

// admitsAsBefore spares NotifyAlive the decoding of metadata that it knows, which is nearly all in an exchange of membership.
func (t *table[S]) admitsAsBefore(from *memberlist.Node) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[from.Name]
	return n != nil && bytes.Equal(n.encoded, from.Meta) && !t.gate.Blocks(n.Member)
}

func (t *table[S]) blocksNode(name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[name]
	return n != nil && t.gate.Blocks(n.Member)
}

// blocksDatagram goes by the source, since a datagram names no sender. A blocked member cannot silence a running one by
// claiming its address.
func (t *table[S]) blocksDatagram(from netip.AddrPort, resolved func(string) netip.AddrPort) bool {
	if t.gate.BlocksAddress(from.Addr()) {
		return true
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	isThere := func(blocked bool) bool {
		for name, n := range t.nodes {
			if t.gate.Blocks(n.Member) == blocked && (blocked || n.up()) && resolved(addressOf(name)) == from {
				return true
			}
		}
		return false
	}
	return isThere(true) && !isThere(false)
}
