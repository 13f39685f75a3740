package qmgr_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func feedback(r *qmgrtest.Rig, name string) (codes []int32) {
	for _, m := range r.Messages(name) {
		codes = append(codes, m.Feedback)
	}
	return codes
}

func TestAReportCommitsWithItsEvent(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q", "QLOCAL R", "QMGR QM1 MAXUMSGS=1")
	unit, in := r.Begin(), r.Input("Q")
	put := func() error {
		return unit.PutTo(t.Context(), route.Address{Queue: "Q"}, text("x", asking(message.ReportArrival|message.ReportDelivery)))
	}
	get := func() error { return unit.Consume(r.Take(in, queue.Want{})[0]) }
	var want []int32
	for i, event := range []func() error{put, get} {
		must(t, event())
		unit.Backout()
		must(t, errors.Join(event(), unit.Commit()))
		want = append(want, []int32{259, 260}[i])
		if fmt.Sprint(feedback(r.AfterPowerLoss(), "R")) != fmt.Sprint(want) {
			t.Fatalf("the reports are %v, want %v", feedback(r, "R"), want)
		}
	}
}

func TestReportOptionsShapeTheReport(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q", "QLOCAL R")
	body := strings.Repeat("€", 50)
	for options, wantBody := range map[message.Report]string{0x100: "", 0x300: body[:99], 0x700: body, 0x100 | 0x80 | 0x40: ""} {
		sent := text(body, asking(options), priority(6))
		r.Put("Q", sent)
		got := r.Take(r.Input("R"), queue.Want{})[0].Message
		passed := options&message.ReportPassMessageID != 0
		if bodyOf(got) != wantBody || got.Type != message.TypeReport || got.Priority != 6 || got.Report != 0 ||
			(got.MessageID == sent.MessageID) != passed || (got.CorrelationID == sent.CorrelationID) != passed || (got.CorrelationID == sent.MessageID) == passed {
			t.Errorf("options %#x gave %+v", options, got)
		}
	}
}

// absentCluster cannot be asked until it is told that it knows nothing.
type absentCluster struct {
	route.NoClusters
	answers atomic.Bool
}

func (c *absentCluster) QMgrs(context.Context, string) ([]route.Candidate, error) {
	if c.answers.Load() {
		return []route.Candidate{{QMgr: "FAR", Channel: "TO.FAR", Health: route.Ready}}, nil
	}
	return nil, reason.Errorf(reason.ClusterResolutionError, "nobody answers")
}

func TestAReportThatCannotBeRoutedWaitsOrBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		cluster := new(absentCluster)
		r.UseDirectory(cluster)
		r.Put("Q", text("a", asking(message.ReportArrival)), text("b", asking(message.ReportArrival), func(m *message.Message) { m.ReplyToQMgr = "FAR" }))
		time.Sleep(time.Minute)
		cluster.answers.Store(true)
		time.Sleep(2 * time.Second)
		r.Holds("Q", "a b")
		if dead, sent := feedback(r, object.DeadLetterQueue), feedback(r, route.BacklogName("TO.FAR")); len(dead) != 1 || len(sent) != 1 {
			t.Fatalf("the dead letters are %v, and %v are on their way", dead, sent)
		}
	})
}

func TestExpiryIsReportedAfterARestartToo(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL FAR USAGE=XMITQ", "QLOCAL R")
		r.Put("Q@FAR", text("x", asking(0xe00000), func(m *message.Message) { m.Expires = time.Now().Add(time.Hour) }))
		r = r.AfterPowerLoss()
		time.Sleep(time.Hour + time.Second)
		r.Holds("R", "x")
		if feedback(r, "R")[0] != message.FeedbackExpiry || r.Depth("FAR") != 0 {
			t.Fatalf("got %v, and %d are left", feedback(r, "R"), r.Depth("FAR"))
		}
	})
}
