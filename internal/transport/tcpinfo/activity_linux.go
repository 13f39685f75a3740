package tcpinfo

import (
	"crypto/tls"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// LastActivity returns the peer's last activity. Call it before closing the connection.
func LastActivity(conn net.Conn) (last Activity) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return Activity{}
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return Activity{}
	}
	_ = raw.Control(func(fd uintptr) { // If it fails, it has not called the function.
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			silence := time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
			last.at = time.Now().Add(-silence)
		}
	})
	return last
}
