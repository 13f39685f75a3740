package transfer

import (
	"context"
	"errors"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/msgfile/msgfiletest"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

var text = qmgrtest.Text

type rig struct {
	*qmgrtest.Rig
	service *Service
}

func newRig(t *testing.T, definitions ...string) rig {
	return serve(qmgrtest.New(t, "QM", append([]string{"QLOCAL A", "QLOCAL B"}, definitions...)...))
}

func serve(r *qmgrtest.Rig) rig { return rig{r, New(r.Manager, r.TB.TempDir())} }

func to(queue string) Target { return Target{To: route.Address{Queue: queue}} }

// putNumbers puts the numbers from 1 to n on A, and returns them as Holds wants them.
func (r rig) putNumbers(n int) string {
	bodies, messages := make([]string, n), make([]*message.Message, n)
	for i := range n {
		bodies[i] = strconv.Itoa(i + 1)
		messages[i] = text(bodies[i])
	}
	r.Put("A", messages...)
	return strings.Join(bodies, " ")
}

func (r rig) save(request Save) string {
	r.TB.Helper()
	var file strings.Builder
	qmgrtest.Must(r.TB, r.service.Save(r.TB.Context(), request, &file))
	return file.String()
}

func (r rig) load(request Load, file string) (Tally, error) {
	return r.service.Load(r.TB.Context(), request, strings.NewReader(file))
}

func (r rig) move(request Move) (Tally, error) { return r.service.Move(r.TB.Context(), request) }

// drain gets every message, as an application would.
func (r rig) drain(name string) {
	input, unit := r.Input(name), r.BeginUnlimited()
	defer input.Close()
	for _, taken := range r.Take(input, queue.Want{Max: r.Depth(name)}) {
		qmgrtest.Must(r.TB, unit.Consume(taken))
	}
	qmgrtest.Must(r.TB, unit.Commit())
}

func (r rig) clear(name string) {
	_, err := r.Catalog.Clear(name)
	qmgrtest.Must(r.TB, err)
}

// expect checks the result of a load or a move. A code of zero stands for success.
func (r rig) expect(put, earlier int, code reason.Code) func(Tally, error) Tally {
	return func(tally Tally, err error) Tally {
		r.TB.Helper()
		if tally.Put != put || tally.Earlier != earlier || (code == 0) != (err == nil) || code != 0 && !errors.Is(err, code) {
			r.TB.Fatalf("got %+v and %v, want %d put, %d earlier and reason %d", tally, err, put, earlier, code)
		}
		return tally
	}
}

// records leaves out the header, and what depends on where a message is stored.
func records(file string) string {
	_, file, _ = strings.Cut(file, "\n")
	return regexp.MustCompile(`,"(stored_id|check)":"\w+"`).ReplaceAllString(file, "")
}

func bodyIn(bodies ...string) Selection {
	return Selection{Selector: func(m *message.Message) bool { return slices.Contains(bodies, qmgrtest.Body(m)) }}
}

func TestLoadAndMoveKeepEveryFieldAndTheOrder(t *testing.T) {
	r, random := newRig(t, "QLOCAL C"), rand.New(rand.NewPCG(7, 0))
	local, _ := r.Catalog.LocalQueue("A")
	fill, _ := r.NewRelocation(t.Context(), qmgr.RelocationOptions{To: route.Address{Queue: "A"}})
	want, unit := map[message.ID]string{}, r.BeginUnlimited()
	stored := func(m *message.Message) string {
		return string(m.AppendHeader(nil)) + string(m.Content) + strconv.Itoa(m.BackoutCount) + strconv.FormatBool(m.Redelivered)
	}
	for range 300 {
		m := msgfiletest.Message(random)
		want[m.MessageID] = stored(m)
		qmgrtest.Must(t, errors.Join(fill.Prepare(m), unit.Relocate(t.Context(), fill, m)))
	}
	qmgrtest.Must(t, unit.Commit())
	first := r.save(Save{Queue: "A"})
	r.expect(300, 0, 0)(r.load(Load{Target: to("B")}, first))
	r.expect(300, 0, 0)(r.move(Move{From: "B", Target: to("C")}))
	if second := r.save(Save{Queue: "C"}); records(second) != records(first) || r.Depth("B") != 0 || local.Queue.Status().Depth != 300 {
		t.Fatalf("the records differ, or the depths are wrong:\n%s\n%s", first, second)
	}
	r.save(Save{Queue: "C", Caller: Caller{Admit: func(m *message.Message) error {
		if stored(m) != want[m.MessageID] {
			t.Errorf("got %q, want %q", stored(m), want[m.MessageID])
		}
		return nil
	}}})
}

func TestSaveMarksNothingAndSaysWhatItCannotSee(t *testing.T) {
	r := newRig(t)
	r.Put("A", text("held"), text("free"), text("delayed", func(m *message.Message) { m.DeliverAt = time.Now().Add(time.Hour) }))
	held, open := r.Take(r.Input("A"), queue.Want{}), r.Begin()
	defer qmgr.Release(held)
	defer open.Backout()
	qmgrtest.Must(t, open.PutTo(t.Context(), route.Address{Queue: "A"}, text("uncommitted")))
	file := r.save(Save{Queue: "A"})
	if !strings.Contains(file, `"text":"delayed"`) || !strings.Contains(file, `{"messages":2,"held":1,"uncommitted":1,`) {
		t.Error(file)
	}
	if after := r.AfterPowerLoss().Messages("A"); len(after) != 2 || after[1].Redelivered {
		t.Errorf("the save has changed the queue: %+v", after)
	}
	if tally := r.expect(2, 0, 0)(r.move(Move{From: "A", Target: to("B")})); tally.Held != 1 || tally.Uncommitted != 1 {
		t.Errorf("%+v", tally)
	}
	r.Holds("B", "free")
}

func TestSaveAndMoveEndWhileMessagesArrive(t *testing.T) {
	r := newRig(t)
	r.Put("A", text("low"), text("high", qmgrtest.Priority(9)))
	producer := Caller{Admit: func(*message.Message) error {
		return r.TryPut("A", text("late"), text("late", qmgrtest.Priority(5)), text("late", qmgrtest.Priority(9)))
	}}
	if file := r.save(Save{Queue: "A", Caller: producer}); strings.Contains(file, "late") || !strings.Contains(file, `"messages":2`) {
		t.Error(file)
	}
	r.expect(8, 0, 0)(r.move(Move{From: "A", Target: to("B"), Caller: producer}))
}

func TestSelections(t *testing.T) {
	r := newRig(t)
	r.putNumbers(6)
	found, _ := r.Browse("A", 0, queue.Want{Max: 6}, nil)
	stale := qmgr.StoredID{Key: found[0].Key}
	byID := Selection{StoredIDs: map[qmgr.StoredID]bool{r.StoredID(found[4]): true, r.StoredID(found[1]): true, stale: true}}
	counted := bodyIn("3", "4", "6")
	counted.Count = 2
	file := r.save(Save{Queue: "A"})
	for want, selection := range map[string]Selection{"2 5": byID, "3 4": counted} {
		for name, transfer := range map[string]func() (Tally, error){
			"save": func() (Tally, error) {
				return r.load(Load{Target: to("B")}, r.save(Save{Queue: "A", Selection: selection}))
			},
			"load": func() (Tally, error) { return r.load(Load{Target: to("B"), Selection: selection}, file) },
		} {
			t.Log(name, want)
			r.expect(2, 0, 0)(transfer())
			r.Holds("B", want)
			r.drain("B")
		}
	}
	r.expect(2, 0, 0)(r.move(Move{From: "A", Target: to("B"), Selection: byID}))
	r.expect(2, 0, 0)(r.move(Move{From: "A", Target: to("B"), Selection: counted, Key: "k"}))
	r.Holds("B", "2 5 3 4")
	r.Holds("A", "1 6")
}

func TestARepeatAfterAPowerLossDoublesNothing(t *testing.T) {
	r := newRig(t, "QLOCAL C")
	all := r.putNumbers(batchMessages + 5)
	file := r.save(Save{Queue: "A"})
	var crashed []rig
	crash := Caller{Progress: func(Tally) { crashed = append(crashed, serve(r.AfterPowerLoss())) }}
	r.expect(batchMessages+5, 0, 0)(r.load(Load{Target: to("B"), Caller: crash}, file))
	crashed[0].expect(5, batchMessages, 0)(crashed[0].load(Load{Target: to("B")}, file))
	crashed[0].Holds("B", all)

	crashed = nil
	counted := Move{From: "A", Target: to("C"), Selection: Selection{Count: batchMessages + 2}, Key: "k", Caller: crash}
	r.expect(batchMessages+2, 0, 0)(r.move(counted))
	counted.Caller = Caller{}
	after := crashed[0]
	after.expect(2, batchMessages, 0)(after.move(counted))
	after.expect(0, batchMessages+2, 0)(after.move(counted))
	if got := after.Bodies("C") + " " + after.Bodies("A"); got != all || after.Depth("A") != 3 {
		t.Error(got)
	}
	counted.Digest = []byte("another move")
	after.expect(0, 0, reason.OptionsError)(after.move(counted))
	counted.Key, counted.Count = "", 2
	after.expect(2, 0, 0)(after.move(counted))
}

func TestALoadGoesOnWhateverHasChanged(t *testing.T) {
	r := newRig(t, "QLOCAL B MAXDEPTH=2", "QALIAS ALIAS TARGET=B")
	r.putNumbers(6)
	file := r.save(Save{Queue: "A"})
	r.expect(1, 0, 0)(r.load(Load{Target: to("B"), Selection: bodyIn("5")}, file))
	r.expect(1, 1, reason.QueueFull)(r.load(Load{Target: to("B")}, file))
	r.Holds("B", "5 1")
	r.drain("B")
	r.Set("QLOCAL B MAXDEPTH=100")
	lines := strings.SplitAfter(file, "\n")
	r.expect(3, 2, 0)(r.load(Load{Target: to("ALIAS"), Edited: true}, strings.Join(slices.Delete(lines, 2, 3), "")))
	r.expect(1, 5, 0)(r.load(Load{Target: to("B")}, file))
	r.expect(0, 6, 0)(r.load(Load{Target: to("B")}, file))
	r.Holds("B", "3 4 6 2")
	r.expect(6, 0, 0)(r.load(Load{Target: to("B"), Again: "test"}, file))
	r.expect(0, 6, 0)(r.load(Load{Target: to("B"), Again: "test"}, file))
}

func TestALoadBeginsAnewOnceItsQueueHasBeenEmptied(t *testing.T) {
	r, request := newRig(t, "QLOCAL B MAXDEPTH=2"), Load{Target: to("B"), Edited: true}
	file := handWritten("f", `{"n":1,"text":"1"}`, `{"n":40000,"text":"2"}`, `{"n":2,"text":"3"}`)
	r.expect(2, 0, reason.QueueFull)(r.load(request, file))
	r.clear("B")
	r.Set("QLOCAL B MAXDEPTH=1")
	r = serve(r.AfterPowerLoss())
	r.expect(1, 0, reason.QueueFull)(r.load(request, file))
	r.Set("QLOCAL B MAXDEPTH=3")
	r.expect(2, 1, 0)(r.load(request, file))
	r.Holds("B", "1 2 3")

	qmgrtest.Must(t, r.Catalog.Delete(object.Queues, "B", true))
	r.Set("QLOCAL B")
	r.expect(3, 0, 0)(r.load(request, file))
	r.expect(0, 3, 0)(r.load(request, file))
}

func TestALoadStopsIfItsQueueIsCleared(t *testing.T) {
	r := newRig(t)
	all := r.putNumbers(batchMessages + 1)
	file := r.save(Save{Queue: "A"})
	r.expect(batchMessages, 0, reason.ObjectChanged)(r.load(Load{Target: to("B"), Caller: Caller{Progress: func(Tally) { r.clear("B") }}}, file))
	r.expect(batchMessages+1, 0, 0)(r.load(Load{Target: to("B")}, file))
	r.Holds("B", all)
}

func TestAClearHereDoublesNothingThatWasSentAway(t *testing.T) {
	r, file := newRig(t, "QLOCAL FAR USAGE=XMITQ"), handWritten("f", `{"n":1,"text":"1"}`)
	request := Load{Target: Target{To: route.Address{Queue: "B", QMgr: "FAR"}}, Edited: true}
	r.expect(1, 0, 0)(r.load(request, file))
	r.clear("B")
	r.expect(0, 1, 0)(r.load(request, file))
}

func TestASpoolKeepsToHalfOfTheRoom(t *testing.T) {
	s, err := newSpool(t.TempDir(), 3000)
	qmgrtest.Must(t, err)
	defer s.close()
	next := spooled{message: text(strings.Repeat("x", 1000))}
	qmgrtest.Must(t, s.add(next))
	if err := s.add(next); !errors.Is(err, reason.SpaceNotAvailable) {
		t.Error(err)
	}
}

func TestLoadsAtOncePutEachMessageOnce(t *testing.T) {
	r := newRig(t)
	all := r.putNumbers(200)
	file := r.save(Save{Queue: "A"})
	var loads sync.WaitGroup
	for range 4 {
		loads.Go(func() {
			if tally, err := r.load(Load{Target: to("B")}, file); err != nil || tally.Put+tally.Earlier != 200 {
				t.Error(tally, err)
			}
		})
	}
	loads.Wait()
	r.Holds("B", all)
}

func handWritten(id string, records ...string) string {
	return `{"ferry_messages":1,"qmgr":"QM","saved_at":"2020-01-01T00:00:00Z","id":"` + id + "\"}\n" + strings.Join(records, "\n") + "\n" + `{"end":{}}`
}

func TestALoadChecksTheWholeFileFirst(t *testing.T) {
	r := newRig(t, "QLOCAL B MAXMSGL=3")
	for record, code := range map[string]reason.Code{
		`{"n":2,"text":"long"}`:          reason.MessageTooBigForQueue,
		`{"n":2,"text":"x","type":1}`:    reason.MissingReplyToQueue,
		`{"n":2,"amqp_body":"AFNwRQ=="}`: reason.FormatError,
	} {
		tally, err := r.load(Load{Target: to("B"), Edited: true}, handWritten("f", `{"n":1,"text":"ok"}`, record))
		r.expect(0, 0, code)(tally, err)
		if !strings.HasPrefix(err.Error(), "line 3: ") {
			t.Error(err)
		}
	}
	r.Holds("B", "")
}

func TestALoadLeavesOutWhatHasExpired(t *testing.T) {
	r := newRig(t, "QLOCAL REPLIES")
	file := handWritten("f", `{"n":1,"text":"old","expires_at":"2020-01-01T00:00:00Z","report":2097152,"reply_to_queue":"REPLIES"}`, `{"n":2,"text":"new"}`)
	if tally := r.expect(1, 0, 0)(r.load(Load{Target: to("B"), Edited: true}, file)); tally.Expired != 1 || r.Depth("B") != 1 {
		t.Errorf("%+v", tally)
	}
}

func TestAForgottenLoadIsRefusedAndNotRepeated(t *testing.T) {
	r := newRig(t)
	r.service.loads.limit = 3
	request := Load{Target: to("B"), Edited: true}
	wide := handWritten("wide", `{"n":40000,"text":"far"}`, `{"n":1,"text":"near"}`, `{"n":40001,"text":"far"}`)
	r.expect(3, 0, 0)(r.load(request, wide))
	r.expect(0, 3, 0)(r.load(request, wide))
	r.expect(1, 0, 0)(r.load(request, handWritten("second", `{"n":1,"text":"2"}`)))
	r.expect(1, 0, 0)(r.load(request, handWritten("third", `{"n":1,"text":"3"}`)))

	r = serve(r.AfterPowerLoss())
	if pages, _ := r.service.loads.pages.All(); len(pages) != 2 {
		t.Errorf("%d pages are stored, want those of two loads", len(pages))
	}
	r.expect(0, 0, reason.OptionsError)(r.load(request, wide))
	r.expect(0, 1, 0)(r.load(request, handWritten("second", `{"n":1,"text":"2"}`)))
	r.expect(1, 0, 0)(r.load(request, strings.Replace(handWritten("new", `{"n":1,"text":"4"}`), "2020", "2999", 1)))
	request.Again = "anyway"
	r.expect(3, 0, 0)(r.load(request, wide))
}

func TestARefusalStopsAMoveAndMakesNoDeadLetter(t *testing.T) {
	r := newRig(t, "QLOCAL B MAXDEPTH=2", "QALIAS SAME TARGET=A", "QREMOTE LOOP RNAME=A RQMNAME=QM")
	r.putNumbers(4)
	r.expect(0, 0, reason.OptionsError)(r.move(Move{From: "A", Target: to("SAME")}))
	r.expect(0, 0, reason.OptionsError)(r.move(Move{From: "SAME", Target: to("LOOP")}))
	r.expect(2, 0, reason.QueueFull)(r.move(Move{From: "A", Target: to("B")}))
	r.Set("QLOCAL B MAXDEPTH=9 PUT=DISABLED")
	r.expect(0, 0, reason.PutInhibited)(r.move(Move{From: "A", Target: to("B")}))
	r.Set("QLOCAL B PUT=ENABLED", "QLOCAL A GET=DISABLED")
	r.expect(0, 0, reason.GetInhibited)(r.move(Move{From: "A", Target: to("B")}))
	r.Set("QLOCAL A GET=ENABLED")
	exclusive, _ := r.OpenInput("A", qmgr.InputOptions{Exclusive: true})
	r.expect(0, 0, reason.ObjectInUse)(r.move(Move{From: "A", Target: to("B")}))
	exclusive.Close()

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	tally, err := r.service.Move(ctx, Move{From: "A", Target: to("B"), Caller: Caller{Admit: func(*message.Message) error { interrupt(); return nil }}})
	if tally.Put != 1 || !errors.Is(err, context.Canceled) {
		t.Error(tally, err)
	}
	r.Holds("A", "4")
	r.Holds("B", "1 2 3")
	r.Holds(r.DeadLetterQueue(), "")
}

func TestAMoveSharesAQueueWithConsumers(t *testing.T) {
	r := newRig(t)
	r.putNumbers(500)
	input, got := r.Input("A"), 0
	var consumer sync.WaitGroup
	consumer.Go(func() {
		for unit := r.Begin(); ; got++ {
			taken, _ := input.Take(t.Context(), qmgr.TakeOptions{})
			if len(taken) == 0 || errors.Join(unit.Consume(taken[0]), unit.Commit()) != nil {
				return
			}
		}
	})
	tally, err := r.move(Move{From: "A", Target: to("B")})
	consumer.Wait()
	if err != nil || got+tally.Put != 500 || r.Depth("B") != tally.Put || r.Depth("A") != 0 {
		t.Errorf("the consumer has got %d: %+v, %v", got, tally, err)
	}
}

func TestNoReportOrCopyIsDoubled(t *testing.T) {
	r := newRig(t, "QLOCAL REPLIES", "QLOCAL AUDIT", "QLOCAL OTHER", "QLOCAL A STREAMQ=AUDIT", "QLOCAL B STREAMQ=AUDIT", "QLOCAL C STREAMQ=OTHER")
	r.Put("A", text("m", func(m *message.Message) {
		m.Report, m.ReplyToQueue = message.ReportArrival|message.ReportDelivery, "REPLIES"
	}))
	r.expect(1, 0, 0)(r.load(Load{Target: to("A"), Trusted: true}, r.save(Save{Queue: "A"})))
	r.expect(2, 0, 0)(r.move(Move{From: "A", Target: to("B")}))
	r.Holds("AUDIT", "m")
	r.expect(2, 0, 0)(r.load(Load{Target: to("A")}, r.save(Save{Queue: "B"})))
	r.Holds("AUDIT", "m m m") // A user's file cannot evade the copy.
	r.expect(2, 0, 0)(r.move(Move{From: "B", Target: to("C")}))
	r.Holds("OTHER", "m m")
	unit := r.Begin()
	qmgrtest.Must(t, errors.Join(unit.Consume(r.Take(r.Input("C"), queue.Want{})[0]), unit.Commit()))
	if reports := r.Messages("REPLIES"); len(reports) != 2 || reports[0].Feedback != message.FeedbackArrival || reports[1].Feedback != message.FeedbackDelivery {
		t.Errorf("want the put's COA and the get's COD, got %+v", reports)
	}
}

func TestARemoteQueueNeitherReportsAgainNorSeesPoison(t *testing.T) {
	r := newRig(t, "QLOCAL FAR USAGE=XMITQ", "QREMOTE REMOTE RNAME=B RQMNAME=FAR", "QLOCAL B BOTHRESH=3")
	file := handWritten("f", `{"n":1,"text":"m","backout_count":7,"report":256,"reply_to_queue":"A","reply_to_qmgr":"FAR"}`)
	r.expect(1, 0, 0)(r.load(Load{Target: to("B"), Edited: true}, file))
	r.HasBackoutCounts("B", "2r")
	r.expect(0, 0, reason.OptionsError)(r.load(Load{Target: to("REMOTE"), Edited: true}, strings.Replace(file, `"QM"`, `"ELSEWHERE"`, 1)))
	r.expect(1, 0, 0)(r.load(Load{Target: to("REMOTE"), Edited: true}, file))

	far := qmgrtest.New(t, "FAR", "QLOCAL A", "QLOCAL B BOTHRESH=5")
	unit := far.Begin()
	qmgrtest.Must(t, errors.Join(unit.Forward(t.Context(), route.Request{Address: route.Address{Queue: "B", QMgr: "FAR"}}, r.Messages("FAR")[0]), unit.Commit()))
	far.HasBackoutCounts("B", "4r")
	if m := far.Messages("B")[0]; far.Depth("A") != 0 || m.Relocated || m.Report != message.ReportArrival {
		t.Errorf("there are %d reports of %+v", far.Depth("A"), m)
	}
}

func TestMessagesInTransitKeepTheirAddress(t *testing.T) {
	r := newRig(t, "QLOCAL FAR USAGE=XMITQ", "QLOCAL SPARE USAGE=XMITQ", "QREMOTE REMOTE RNAME=Q RQMNAME=FAR", "QLOCAL REPLIES")
	r.Put("REMOTE", text("m", func(m *message.Message) { m.Report, m.ReplyToQueue = message.ReportArrival, "REPLIES" }))
	before := r.save(Save{Queue: "FAR"})
	r.expect(0, 0, reason.OptionsError)(r.move(Move{From: "FAR", Target: to("REMOTE")}))
	r.expect(1, 0, 0)(r.move(Move{From: "FAR", Target: to("A")}))
	r.expect(0, 0, reason.TransmissionHeaderError)(r.move(Move{From: "A", Target: to("REMOTE")}))
	r.expect(1, 0, 0)(r.move(Move{From: "A", Target: to("SPARE")}))
	if after := r.save(Save{Queue: "SPARE"}); records(after) != records(before) || r.Depth("REPLIES") != 0 {
		t.Errorf("%s\n%s", before, after)
	}
	r.expect(1, 0, 0)(r.move(Move{From: "SPARE", Target: Target{To: route.Address{Queue: "B"}, StripHeader: true}}))
	if r.Messages("B")[0].Transmission != nil || r.Depth("REPLIES") != 1 {
		t.Error("the message has not arrived, with its first report")
	}
	r.expect(0, 0, reason.TransmissionHeaderError)(r.move(Move{From: "B", Target: to("FAR")}))
}
