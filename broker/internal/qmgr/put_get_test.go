package qmgr_test

import (
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func TestOrderIsByPriorityUnlessFIFO(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL P", "QLOCAL F MSGDLVSQ=FIFO")
	for _, name := range []string{"P", "F"} {
		r.Put(name, text("a", priority(1)), text("b", priority(9), volatile), text("c", priority(1), volatile), text("d", priority(9)))
	}
	r.Holds("P", "b d a c")
	r.Holds("F", "a b c d")
	r = r.AfterPowerLoss()
	r.Holds("P", "d a")
	r.Holds("F", "a d")
}

func TestEveryDescriptorFieldSurvivesARestart(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	sent := text("x")
	soon := time.UnixMilli(time.Now().Add(time.Hour).UnixMilli())
	sent.Descriptor = message.Descriptor{
		Type: message.TypeRequest, Report: 0x100, Feedback: -7, Expires: soon, DeliverAt: time.UnixMilli(5), Encoding: 546, CCSID: 1208,
		Format: "MQSTR", Priority: 3, Persistence: message.Persistent, MessageID: message.ID{1}, CorrelationID: message.ID{23: 2},
		ReplyToQueue: "R", ReplyToQMgr: "QM9", UserID: "zoë", AccountingToken: []byte{0, 1}, ApplIdentityData: "id", PutApplType: 6,
		PutApplName: "app", PutTime: time.UnixMilli(9), ApplOriginData: "orig", GroupID: message.ID{3}, SequenceNumber: 4, Offset: 5,
		Flags: 8, OriginalLength: 11,
	}
	for field, value := range reflect.ValueOf(sent.Descriptor).Fields() {
		if value.IsZero() && field.Name != "BackoutCount" && field.Name != "Redelivered" {
			t.Errorf("the test leaves %s unset", field.Name)
		}
	}
	sent.DeadLetter = &message.DeadLetter{Reason: reason.QueueFull, Cause: "c", Queue: "A", QMgr: "B", PutApplName: "n", PutTime: soon}
	r.Put("Q", sent)
	if got := r.AfterPowerLoss().Messages("Q")[0]; !reflect.DeepEqual(got, sent) {
		t.Fatalf("got  %+v\nwant %+v", got, sent)
	}
}

func TestDefaultsComeFromTheFirstDefinitionOnTheWay(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q DEFPRTY=2", "QALIAS A TARGET=Q DEFPRTY=7 DEFPSIST=YES")
	asQueue := func(m *message.Message) {
		m.Priority, m.Persistence = message.PriorityAsQueue, message.PersistenceAsQueue
	}
	r.Put("Q", text("direct", asQueue))
	r.Put("A", text("aliased", asQueue))
	if got := r.Messages("A"); got[0].Priority != 7 || got[1].Priority != 2 || got[0].MessageID == got[1].MessageID {
		t.Fatalf("got %+v and %+v", got[0], got[1])
	}
	r.AfterPowerLoss().Holds("Q", "aliased")
}

func TestARefusedPutChangesNothing(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q MAXDEPTH=2 MAXMSGL=4", "QLOCAL OFF PUT=DISABLED", "QLOCAL BIG MAXMSGL=9000000", "QLOCAL X USAGE=XMITQ",
		"QMGR QM1 MAXUMSGS=3")
	r.Put("Q", text("four"))
	refused(t, r.TryPut("Q", text("b"), text("c")), reason.QueueFull)
	refused(t, r.TryPut("Q", text("fives")), reason.MessageTooBigForQueue)
	refused(t, r.TryPut("BIG", text(strings.Repeat("x", 4<<20+1))), reason.MessageTooBigForQMgr)
	refused(t, r.TryPut("BIG", text("1"), text("2"), text("3"), text("4")), reason.SyncpointLimitReached)
	refused(t, r.TryPut("OFF", text("x")), reason.PutInhibited)
	refused(t, r.TryPut("X", text("x")), reason.TransmissionHeaderError)
	refused(t, r.TryPut("q", text("x")), reason.UnknownObjectName)
	refused(t, r.TryPut("Q", text("x", priority(10))), reason.PriorityError)
	refused(t, r.TryPut("Q", text("x", func(m *message.Message) { m.Type = message.TypeRequest })), reason.MissingReplyToQueue)
	r.Holds("Q", "four")
	if r.Depth("Q") != 1 || r.Depth("BIG") != 0 {
		t.Fatalf("depths are %d and %d", r.Depth("Q"), r.Depth("BIG"))
	}
}

func TestAUnitOfWorkIsInvisibleUntilItCommits(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL IN", "QLOCAL OUT")
	r.Put("IN", text("a"), text("b"))
	in, unit := r.Input("IN"), r.Begin()
	work := func() {
		must(t, unit.Consume(r.Take(in, queue.Want{})[0]))
		must(t, unit.PutTo(t.Context(), route.Address{Queue: "OUT"}, text("A")))
	}
	work()
	r.Holds("IN", "b")
	r.Holds("OUT", "")
	crashed := r.AfterPowerLoss()
	unit.MarkFailed()
	unit.Backout()
	for undone, past := range map[*qmgrtest.Rig]string{r: "1r 0", crashed: "0r 0"} {
		undone.Holds("IN", "a b")
		undone.Holds("OUT", "")
		undone.HasBackoutCounts("IN", past)
	}
	work()
	must(t, unit.Commit())
	for _, done := range []*qmgrtest.Rig{r, r.AfterPowerLoss()} {
		done.Holds("IN", "b")
		done.Holds("OUT", "A")
	}
}

func TestAGetWaitsForItsOwnMessage(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		correlated := func(id byte) func(*message.Message) {
			return func(m *message.Message) { m.CorrelationID = message.ID{id} }
		}
		got := make(chan []qmgr.Delivery, 1)
		in := r.Input("Q")
		go func() {
			got <- r.Take(in, queue.Want{Wait: time.Minute, Match: queue.Match{CorrelationID: message.ID{2}}})
		}()
		r.Put("Q", text("other", correlated(1)))
		synctest.Wait()
		if len(got) > 0 {
			t.Fatal("the get ended on another's message")
		}
		r.Put("Q", text("mine", correlated(2)))
		if mine := <-got; bodyOf(mine[0].Message) != "mine" {
			t.Fatalf("got %+v", mine)
		}

		began := time.Now()
		if none := r.Take(in, queue.Want{Wait: time.Minute, Match: queue.Match{MessageID: message.ID{9}}}); len(none) > 0 || time.Since(began) != time.Minute {
			t.Fatalf("got %v after %v", none, time.Since(began))
		}
	})
}

func TestInhibitingGetsEndsAWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		in, ended := r.Input("Q"), make(chan error)
		go func() {
			_, err := in.Take(t.Context(), qmgr.TakeOptions{Want: queue.Want{Wait: queue.Forever}})
			ended <- err
		}()
		synctest.Wait()
		r.Set("QLOCAL Q GET=DISABLED")
		refused(t, <-ended, reason.GetInhibited)
	})
}

func TestWaitingConsumersTakeTurns(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		var counts [3]int
		var consumers sync.WaitGroup
		for i := range counts {
			in := r.Input("Q")
			consumers.Go(func() {
				for len(r.Take(in, queue.Want{Wait: time.Minute})) > 0 {
					counts[i]++
				}
			})
		}
		for range 30 {
			synctest.Wait()
			r.Put("Q", text("x"))
		}
		consumers.Wait()
		if counts != [3]int{10, 10, 10} {
			t.Fatalf("the consumers got %v", counts)
		}
	})
}

func TestExpiryAndDelayComeOnTime(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		r.Put("Q",
			text("late", func(m *message.Message) { m.DeliverAt = time.Now().Add(2 * time.Hour) }),
			text("brief", func(m *message.Message) { m.Expires = time.Now().Add(time.Hour) }),
			text("plain"))
		r = r.AfterPowerLoss()
		r.Holds("Q", "brief plain")
		time.Sleep(time.Hour + time.Second)
		if r.Depth("Q") != 2 {
			t.Fatalf("the depth is %d, so the expired message is still there", r.Depth("Q"))
		}
		r.Holds("Q", "plain")
		time.Sleep(time.Hour)
		r.Holds("Q", "late plain")
	})
}

func TestAFailedSyncIsNeverAcknowledged(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.FS.SetHook(func(kind fakefs.Kind, _ string) error {
		if kind == fakefs.Sync {
			return errors.New("the disk broke")
		}
		return nil
	})
	if err := r.TryPut("Q", text("x")); !errors.Is(err, reason.OutcomePending) && !errors.Is(err, reason.QMgrNotAvailable) {
		t.Fatalf("got %v", err)
	}
	<-r.Failed()
	r.Holds("Q", "")
	refused(t, r.TryPut("Q", text("y")), reason.QMgrNotAvailable)
}

func TestABurstIsDividedAmongThoseWhoWait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		var counts [4]int
		var consumers sync.WaitGroup
		for i := range counts {
			in := r.Input("Q")
			consumers.Go(func() {
				for got := 1; got > 0; counts[i] += got {
					got = len(r.Take(in, queue.Want{Max: 1000, Wait: time.Minute}))
				}
			})
		}
		synctest.Wait()
		r.Put("Q", text("1"), text("2"), text("3"), text("4"), text("5"), text("6"), text("7"), text("8"))
		consumers.Wait()
		if counts != [4]int{2, 2, 2, 2} {
			t.Fatalf("the consumers got %v", counts)
		}
	})
}

func TestStreamQueueCopies(t *testing.T) {
	t.Parallel()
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

func TestTraceTellsWhatHappenedWithinABoundedHistory(t *testing.T) {
	t.Parallel()
	config := qmgrtest.Config("A", fakefs.New())
	config.History = 1024
	r := qmgrtest.Open(t, config)
	r.Set("QLOCAL Q")
	m := qmgrtest.Text("traced")
	r.Put("Q", m, qmgrtest.Text("other"))
	taken := r.Take(r.Input("Q"), queue.Want{})
	if trace, err := r.Trace(queue.TraceQuery{ID: m.MessageID}); err != nil || len(trace.Now) != 1 || !trace.Now[0].Held || len(trace.Past) != 1 {
		t.Fatalf("while held: %+v, %v", trace, err)
	}
	unit := r.Begin()
	qmgrtest.Must(t, errors.Join(unit.Consume(taken[0]), unit.Commit()))
	if trace, _ := r.Trace(queue.TraceQuery{ID: m.MessageID}); len(trace.Now) != 0 || len(trace.Past) != 2 || trace.Past[1].Action != queue.Got || !trace.OverwrittenBefore.IsZero() {
		t.Fatalf("once got: %+v", trace)
	}
	for range 1024 {
		r.Put("Q", qmgrtest.Text("later", qmgrtest.Volatile))
	}
	if trace, _ := r.Trace(queue.TraceQuery{ID: m.MessageID}); len(trace.Past) != 0 || trace.OverwrittenBefore.IsZero() {
		t.Fatalf("much later: %+v", trace)
	}
}
