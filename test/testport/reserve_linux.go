package testport

import (
	"errors"
	"os"
	"syscall"
)

// reserve keeps a TCP socket bound to the port, with SO_REUSEADDR, and never listens on it. By socket(7), a server that
// also sets SO_REUSEADDR, as Go's and nearly all others do, may then bind the port and listen. The kernel gives the port
// to no bind of port 0 and to no outgoing connection, and it refuses connections while no server listens.
func reserve() (port int, release func(), err error) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, nil, os.NewSyscallError("socket", err)
	}
	port, err = bindAnyPort(fd)
	if err == nil {
		err = checkUDP(port)
	}
	if err != nil {
		_ = syscall.Close(fd)
		return 0, nil, err
	}
	return port, func() { _ = syscall.Close(fd) }, nil
}

func loopback(port int) *syscall.SockaddrInet4 {
	return &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

func bindAnyPort(fd int) (int, error) {
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, os.NewSyscallError("setsockopt", err)
	}
	if err := syscall.Bind(fd, loopback(0)); err != nil {
		return 0, os.NewSyscallError("bind", err)
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, os.NewSyscallError("getsockname", err)
	}
	return bound.(*syscall.SockaddrInet4).Port, nil
}

// checkUDP fails if the UDP port of that number is in use. It cannot stay bound, since a node does not share its UDP port.
func checkUDP(port int) error {
	// A child that was forked while the socket is open would keep the port bound until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_DGRAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer syscall.Close(fd)
	err = syscall.Bind(fd, loopback(port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return errPortTaken
	}
	return os.NewSyscallError("bind", err)
}
