package raftfsm

import (
	"errors"
	"io/fs"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

func TestStoresAndTheirIdentity(t *testing.T) {
	t.Parallel()
	mux, err := portmux.Listen("127.0.0.1:0", nil)
	mustDo(t, err)
	defer mux.Close()
	config := Config{
		Cluster: "C", Dir: t.TempDir(), QMID: "QM/1", Mux: mux, Logger: hclog.NewNullLogger(),
		ElectionTimeout: time.Second, SnapshotEntries: 100, Resolve: func(VoterID) string { return "" }, OnChange: func() {},
	}
	group := NewGroup(1)
	node, err := Bootstrap(config, group, publish("A", 1, 1, "", "Q"))
	mustDo(t, err)
	voter := node.Status().ID
	mustDo(t, node.Close())
	node, err = Open(config)
	mustDo(t, err)
	if got := show(node.State()); got != "A[Q]" || node.Status().ID != voter || voter.QMID() != config.QMID {
		t.Errorf("reopened as %s with %q, want %s", node.Status().ID, got, voter)
	}

	for _, call := range []struct {
		group    Group
		voter    VoterID
		admitted bool
	}{{group, voter, true}, {NewGroup(1), voter, false}, {group, newVoterID(config.QMID, ""), false}} {
		conn, err := mux.Dial(t.Context(), mux.Addr().String(), portmux.Preamble{Protocol: portmux.Raft, Cluster: "C", Group: call.group.String(), Voter: string(call.voter)})
		if err == nil {
			conn.Close()
		}
		if (err == nil) != call.admitted {
			t.Errorf("%+v gave %v", call, err)
		}
	}

	mustDo(t, node.Close())
	mustDo(t, Erase(config.Dir))
	if _, err := Open(config); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("opening erased stores gave %v", err)
	}
}
