package portmux

import (
	"errors"
	"fmt"
	"net/netip"
)

// Blocked is the cause of a refusal by the far end's Gate.
const Blocked Cause = "blocked"

// Caller is what the caller of a stream says of itself. Older versions say nothing.
type Caller struct {
	QMID    string `json:"qmid,omitempty"`
	Standby bool   `json:"standby,omitempty"`
}

// Gate decides with whom this port has streams of one cluster, whatever their protocol. Its methods must not block.
// AdmitCaller and AdmitCalled may wrap conn.Conn, so as to learn when the stream is closed.
type Gate interface {
	// Caller is sent in the preamble of each stream that this port opens.
	Caller() Caller
	// AdmitCaller may refuse a stream from another port. Its error continues the sentence "the queue manager at ADDRESS ...".
	AdmitCaller(conn *Conn) error
	// AdmitCalled may refuse a stream that another port has accepted.
	AdmitCalled(address string, conn *Conn) error
	// BlockedBy reports that the Gate of another port has refused a stream.
	BlockedBy(refusal *RefusedError)
}

// Guard puts all the streams of a cluster through gate, until remove is called.
func (m *Mux) Guard(cluster string, gate Gate) (remove func(), err error) {
	remove, ok := register(m, m.gates, cluster, &gate)
	if !ok {
		return nil, fmt.Errorf("cluster %q is already served on %s", cluster, m.Addr())
	}
	return remove, nil
}

func (m *Mux) gateOf(cluster string) Gate {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if gate := m.gates[cluster]; gate != nil {
		return *gate
	}
	return openGate{}
}

// passGate ends a Dial, whose preamble was answered with err.
func passGate(gate Gate, address string, conn *Conn, err error) error {
	if refusal, ok := errors.AsType[*RefusedError](err); ok && refusal.Cause == Blocked {
		gate.BlockedBy(refusal)
	}
	if err != nil {
		return err
	}
	return gate.AdmitCalled(address, conn)
}

// RemoteIP returns the address of the other end, in the form that channel authentication records match.
func (c *Conn) RemoteIP() netip.Addr {
	remote, _ := netip.ParseAddrPort(c.RemoteAddr().String())
	return remote.Addr().Unmap().WithZone("")
}

// openGate stands for the gate of a cluster that has none.
type openGate struct{}

func (openGate) Caller() Caller                  { return Caller{} }
func (openGate) AdmitCaller(*Conn) error         { return nil }
func (openGate) AdmitCalled(string, *Conn) error { return nil }
func (openGate) BlockedBy(*RefusedError)         {}
