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

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func asking(options message.Report) func(*message.Message) {
	return func(m *message.Message) { m.Report, m.ReplyToQueue, m.CorrelationID = options, "R", message.ID{9} }
}

func feedback(r *qmgrtest.Rig, name string) (codes []int32) {
	for _, m := range r.Messages(name) {
		codes = append(codes, m.Feedback)
	}
	return codes
}

func TestAReportCommitsWithItsEvent(t *testing.T) {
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

func TestAReportThatCannotGoHomeWaitsOrBecomesADeadLetter(t *testing.T) {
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

func TestAPoisonMessageIsMovedAsideOrAtLeastNotDelivered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q BOTHRESH=2 BOQNAME=ASIDE", "QLOCAL ASIDE")
		backOutTwice := func(body string) {
			r.Put("Q", text(body))
			in := r.Input("Q")
			r.Take(in, queue.Want{})[0].Failed().Release()
			r.SaveFailures()
			r = r.AfterPowerLoss()
			r.Take(r.Input("Q"), queue.Want{})[0].Lost(true).Release()
			if again := r.Take(r.Input("Q"), queue.Want{Wait: time.Second}); len(again) > 0 {
				t.Fatalf("%s came a third time", body)
			}
		}
		backOutTwice("a")
		r.Holds("ASIDE", "a")
		r.Set("QLOCAL ASIDE PUT=DISABLED")
		backOutTwice("b")
		if dead := r.Messages(object.DeadLetterQueue); len(dead) != 1 || dead[0].DeadLetter.Reason != reason.BackoutThresholdReached {
			t.Fatalf("the dead letters are %+v", dead)
		}
		r.Set("QMGR QM1 DEADQ=")
		backOutTwice("c")
		r.Set("QLOCAL ASIDE PUT=ENABLED")
		time.Sleep(time.Minute)
		r.Holds("ASIDE", "a c")
	})
}

func TestStreamQueueCopies(t *testing.T) {
	r := qmgrtest.New(t, "QM1", "QLOCAL Q STREAMQ=COPY", "QLOCAL COPY MAXDEPTH=1 STREAMQ=Q", "QLOCAL R")
	r.Put("Q", text("a", asking(message.ReportArrival)))
	r.Put("Q", text("b"))
	r.Set("QLOCAL Q STRMQOS=MUSTDUP")
	unit := r.Begin()
	refused(t, unit.PutTo(t.Context(), route.Address{Queue: "Q"}, text("c")), reason.QueueFull)
	must(t, unit.Commit())
	r.Holds("Q", "a b")
	r.Holds("COPY", "a")
	if r.Depth("R") != 1 || r.Messages("COPY")[0].Report != 0 {
		t.Fatalf("there are %d reports, and the copy is %+v", r.Depth("R"), r.Messages("COPY")[0])
	}
}

func member(group byte, sequence int32, last bool) *message.Message {
	return text(fmt.Sprintf("%c%d", group, sequence), func(m *message.Message) {
		m.GroupID, m.SequenceNumber, m.Flags = (message.ID{group}), sequence, message.FlagInGroup
		if last {
			m.Flags |= message.FlagLastInGroup
		}
	})
}

func TestAGroupIsTakenWholeAndInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		in, got := r.Input("Q"), make(chan string, 3)
		r.Put("Q", member('a', 3, true), member('b', 2, true), member('a', 1, false), member('b', 1, false), text("alone"))
		go func() {
			for range 3 {
				taken, _ := in.Take(t.Context(), qmgr.TakeOptions{WholeGroup: true, Want: queue.Want{Wait: time.Hour}})
				var bodies string
				for _, delivery := range taken {
					bodies += bodyOf(delivery.Message)
				}
				got <- bodies
			}
		}()
		time.Sleep(time.Minute)
		r.Put("Q", member('a', 2, false))
		if all := fmt.Sprint(<-got, " ", <-got, " ", <-got); all != "b1b2 alone a1a2a3" {
			t.Fatal(all)
		}
	})
}

type twoHosts struct{ route.NoClusters }

func (twoHosts) Instances(context.Context, string) ([]route.Candidate, error) {
	return []route.Candidate{{QMgr: "A", Channel: "A", BindOnGroup: true}, {QMgr: "B", Channel: "B", BindOnGroup: true}}, nil
}

func TestAGroupStaysWithItsInstanceAcrossARestart(t *testing.T) {
	r := qmgrtest.New(t, "QM1")
	r.UseDirectory(twoHosts{})
	r.Put("Q", member('a', 1, false), member('b', 1, false), member('a', 2, false))
	r = r.AfterPowerLoss()
	r.UseDirectory(twoHosts{})
	r.Put("Q", member('b', 2, true), member('a', 3, true), text("x"), text("y"))
	r.Holds(route.BacklogName("A"), "a1 a2 a3 x")
	r.Holds(route.BacklogName("B"), "b1 b2 y")
}

func TestADynamicQueueTakesAfterItsModel(t *testing.T) {
	r := qmgrtest.New(t, "QM1", "QMODEL KEEP DEFTYPE=PERMDYN MAXDEPTH=7", "QMODEL TEMP")
	kept, err := r.CreateDynamic("KEEP", "APP.*", "")
	must(t, err)
	_, err = r.CreateDynamic("TEMP", "MINE", "")
	must(t, err)
	_, err = r.CreateDynamic("TEMP", "MINE", "")
	refused(t, err, reason.ObjectAlreadyExists)
	r = r.AfterPowerLoss()
	if def, _ := r.Definition(object.Queues, kept.Name()); object.MaxDepth.Of(def) != 7 || !strings.HasPrefix(def.Name(), "APP.") {
		t.Fatalf("got %v", def)
	}
	refused(t, r.TryPut("MINE", text("x")), reason.UnknownObjectName)
}
