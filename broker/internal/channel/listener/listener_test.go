package listener

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/test/ferrytest"
)

var must = qmgrtest.Must

func TestWhereAListenerBinds(t *testing.T) {
	bound := []endpoint{{loopback, 2000}, {allInterfaces, 3000}}
	for _, c := range []struct {
		address      string
		port         int
		insecure     bool
		want, remark string // The remark is part of the note or of the error.
	}{
		{"", 0, false, "127.0.0.1:1414", "127.0.0.1 only"},
		{"", 0, true, "0.0.0.0:1414", ""},
		{"LOCALHOST", 5, false, "127.0.0.1:5", ""},
		{"::1", 5, false, "[::1]:5", ""},
		{"192.0.2.1", 5, true, "192.0.2.1:5", ""},
		{"192.0.2.1", 5, false, "", "insecure = true"},
		{"192.0.2.1", 2000, false, "", "insecure = true"},
		{"::", 5, false, "", "insecure = true"},
		{"mq.example", 5, false, "", "insecure = true"},
		{"localhost", 2000, false, "127.0.0.1:2000", ""},
		{"", 2000, true, "127.0.0.1:2000", "served already"},
		{"0.0.0.0", 2000, false, "127.0.0.1:2000", "served already"},
		{"127.0.0.2", 2000, false, "127.0.0.2:2000", ""},
		{"192.0.2.1", 3000, true, "0.0.0.0:3000", "on every address"},
		{"", 3000, true, "0.0.0.0:3000", ""},
	} {
		at, remark, err := chooseEndpoint(c.address, c.port, bound, c.insecure)
		got := at.String()
		if err != nil {
			got, remark = "", err.Error()
		}
		if got != c.want || !strings.Contains(remark, c.remark) || c.remark == "" && remark != "" {
			t.Errorf("%+v: got %q, %q", c, got, remark)
		}
	}
}

func TestListenersSharePortsAndLeaveTheQueueManagersOwn(t *testing.T) {
	rig := qmgrtest.Open(t, qmgrtest.Config("A", fakefs.New()))
	mux, err := portmux.Listen("127.0.0.1:0", nil)
	must(t, err)
	defer mux.Close()
	_, err = mux.Handle(portmux.Service{Protocol: portmux.Channel, Serve: func(conn *portmux.Conn) { _ = conn.Close() }})
	must(t, err)
	wantServed := func(port int, want bool) {
		t.Helper()
		conn, err := mux.Dial(t.Context(), endpoint{loopback, port}.String(), portmux.Preamble{Protocol: portmux.Channel})
		if err == nil {
			_ = conn.Close()
		}
		if (err == nil) != want {
			t.Fatalf("port %d: served should be %t: %v", port, want, err)
		}
	}
	wantError := func(err error, code reason.Code, words string) {
		t.Helper()
		if !errors.Is(err, code) || !strings.Contains(err.Error(), words) {
			t.Fatalf("got %v, want %d and %q", err, code, words)
		}
	}
	other, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer other.Close()
	own, extra := mux.Addr().Port, ferrytest.FreePort(t)
	rig.Set(fmt.Sprint("LISTENER OWN CONTROL=QMGR PORT=", own), fmt.Sprint("LISTENER ONE CONTROL=STARTONLY IPADDR=127.0.0.1 PORT=", extra),
		fmt.Sprint("LISTENER TWO IPADDR=127.0.0.1 PORT=", extra),
		fmt.Sprint("LISTENER BUSY CONTROL=QMGR IPADDR=127.0.0.1 PORT=", other.Addr().(*net.TCPAddr).Port))

	m, err := Open(Config{QMgr: rig.Manager, Mux: mux})
	must(t, err)
	if got := m.Statuses(); len(got) != 2 || got[0].Name != "ONE" || got[0].Port != extra || got[1].Name != "OWN" {
		t.Fatalf("got %+v", got)
	}
	wantError(m.Start("BUSY"), reason.ListenerNotStarted, "the port is in use")
	wantError(m.Start("ONE"), reason.ListenerRunning, "ONE")
	wantError(m.CheckDelete("ONE"), reason.ListenerRunning, "STOP LISTENER")
	wantError(m.Stop("TWO"), reason.ListenerStopped, "TWO")
	wantError(m.Start("NONE"), reason.UnknownObjectName, "NONE")

	must(t, errors.Join(m.Start("TWO"), m.Stop("ONE"), m.Stop("OWN"), m.CheckDelete("ONE")))
	wantServed(own, true)
	wantServed(extra, true)
	must(t, m.Stop("TWO"))
	wantServed(extra, false)
	must(t, m.Start("TWO"))
	wantServed(extra, true)
	must(t, m.Close())
	wantServed(extra, false)
	wantServed(own, true)
}
