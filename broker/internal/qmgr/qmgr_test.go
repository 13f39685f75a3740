package qmgr_test

import (
	"errors"
	"fmt"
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
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func TestOrderIsByPriorityUnlessFIFO(t *testing.T) {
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
		undone.HasPast("IN", past)
	}
	work()
	must(t, unit.Commit())
	for _, done := range []*qmgrtest.Rig{r, r.AfterPowerLoss()} {
		done.Holds("IN", "b")
		done.Holds("OUT", "A")
	}
}

func TestAGetWaitsForItsOwnMessage(t *testing.T) {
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

func TestARepeatedKeyPutsNothingEvenAfterARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		put := func(key, body string) (message.ID, bool, error) {
			messages := []*message.Message{text("head"), text(body)}
			repeat, err := r.PutOnce(t.Context(), key, qmgr.Batch{To: route.Address{Queue: "Q"}, Messages: messages})
			return messages[1].MessageID, repeat, err
		}
		first, _, err := put("k", "a")
		must(t, err)
		r = r.AfterPowerLoss()
		if again, repeat, err := put("k", "a"); err != nil || !repeat || again != first {
			t.Fatalf("the repeat gave %v, %v, %v; the first had id %v", again, repeat, err, first)
		}
		_, _, err = put("k", "different")
		refused(t, err, reason.OptionsError)

		var racers sync.WaitGroup
		for range 8 {
			racers.Go(func() { _, _, _ = put("race", "b") })
		}
		racers.Wait()
		r.Holds("Q", "head a head b")

		time.Sleep(qmgr.KeyLifetime + time.Second)
		_, _, err = put("new", "c")
		must(t, err)
		if _, repeat, err := put("k", "a"); err != nil || repeat {
			t.Fatalf("a key outlived its time: %v, %v", repeat, err)
		}
	})
}

func TestDeletingAQueueNeverLosesMessagesUnasked(t *testing.T) {
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("old"))
	refused(t, r.Delete(object.Queues, "Q", false), reason.QueueNotEmpty)
	in := r.Input("Q")
	refused(t, r.Delete(object.Queues, "Q", true), reason.ObjectInUse)
	held := r.Take(in, queue.Want{})
	in.Close()
	refused(t, r.Delete(object.Queues, "Q", true), reason.ObjectInUse)
	_, err := r.Clear("Q")
	refused(t, err, reason.ObjectInUse)
	qmgr.Release(held)
	must(t, r.Delete(object.Queues, "Q", true))
	r.Set("QLOCAL Q")
	r.Put("Q", text("new"))
	r.AfterPowerLoss().Holds("Q", "new")
}

func TestADataDirectoryKeepsItsIdentity(t *testing.T) {
	r := qmgrtest.New(t, "QM1")
	if again := r.AfterPowerLoss(); again.QMID() != r.QMID() || qmgrtest.New(t, "QM1").QMID() == r.QMID() {
		t.Fatalf("QMID %s became %s", r.QMID(), again.QMID())
	}
	if _, err := qmgr.Open(qmgrtest.Config("QM2", r.FS.AfterKill())); err == nil || !strings.Contains(err.Error(), "belongs to queue manager QM1") {
		t.Fatalf("got %v", err)
	}
}

func TestAFullDiskRefusesPutsAndStillServesGets(t *testing.T) {
	fs := fakefs.New()
	fs.SetCapacity(4 << 20)
	r := qmgrtest.Open(t, qmgrtest.Config("QM1", fs))
	r.Set("QLOCAL Q")
	body := strings.Repeat("x", 8<<10)
	var err error
	stored := -1
	for ; err == nil; stored++ {
		err = r.TryPut("Q", text(body))
	}
	refused(t, err, reason.SpaceNotAvailable)
	unit := r.Begin()
	for _, delivery := range r.Take(r.Input("Q"), queue.Want{Max: 5000}) {
		must(t, unit.Consume(delivery))
	}
	if unit.Len() != stored || stored < 100 {
		t.Fatalf("got %d of %d messages", unit.Len(), stored)
	}
	must(t, unit.Commit())
}

func TestAFailedSyncIsNeverAcknowledged(t *testing.T) {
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

func TestNamesResolve(t *testing.T) {
	r := qmgrtest.New(t, "QM1", "QLOCAL Q", "QLOCAL QM2 USAGE=XMITQ", "QLOCAL HUB USAGE=XMITQ", "QLOCAL PLAIN", "QMODEL MODEL",
		"QREMOTE R RNAME=FAR RQMNAME=QM2", "QREMOTE VIA RNAME=FAR RQMNAME=QM7 XMITQ=HUB", "QREMOTE HOME RNAME=Q RQMNAME=QM1",
		"QREMOTE NOXQ RNAME=FAR RQMNAME=QM7 XMITQ=MISSING", "QREMOTE ANY", "QREMOTE OLD RQMNAME=QM2", "QREMOTE QM8 RQMNAME=QM8 XMITQ=HUB",
		"QREMOTE LOOP RNAME=LOOP", "QALIAS A TARGET=R", "QALIAS AA TARGET=A", "QALIAS LOST TARGET=NOTHING")
	resolve := func(name string) string {
		queueName, manager, _ := strings.Cut(name, "@")
		found, err := r.Resolve(t.Context(), route.Request{Address: route.Address{Queue: queueName, QMgr: manager}})
		switch {
		case err != nil:
			return fmt.Sprint(int(reason.Of(err)))
		case found.Onward == nil:
			return found.Queue
		}
		return fmt.Sprintf("%s to %s@%s", found.Queue, found.Onward.Queue, found.Onward.QMgr)
	}
	for name, want := range map[string]string{
		"Q": "Q", "Q@QM1": "Q", "HOME": "Q", "Q@ANY": "Q",
		"R": "QM2 to FAR@QM2", "A": "QM2 to FAR@QM2", "X@QM2": "QM2 to X@QM2", "X@OLD": "QM2 to X@QM2",
		"VIA": "HUB to FAR@QM7", "X@QM8": "HUB to X@QM8",
		"NOTHING": "2085", "NOTHING@ANY": "2085", "X@QM7": "2087", "X@PLAIN": "2092", "X@A": "2091", "NOXQ": "2196",
		"AA": "2001", "LOST": "2082", "LOOP": "2184", "ANY": "2184", "MODEL": "2045",
	} {
		if got := resolve(name); got != want {
			t.Errorf("%s resolves to %s, want %s", name, got, want)
		}
	}
	r.Set("QMGR QM1 DEFXMITQ=HUB")
	if got := resolve("X@QM7"); got != "HUB to X@QM7" {
		t.Errorf("with DEFXMITQ, X@QM7 resolves to %s", got)
	}
}

func TestABurstIsDividedAmongThoseWhoWait(t *testing.T) {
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
