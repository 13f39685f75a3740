package portmux

import (
	"bytes"
	"fmt"
	"net/netip"
)

const maxDatagram = 64 << 10

// DatagramFunc receives a payload, which it may keep. It may run on the port's only reader, so it must not block.
type DatagramFunc func(payload []byte, from netip.AddrPort)

// HandleDatagrams routes a cluster's datagrams to receive until remove is called.
func (m *Mux) HandleDatagrams(cluster string, receive DatagramFunc) (remove func(), err error) {
	remove, ok := register(m, m.receivers, cluster, &receive)
	if !ok {
		return nil, fmt.Errorf("datagrams of cluster %q are already handled on %s", cluster, m.Addr())
	}
	return remove, nil
}

// SetDatagramFilter makes SendDatagram drop, as a firewall would, whatever allow rejects. Nil allows everything.
func (m *Mux) SetDatagramFilter(allow func(to netip.AddrPort) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.filter = allow
}

// SendDatagram sends payload to the cluster's handler at another port.
func (m *Mux) SendDatagram(to netip.AddrPort, cluster string, payload []byte) error {
	if len(cluster) > maxCluster {
		return fmt.Errorf("a cluster name of %d bytes is over the limit of %d", len(cluster), maxCluster)
	}
	m.mu.RLock()
	allow := m.filter
	m.mu.RUnlock()
	if allow != nil && !allow(to) {
		return nil
	}
	if m.localKeys != nil {
		return m.localKeys.send(to, cluster, payload)
	}
	return m.writeDatagram(to, m.seal(datagramHeader(frameFormat, cluster), payload))
}

func datagramHeader(format byte, cluster string) []byte {
	return append(append([]byte(magic), format, byte(len(cluster))), cluster...)
}

func (m *Mux) writeDatagram(to netip.AddrPort, packet []byte) error {
	_, err := m.udp.WriteToUDPAddrPort(packet, to)
	return err
}

func (m *Mux) readDatagrams() {
	buffer := make([]byte, maxDatagram)
	for {
		n, from, err := m.udp.ReadFromUDPAddrPort(buffer)
		if err == nil {
			m.receiveDatagram(buffer[:n], from)
		} else if !m.pauseAfterError(m.ctx, "cannot read a datagram", err) {
			return
		}
	}
}

func (m *Mux) receiveDatagram(packet []byte, from netip.AddrPort) {
	cluster, payload, ok := splitDatagram(packet)
	if !ok {
		m.log.warn("dropped a datagram that is not Ferry's; this UDP port is for gossip between queue managers", "from", from.String())
		return
	}
	m.mu.RLock()
	receive := m.receivers[string(cluster)]
	m.mu.RUnlock()
	header := len(packet) - len(payload)
	if packet[len(magic)] == localFormat {
		m.receiveLocal(packet, header, from, receive)
		return
	}
	payload, ok = m.unseal(packet[:header], payload)
	switch {
	case !ok:
		m.log.warn("dropped gossip that no key opens; every member needs the same gossip keys", "from", from.String())
	case receive == nil:
	case m.localKeys != nil:
		m.localKeys.admitPlain(from, func() { (*receive)(payload, from) })
	default:
		(*receive)(payload, from)
	}
}

// receiveLocal logs nothing about a datagram that it cannot open, since those are usual just after a restart.
func (m *Mux) receiveLocal(packet []byte, header int, from netip.AddrPort, receive *DatagramFunc) {
	if m.localKeys == nil {
		return
	}
	if payload, ok := m.localKeys.open(from, packet, header); ok && receive != nil {
		(*receive)(payload, from)
	}
}

func splitDatagram(packet []byte) (cluster, payload []byte, ok bool) {
	rest, ok := bytes.CutPrefix(packet, []byte(magic))
	if !ok || len(rest) < 2 || rest[0] != frameFormat && rest[0] != localFormat || len(rest)-2 < int(rest[1]) {
		return nil, nil, false
	}
	end := 2 + int(rest[1])
	return rest[2:end], rest[end:], true
}
