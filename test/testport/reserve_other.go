//go:build !linux

package testport

import (
	"net"
	"sync"
)

// reserved holds the ports that this process has handed out.
var reserved sync.Map

// reserve asks the kernel for a port, and closes it again. Another process may get it while no server listens on it.
func reserve() (port int, release func(), err error) {
	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, nil, err
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", tcp.Addr().String())
	if err != nil {
		return 0, nil, errPortTaken
	}
	defer udp.Close()
	port = tcp.Addr().(*net.TCPAddr).Port
	if _, taken := reserved.LoadOrStore(port, true); taken {
		return 0, nil, errPortTaken
	}
	return port, func() { reserved.Delete(port) }, nil
}
