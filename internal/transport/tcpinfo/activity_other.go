//go:build !linux

package tcpinfo

import "net"

// LastActivity is known only on Linux.
func LastActivity(net.Conn) Activity { return Activity{} }
