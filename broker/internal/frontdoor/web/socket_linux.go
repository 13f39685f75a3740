package web

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// progress reports whether the client's TCP has acknowledged all that was written, and whether the connection is broken.
func (s *socket) progress() (acknowledged, broken bool) {
	conn, ok := s.Conn.(syscall.Conn)
	if !ok {
		return true, s.reset.Load()
	}
	raw, err := conn.SyscallConn()
	if err == nil {
		err = raw.Control(func(fd uintptr) {
			pending, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQ) // A reset leaves this count as it was.
			acknowledged = err == nil && pending == 0
			_, err = unix.Getpeername(int(fd))
			broken = err != nil
			if !acknowledged && !broken && !s.closed.Load() && s.isLoopback() {
				// What is sent within one machine has arrived, though its acknowledgement may be delayed by 40 ms.
				unsent, err := unix.IoctlGetInt(int(fd), unix.SIOCOUTQNSD)
				acknowledged = err == nil && unsent == 0
			}
		})
	}
	return acknowledged, broken || err != nil
}

func (s *socket) isLoopback() bool {
	peer, ok := s.RemoteAddr().(*net.TCPAddr)
	return ok && peer.IP.IsLoopback()
}
