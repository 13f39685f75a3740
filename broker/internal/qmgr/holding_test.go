package qmgr_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

var holdingOfQ = catalog.HoldingName("Q")

// namedHosts also finds its members by name.
type namedHosts struct{ *hosts }

func (h namedHosts) QMgrs(_ context.Context, name string) ([]route.Candidate, error) {
	for i := range h.candidates {
		if h.candidates[i].QMgr == name {
			return h.candidates[i : i+1], nil
		}
	}
	return nil, nil
}

func drawnFrom(host string, backoutLimit int) func(*message.Message) {
	return func(m *message.Message) {
		m.Drawn, m.Moves, m.Addressing = &message.Drawn{Host: host, BackoutLimit: backoutLimit}, 1, message.ToQueue
	}
}

// arrive forwards messages for Q as a channel to the rig does.
func arrive(r *qmgrtest.Rig, messages ...*message.Message) {
	r.TB.Helper()
	unit := r.BeginUnlimited()
	for _, m := range messages {
		r.FillDescriptor(&m.Descriptor)
		qmgrtest.Must(r.TB, unit.Forward(r.TB.Context(), route.Request{Address: route.Address{Queue: "Q", QMgr: r.Name()}, FromCluster: true}, m))
	}
	qmgrtest.Must(r.TB, unit.Commit())
}

func openHolding(r *qmgrtest.Rig) *qmgr.Input {
	r.TB.Helper()
	in, err := r.OpenHolding("Q", "Q", qmgr.InputOptions{})
	qmgrtest.Must(r.TB, err)
	return in
}

func handBackAll(r *qmgrtest.Rig, to qmgr.HandBack) error {
	to.Queue = "Q"
	return r.HandBack(r.TB.Context(), to, r.Catalog.Find(object.Queues, holdingOfQ).Queue.Unheld(100))
}

func TestEveryClusterQueueHasItsOwnHoldingQueue(t *testing.T) {
	t.Parallel()
	r, seen := qmgrtest.New(t, "G"), map[string]bool{}
	for _, name := range []string{"Q", strings.Repeat("L", 27), strings.Repeat("L", 28), strings.Repeat("L", 47) + "1", strings.Repeat("L", 47) + "2"} {
		local, err := r.Catalog.Holding(name)
		qmgrtest.Must(t, err)
		if held, _ := catalog.HeldFor(local.Definition); held != name || seen[local.Definition.Name()] {
			t.Errorf("%s, the holding queue of %s, is for %s", local.Definition, name, held)
		}
		seen[local.Definition.Name()] = true
	}
}

func TestOnlyTheQueueManagerDefinesAndFillsAHoldingQueue(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "G", "QALIAS SNEAK TARGET="+holdingOfQ)
	arrive(r, qmgrtest.Text("1", drawnFrom("A", 0)))
	for _, name := range []string{holdingOfQ, "SNEAK"} {
		if err := r.TryPut(name, qmgrtest.Text("forged")); !errors.Is(err, reason.NotAuthorized) {
			t.Errorf("a put to %s: %v", name, err)
		}
	}
	if err := r.Catalog.Alter(object.Queues, holdingOfQ, func(def object.Definition) object.Definition { return object.MaxDepth.With(def, 1) }); err == nil {
		t.Error("a holding queue was altered")
	}
	if err := r.Catalog.Define(object.New(object.QLocal, catalog.HoldingName("OTHER"))); err == nil {
		t.Error("a holding queue's name was taken")
	}
	r.AfterPowerLoss().Holds(holdingOfQ, "1")
}

func TestAHandBackPrefersTheHostThatAMessageCameFrom(t *testing.T) {
	t.Parallel()
	addressed := func(m *message.Message) { m.Addressing = message.ToQMgr }
	for name, c := range map[string]struct {
		to              qmgr.HandBack
		a, b            route.Health
		onA, onB, stays string
	}{
		"it is ready":          {to: qmgr.HandBack{Ready: []string{"A", "B"}}, a: route.Ready, b: route.Ready, onA: "1 reply 2"},
		"it is down":           {to: qmgr.HandBack{Ready: []string{"B"}, Down: []string{"A"}}, a: route.Failing, b: route.Ready, onA: "reply", onB: "1 2"},
		"it drains":            {to: qmgr.HandBack{Ready: []string{"B"}, Draining: []string{"A"}}, a: route.Ready, b: route.Ready, onB: "1 reply 2"},
		"it drains, no other":  {to: qmgr.HandBack{Draining: []string{"A"}, Down: []string{"B"}}, a: route.Ready, b: route.Failing, onA: "1 reply 2"},
		"nobody can take them": {to: qmgr.HandBack{Down: []string{"B"}}, a: route.Failing, b: route.Failing, stays: "1 reply 2"},
	} {
		t.Run(name, func(t *testing.T) {
			r := qmgrtest.New(t, "G")
			cluster := inCluster(r, "A", "B")
			r.UseDirectory(namedHosts{cluster})
			cluster.edit("A", func(a *route.Candidate) { a.Health, a.Draining = c.a, c.to.Draining != nil })
			cluster.edit("B", func(b *route.Candidate) { b.Health = c.b })
			qmgrtest.Must(t, errors.Join(r.Catalog.EnsureBacklog("A"), r.Catalog.EnsureBacklog("B")))
			arrive(r, qmgrtest.Text("1", drawnFrom("A", 0)), qmgrtest.Text("reply", drawnFrom("A", 0), addressed), qmgrtest.Text("2", drawnFrom("A", 0)))
			if err := handBackAll(r, c.to); (err != nil) != (c.stays != "") {
				t.Errorf("the hand-back: %v", err)
			}
			r = r.AfterPowerLoss()
			r.Holds(route.BacklogName("A"), c.onA)
			r.Holds(route.BacklogName("B"), c.onB)
			r.Holds(holdingOfQ, c.stays)
		})
	}
}

func TestAMessageReturnsToItsHostAsAfterABackout(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "A", "QLOCAL Q CLUSTER=X PUT=DISABLED CLWLUSEQ=ANY STREAMQ=COPIES", "QLOCAL COPIES")
	inCluster(r, "A", "B")
	arrive(r, qmgrtest.Text("1", drawnFrom("A", 0), func(m *message.Message) {
		m.Transmission = &message.Transmission{Queue: "Q", QMgr: "A", History: message.History{Backouts: 2, Redelivered: true}}
	}))
	if back := r.Messages("Q"); len(back) != 1 || back[0].Drawn != nil || back[0].BackoutCount != 2 {
		t.Fatalf("on the queue: %+v", back)
	}
	r.Holds("COPIES", "")
}

func TestAHoldingQueueWithholdsWhatHasReachedItsHostsThreshold(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "G")
	arrive(r, qmgrtest.Text("strict", drawnFrom("A", 1)), qmgrtest.Text("lenient", drawnFrom("B", 2)))
	in := openHolding(r)
	queue.ReleaseFailed(qmgr.HoldsOf(r.Take(in, queue.Want{Max: 2})))
	for _, wholeGroup := range []bool{false, true} {
		taken, err := in.Take(t.Context(), qmgr.TakeOptions{Want: queue.Want{Max: 2}, WholeGroup: wholeGroup})
		if err != nil || len(taken) != 1 || qmgrtest.Body(taken[0].Message) != "lenient" {
			t.Fatalf("took %+v, %v", taken, err)
		}
		qmgr.Release(taken)
	}
}

func TestASuspectIsStillOneWhenItIsDrawnAgain(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "G")
	r.UseDirectory(namedHosts{inCluster(r, "A")})
	arrive(r, qmgrtest.Text("1", drawnFrom("A", 0)), qmgrtest.Text("2", drawnFrom("A", 0)))
	in := openHolding(r)
	queue.ReleaseLost(qmgr.HoldsOf(r.Take(in, queue.Want{Max: 2})))
	qmgrtest.Must(t, handBackAll(r, qmgr.HandBack{Ready: []string{"A"}}))
	arrive(r, r.Messages(route.BacklogName("A"))...)
	if taken := r.Take(in, queue.Want{Max: 2}); len(taken) != 1 || taken[0].Losses() != 1 {
		t.Fatalf("took %+v, want the first suspect alone", taken)
	}
}
