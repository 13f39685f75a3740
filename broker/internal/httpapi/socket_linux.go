package httpapi

import (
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
		})
	}
	return acknowledged, broken || err != nil
}
