package auth

import (
	"io"
	"net"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/transport/osuser"
)

// The node's own user may time out while the node is busy, and must not be told to turn the check off.
func TestACallerThatHasGivenUpIsNotTakenForAStranger(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	caller, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	caller.Close()
	served, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer served.Close()
	_, _ = io.ReadAll(served)
	a := &Authority{osUsers: osuser.NewGate(nil)} // It has no logger, since it must log nothing.
	if err := a.admitOSUser(Door{}, osuser.PeerOf(served)); err == nil || strings.Contains(err.Error(), "insecure") {
		t.Errorf("got %v", err)
	}
}
