package qmgr_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// hosts is a cluster in which every name has the same instances.
type hosts struct {
	route.NoClusters
	candidates []route.Candidate
}

func (h *hosts) KnownInstances(string) []route.Candidate { return h.candidates }

func (h *hosts) Instances(context.Context, string) ([]route.Candidate, error) {
	return h.candidates, nil
}

func (h *hosts) edit(name string, change func(*route.Candidate)) {
	h.candidates = slices.Clone(h.candidates)
	for i := range h.candidates {
		if name == "*" || h.candidates[i].QMgr == name {
			change(&h.candidates[i])
		}
	}
}

func inCluster(r *qmgrtest.Rig, members ...string) *hosts {
	h := new(hosts)
	for _, name := range members {
		h.candidates = append(h.candidates, route.Candidate{QMgr: name, Channel: name, Cluster: "X", Local: name == r.Name(), Health: route.Ready})
	}
	r.UseDirectory(h)
	return h
}

func drains(c *route.Candidate) { c.Draining, c.Suspended = true, true }
func binds(c *route.Candidate)  { c.BindOnOpen = true }

func moveAll(t *testing.T, h *qmgr.Mover) (total int, err error) {
	t.Helper()
	for more := true; more; {
		var moved int
		moved, more, err = h.Step(t.Context())
		total += moved
	}
	return total, err
}

func TestAMoveMovesEverythingOnceAndKeepsGroupsTogether(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "A", "QLOCAL Q CLUSTER=X", "QLOCAL REPORTS")
	cluster := inCluster(r, "A", "B", "C")
	grouped := func(m *message.Message) { m.GroupID[0] = 1 }
	r.Put("Q", qmgrtest.Text("g1", grouped), qmgrtest.Text("g2", grouped), qmgrtest.Text("plain"),
		qmgrtest.Text("late", func(m *message.Message) { m.DeliverAt = time.Now().Add(time.Hour) }))
	in := r.Input("Q")
	taken := r.Take(in, queue.Want{Max: 2})
	taken[0].Failed().Release()
	taken[1].Release()
	r.Set("QLOCAL Q GET=DISABLED")
	h := qmgr.NewMover(r.Manager, "Q", route.Move{FromDraining: true})
	cluster.edit("A", drains)
	if moved, err := moveAll(t, h); moved != 4 || err != nil {
		t.Fatalf("moved %d: %v", moved, err)
	}
	r = r.AfterPowerLoss()
	r.Set("QLOCAL Q GET=ENABLED")
	r.Holds("Q", "")
	r.Holds(route.BacklogName("B"), "g1 g2 late")
	r.Holds(route.BacklogName("C"), "plain")

	b := qmgrtest.New(t, "B", "QLOCAL Q STREAMQ=COPIES", "QLOCAL COPIES")
	arriving, unit := r.Messages(route.BacklogName("B"))[0], b.Begin()
	arriving.Report, arriving.ReplyToQueue = message.ReportArrival, "COPIES"
	qmgrtest.Must(t, errors.Join(unit.Forward(t.Context(), route.Request{Address: route.Address{Queue: "Q"}}, arriving), unit.Commit()))
	if got := b.Messages("Q")[0]; got.BackoutCount != 1 || b.Depth("COPIES") != 0 {
		t.Errorf("it arrived with backout count %d, and made %d copies or reports", got.BackoutCount, b.Depth("COPIES"))
	}
	seen := r.Messages(route.BacklogName("B"))[1]
	qmgrtest.Must(t, errors.Join(unit.Forward(t.Context(), route.Request{Address: route.Address{Queue: "Q"}}, seen), unit.Commit()))
	b.AfterPowerLoss().HasBackoutCounts("Q", "1r 0r")
}

func TestAMoveKeepsOrderAndStaysJustAheadOfTheChannel(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "A", "QLOCAL Q CLUSTER=X")
	cluster := inCluster(r, "A", "B", "C")
	cluster.edit("*", binds)
	var sent []*message.Message
	for i := range 1500 {
		sent = append(sent, qmgrtest.Text(fmt.Sprint(i)))
	}
	r.Put("Q", sent...)
	cluster.edit("A", drains)
	h := qmgr.NewMover(r.Manager, "Q", route.Move{FromDraining: true})
	moved, err := moveAll(t, h)
	if !errors.Is(err, qmgr.ErrBacklogged) || r.Depth(route.BacklogName("B")) != moved || r.Depth("Q") != 1500-moved {
		t.Fatalf("moved %d: %v", moved, err)
	}
	_, err = r.Catalog.Clear(route.BacklogName("B"))
	qmgrtest.Must(t, err)
	if rest, err := moveAll(t, h); moved+rest != 1500 || err != nil || !strings.HasPrefix(r.Bodies(route.BacklogName("B")), fmt.Sprint(moved, moved+1)) {
		t.Fatalf("moved %d more: %v", rest, err)
	}
}

func TestABoundHandleLeavesADrainingMemberButNotASuspendedOne(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "A")
	cluster := inCluster(r, "B", "C")
	cluster.edit("*", binds)
	out, err := r.OpenOutput(t.Context(), route.Address{Queue: "Q"})
	qmgrtest.Must(t, err)
	put := func(body, boundTo string) {
		t.Helper()
		unit := r.Begin()
		qmgrtest.Must(t, errors.Join(unit.Put(t.Context(), out, qmgrtest.Text(body)), unit.Commit()))
		if got := r.Bindings.HandlesBoundTo(t.Context(), boundTo); got[route.Address{Queue: "Q"}] != 1 {
			t.Fatalf("after %s, bound to %s: %v", body, boundTo, got)
		}
	}
	put("1", "B")
	cluster.edit("B", func(c *route.Candidate) { c.Suspended = true })
	put("2", "B")
	cluster.edit("B", drains)
	if got := r.Bindings.HandlesBoundTo(t.Context(), "B"); len(got) != 0 {
		t.Errorf("an idle handle that would bind anew counts as bound: %v", got)
	}
	put("3", "C")
	cluster.edit("C", drains)
	put("4", "C")
	out.Close()
	if got := r.Bindings.HandlesBoundTo(t.Context(), "C"); len(got) != 0 {
		t.Errorf("a closed handle counts as bound: %v", got)
	}
	r.Holds(route.BacklogName("B"), "1 2")
	r.Holds(route.BacklogName("C"), "3 4")
}

func TestAnExplanationPredictsTheNextPutAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "A", "QALIAS IN TARGET=Q")
	inCluster(r, "B", "C", "D").edit("D", func(c *route.Candidate) { c.Suspended = true })
	for _, want := range []string{"B", "C", "B"} {
		for range 2 {
			var why route.Explanation
			next, err := r.Resolve(t.Context(), route.Request{Address: route.Address{Queue: "IN"}, Explain: &why})
			if err != nil || next.Member != want || len(why.Steps) != 3 || why.Verdicts[2].RemovedBy != route.BySuspension {
				t.Fatalf("want %s, got %+v, %+v, %v", want, next, why, err)
			}
		}
		r.Put("IN", qmgrtest.Text(want))
	}
	r.Holds(route.BacklogName("B"), "B B")
}
