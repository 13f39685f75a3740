package broker

import (
	"net/netip"
	"time"

	"github.com/ferrymq/ferry/broker/internal/admin"
)

// describeNode returns what DISPLAY shows of the process. Its ports serve the queue manager from this moment.
func (b *Broker) describeNode() admin.Node {
	node := admin.Node{Version: Version(), Replicated: b.standby != nil, Started: time.Now()}
	add := func(protocol, description, bound string) {
		if address, err := netip.ParseAddrPort(bound); err == nil { // A door that is off has no address.
			node.Ports = append(node.Ports, admin.Port{Name: "SYSTEM.LISTENER." + protocol, Description: description, Address: address})
		}
	}
	add("TCP", "The port for other queue managers", b.mux.Addr().String())
	for _, d := range b.doors {
		add(d.name, "The port for "+d.name+" clients", d.addr)
	}
	return node
}
