package presence

import (
	"testing"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
)

func start(t *testing.T, definitions ...string) *Tracker {
	r, peers := qmgrtest.New(t, "A", definitions...), peer.New(peer.Config{})
	tracker := Start(r.Manager, peers)
	t.Cleanup(peers.Close)
	t.Cleanup(tracker.Close)
	return tracker
}

func TestOnlyANameThatIsInUseIsWatched(t *testing.T) {
	tracker := start(t)
	wantLinks := func(when string, want int) {
		t.Helper()
		tracker.mu.Lock()
		defer tracker.mu.Unlock()
		if len(tracker.links) != want {
			t.Fatalf("%s, %d hosts are asked, not %d", when, len(tracker.links), want)
		}
	}
	hosts := []peer.Member{{QMID: "B"}, {QMID: "C"}} // They have no address, so nothing is dialled.
	view := tracker.Track("Q", hosts)
	wantLinks("before the first use", 0)
	view.Use()
	view.AwaitReports(t.Context())
	wantLinks("in use", 2)
	view = tracker.Track("Q", hosts[:1])
	tracker.forgetUnused()
	wantLinks("after a host has gone", 1)
	if !view.Current() || view.On("B") != route.ConsumersUnknown {
		t.Errorf("a host that cannot be asked has changed the view: %+v", view)
	}
	if tracker.forgetUnused() || view.Current() {
		t.Error("an unused name is still tracked")
	}
	wantLinks("when it is unused", 0)
}

func TestAHostReportsOnlyOnTheQueuesOfTheCallersCluster(t *testing.T) {
	tracker := start(t, "QLOCAL OURS CLUSTER=C TRIGGER=YES", "QLOCAL THEIRS CLUSTER=D TRIGGER=YES", "QLOCAL IDLE CLUSTER=C")
	r := &reporter{tracker: tracker, cluster: "C", watched: make(map[string]bool), due: make(map[string]bool)}
	r.apply(request{"OURS": true, "THEIRS": true, "IDLE": true, "MISSING": true})
	got := r.nextReport()
	if len(got) != 4 || !got["OURS"] || got["THEIRS"] || got["IDLE"] || got["MISSING"] {
		t.Errorf("got %v", got)
	}
}
