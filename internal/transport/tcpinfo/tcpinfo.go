// Package tcpinfo tells a peer that was gone before something was sent to it from one that ended afterwards.
//
// A machine that restarts or is cut off leaves its connections looking open. It acknowledges nothing that is sent on
// them, whereas the TCP of a program that fails on what it has read does.
package tcpinfo

import (
	"crypto/tls"
	"net"
	"time"
)

// margin covers the kernel's coarse clock.
const margin = 100 * time.Millisecond

// Heard is when a peer's TCP last sent data or an acknowledgement. A reset does not count. The zero value is unknown.
type Heard struct{ at time.Time }

// LastHeard must be called before the connection is closed. It works only on Linux.
func LastHeard(conn net.Conn) Heard {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	silence, known := silenceOf(conn)
	if !known {
		return Heard{}
	}
	return Heard{time.Now().Add(-silence)}
}

// Missed reports that the peer has been silent since before that time, and so has shown no sign of what was sent then.
func (h Heard) Missed(sent time.Time) bool { return !h.at.IsZero() && sent.Sub(h.at) > margin }
