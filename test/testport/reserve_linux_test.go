package testport

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"
)

func TestAPortStaysReservedBetweenServers(t *testing.T) {
	port, release, err := Reserve()
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	address := fmt.Sprint("127.0.0.1:", port)
	for range 2 {
		if err := bindExclusively(t, port); !errors.Is(err, syscall.EADDRINUSE) {
			t.Fatalf("with no server, an exclusive bind gives %v", err)
		}
		if _, err := net.Dial("tcp", address); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("with no server, a connection gives %v", err)
		}
		server, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		server.Close()
	}
}

// bindExclusively binds the port without SO_REUSEADDR, which fails if any socket has it.
func bindExclusively(t *testing.T, port int) error {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer syscall.Close(fd)
	return syscall.Bind(fd, loopback(port))
}
