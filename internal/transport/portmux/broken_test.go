package portmux

import (
	"testing"

	"github.com/ferrymq/ferry/test/testwait"
)

func TestAPortThatBreaksSaysSo(t *testing.T) {
	t.Parallel()
	m, err := Listen("127.0.0.1:0", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	_ = m.tcp.Close()
	if err := testwait.Receive(t, m.Failed()); !Broken(err) {
		t.Fatalf("got %v", err)
	}
}
