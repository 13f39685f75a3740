package portmux

import (
	"bytes"
	"fmt"
	"net/netip"
)

const maxDatagram = 64 << 10

// DatagramFunc receives a payload, which it may keep. It runs on the port's only reader, so it must not block.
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
	packet := make([]byte, 0, headerSize+len(cluster)+len(payload))
	packet = append(append(packet, magic...), frameFormat, byte(len(cluster)))
	_, err := m.udp.WriteToUDPAddrPort(m.seal(append(packet, cluster...), payload), to)
	return err
}

func (m *Mux) readDatagrams() {
	buffer := make([]byte, maxDatagram)
	for {
		n, from, err := m.udp.ReadFromUDPAddrPort(buffer)
		if err != nil {
			if !m.pauseAfterError(m.ctx, "cannot read a datagram", err) {
				return
			}
			continue
		}
		cluster, payload, ok := splitDatagram(buffer[:n])
		if !ok {
			m.log.warn("dropped a datagram that is not Ferry's; this UDP port is for gossip between queue managers", "from", from.String())
			continue
		}
		m.mu.RLock()
		receive := m.receivers[string(cluster)]
		m.mu.RUnlock()
		if payload, ok = m.unseal(buffer[:n-len(payload)], payload); !ok {
			m.log.warn("dropped gossip that no key opens; every member needs the same gossip keys", "from", from.String())
		} else if receive != nil {
			(*receive)(payload, from)
		}
	}
}

func splitDatagram(packet []byte) (cluster, payload []byte, ok bool) {
	rest, ok := bytes.CutPrefix(packet, []byte(magic))
	if !ok || len(rest) < 2 || rest[0] != frameFormat || len(rest)-2 < int(rest[1]) {
		return nil, nil, false
	}
	end := 2 + int(rest[1])
	return rest[2:end], rest[end:], true
}
