// Package netlab makes hosts for tests: network namespaces, joined by a bridge. It needs root, ip and nsenter.
package netlab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// The ports of a node on a Host. Every port is free in a new namespace, and these lie below the range that the kernel gives
// to outgoing connections, so nothing takes them while the node is down.
const (
	Port     = 21414
	HTTPPort = 29080
	AMQPPort = 25672
)

// Namespace is an unnamed network namespace. An idle process keeps it alive. That process reads from a pipe, so it ends
// with the test process even if that is killed.
type Namespace struct {
	tb  testing.TB
	pid int // Of a process in the namespace.
}

// New makes a namespace that has only loopback.
func New(tb testing.TB) Namespace {
	tb.Helper()
	idle := exec.Command("cat")
	idle.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
	stdin, err := idle.StdinPipe()
	if err == nil {
		err = idle.Start()
	}
	if err != nil {
		tb.Fatalf("cannot make a network namespace; run this test as root: %v", err)
	}
	tb.Cleanup(func() {
		_ = stdin.Close()
		_ = idle.Wait()
	})
	ns := Namespace{tb, idle.Process.Pid}
	ns.Must("ip link set lo up")
	return ns
}

// Own returns this process's namespace, which must have been made for the test.
func Own(tb testing.TB) Namespace { return Namespace{tb, os.Getpid()} }

// Wrapper returns the prefix that makes a command run inside the namespace.
func (ns Namespace) Wrapper() []string {
	return []string{"nsenter", "--target", strconv.Itoa(ns.pid), "--net"}
}

// Run splits a command at its blanks, and runs it inside the namespace.
func (ns Namespace) Run(format string, args ...any) error {
	line := append(ns.Wrapper(), strings.Fields(fmt.Sprintf(format, args...))...)
	if output, err := exec.Command(line[0], line[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(line, " "), err, output)
	}
	return nil
}

// Must is Run for a command that has to succeed.
func (ns Namespace) Must(format string, args ...any) {
	ns.tb.Helper()
	if err := ns.Run(format, args...); err != nil {
		ns.tb.Fatal(err)
	}
}

// Host is a namespace on the bridge.
type Host struct {
	Namespace
	Address string
}

// BridgeAddress is the address of the namespace that has the bridge.
const BridgeAddress = "192.0.2.254"

// Bridge makes hosts that can reach each other and ns, and nothing else.
func (ns Namespace) Bridge(size int) []Host {
	ns.tb.Helper()
	ns.Must("ip link add name hub type bridge")
	ns.Must("ip address add %s/24 dev hub", BridgeAddress)
	ns.Must("ip link set hub up")
	hosts := make([]Host, size)
	for i := range hosts {
		h := Host{New(ns.tb), fmt.Sprint("192.0.2.", i+1)}
		ns.Must("ip link add name port%d type veth peer name eth0 netns %d", i, h.pid)
		ns.Must("ip link set port%d master hub up", i)
		h.Must("ip address add %s/24 dev eth0", h.Address)
		h.Must("ip link set eth0 up")
		hosts[i] = h
	}
	return hosts
}

// Dial connects from the host's address.
func (h Host) Dial(address string) *net.TCPConn {
	h.tb.Helper()
	namespace, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", h.pid))
	if err != nil {
		h.tb.Fatal(err)
	}
	defer namespace.Close()
	var conn net.Conn
	var dialling sync.WaitGroup
	dialling.Go(func() {
		runtime.LockOSThread() // It stays locked, so the thread ends with the goroutine.
		if err = unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err == nil {
			conn, err = net.Dial("tcp", address)
		}
	})
	dialling.Wait()
	if err != nil {
		h.tb.Fatal(err)
	}
	h.tb.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}
