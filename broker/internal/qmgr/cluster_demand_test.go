package qmgr_test

import (
	"context"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/test/testwait"
)

// memberB is a cluster with one other member.
type memberB struct{ route.NoClusters }

func (memberB) QMgrs(context.Context, string) ([]route.Candidate, error) {
	return []route.Candidate{{QMgr: "B", Channel: "B", Cluster: "X", Health: route.Ready}}, nil
}

func TestAHandoverIsTakenBackUnlessItIsInDoubt(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "A", "QLOCAL Q CLUSTER=X STREAMQ=COPIES", "QLOCAL COPIES", "QLOCAL REPORTS")
	r.UseDirectory(memberB{})
	reports := func(m *message.Message) {
		m.Report, m.ReplyToQueue = message.ReportArrival|message.ReportDelivery, "REPORTS"
	}
	r.Put("Q", qmgrtest.Text("sent"), qmgrtest.Text("failed", reports))
	in := r.Input("Q")
	taken := r.Take(in, queue.Want{Max: 2})
	taken[1].Failed().Release()
	taken[0].Release()

	committed := make(chan *qmgr.HandedOver, 1)
	handover := qmgr.NewHandover(r.Manager, route.Address{Queue: "Q", QMgr: "B"})
	qmgrtest.Must(t, handover.Submit(t.Context(), r.Take(in, queue.Want{Max: 2}), &message.Drawn{Host: "A"}, func(batch *qmgr.HandedOver, err error) {
		if err != nil {
			t.Error(err)
		}
		committed <- batch
	}))
	batch, backlog := testwait.Receive(t, committed), route.BacklogName("B")
	r.Holds(backlog, "sent failed")
	inDoubt := r.Take(r.Input(backlog), queue.Want{})
	qmgrtest.Must(t, batch.TakeBack(t.Context(), "Q"))
	if !batch.Waiting() {
		t.Error("a message in doubt counts as settled")
	}
	qmgr.Release(inDoubt)

	r = r.AfterPowerLoss()
	r.Holds(backlog, "sent")
	if back := r.Messages("Q"); len(back) != 1 || back[0].BackoutCount != 1 || back[0].Drawn != nil || back[0].Addressed() {
		t.Errorf("the queue has %+v", back)
	}
	if reports, copies := r.Depth("REPORTS"), r.Depth("COPIES"); reports != 1 || copies != 2 {
		t.Errorf("there are %d reports and %d copies", reports, copies)
	}
}
