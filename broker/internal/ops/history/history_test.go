package history

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// rig is a recorder on a real queue manager, with clocks that only the test moves.
type rig struct {
	*qmgrtest.Rig
	recorder *Recorder
	now      instant
	traffic  []channel.Traffic // For the next round.
}

func newRig(tb testing.TB, definitions ...string) *rig {
	return record(qmgrtest.New(tb, "QM1", definitions...))
}

func record(qm *qmgrtest.Rig) *rig {
	r := &rig{Rig: qm}
	r.recorder = New(qm.Manager, func() (taken []channel.Traffic) {
		taken, r.traffic = r.traffic, nil
		return taken
	})
	r.now.wall = r.recorder.timeline.origin
	return r
}

func (r *rig) roundOf(length time.Duration) {
	r.now = instant{r.now.wall.Add(length), r.now.running + length}
	r.recorder.endRound(r.now)
}

func (r *rig) rounds(count int) {
	for range count {
		r.roundOf(roundLength)
	}
}

func (r *rig) put(name string, count int) {
	for range count {
		r.Put(name, qmgrtest.Text("m", qmgrtest.Volatile))
	}
}

func (r *rig) get(name string, count int) {
	in, err := r.OpenInput(name, qmgr.InputOptions{})
	qmgrtest.Must(r.TB, err)
	defer in.Close()
	unit := r.Begin()
	for _, delivery := range r.Take(in, queue.Want{Max: count}) {
		qmgrtest.Must(r.TB, unit.Consume(delivery))
	}
	qmgrtest.Must(r.TB, unit.Commit())
}

func (r *rig) read(queues ...string) client.History {
	return r.recorder.Read(Question{Queues: queues, Period: Period})
}

func (r *rig) is(got any, want string) {
	r.TB.Helper()
	if fmt.Sprint(got) != want {
		r.TB.Errorf("got %v, want %s", got, want)
	}
}

func figures(s client.Series) string {
	return fmt.Sprintf("from %d: depth %v puts %v gets %v", s.First, s.Depth, s.Puts, s.Gets)
}

func (r *rig) rates(name string) string {
	puts, gets := r.recorder.QueueRates(name)
	if puts == nil {
		return "unknown"
	}
	return fmt.Sprint(*puts, *gets)
}

func TestEachIntervalHasItsDepthAndWhatWasCommitted(t *testing.T) {
	qm := qmgrtest.New(t, "QM1", "QLOCAL Q", "QLOCAL STANDING", "QALIAS A")
	qm.Put("STANDING", qmgrtest.Text("from before"))
	r := record(qm)
	r.rounds(1)
	r.put("Q", 5)
	r.get("Q", 2)
	r.rounds(2)
	unit := r.Begin()
	qmgrtest.Must(t, unit.PutTo(t.Context(), route.Address{Queue: "Q"}, qmgrtest.Text("uncommitted")))
	r.rounds(1)
	unit.Backout()
	r.rounds(1)

	all := r.read("Q", "A", "MISSING", "STANDING").Queues
	r.is(len(all), "2")
	r.is(figures(all[0]), "from 0: depth [0 3 3 4 3] puts [0 5 0 0 0] gets [0 2 0 0 0]")
	r.is(figures(all[1]), "from 0: depth [1 1 1 1 1] puts [0 0 0 0 0] gets [0 0 0 0 0]")
	r.is(figures(*r.read().QMgr), "from 0: depth [1 4 4 5 4] puts [0 5 0 0 0] gets [0 2 0 0 0]")
	status, _ := r.QueueStatus("STANDING")
	age := r.now.wall.Unix() - status.OldestArrival.Unix()
	r.is(all[1].OldestAgeSeconds[3:], fmt.Sprint([]int64{age - 2, age}))

	r.is(r.rates("Q"), "0.5 0.2")
	r.rounds(2)
	r.is(r.rates("Q"), "0 0")
}

func TestNothingIsMissedWhileRoundsEndAmidPutsAndGets(t *testing.T) {
	names := []string{"A", "B", "C", "D"}
	r := newRig(t, "QLOCAL A", "QLOCAL B", "QLOCAL C", "QLOCAL D")
	var workers sync.WaitGroup
	for _, name := range names {
		workers.Go(func() {
			for range 200 {
				r.put(name, 2)
				r.get(name, 1)
			}
		})
	}
	for range 1000 {
		r.rounds(1)
		runtime.Gosched()
	}
	workers.Wait()
	r.rounds(1)
	totals := func(s client.Series) (all [3]int64) {
		for i := range s.Depth {
			all = [3]int64{all[0] + s.Puts[i], all[1] + s.Gets[i], s.Depth[i]}
		}
		return all
	}
	for _, q := range r.read(names...).Queues {
		r.is(totals(q), "[400 200 200]")
	}
	r.is(totals(*r.read().QMgr), "[1600 800 800]")
}

func TestAResetAClearAndANewDefinitionMakeNoSpike(t *testing.T) {
	r := newRig(t, "QLOCAL Q")
	r.put("Q", 4)
	r.rounds(1)
	r.Catalog.Find(object.Queues, "Q").Queue.ResetStatistics()
	_, err := r.Catalog.Clear("Q")
	qmgrtest.Must(t, err)
	r.put("Q", 1)
	r.rounds(1)
	r.is(figures(r.read("Q").Queues[0]), "from 0: depth [4 1] puts [4 1] gets [0 0]")

	qmgrtest.Must(t, r.Catalog.Delete(object.Queues, "Q", true))
	r.Set("QLOCAL Q")
	r.put("Q", 2)
	r.rounds(1)
	r.is(figures(r.read("Q").Queues[0]), "from 2: depth [2] puts [2] gets [0]")
	r.is(figures(*r.read().QMgr), "from 0: depth [4 1 2] puts [4 1 2] gets [0 0 0]")
	r.is(len(r.recorder.objects), "1")
}

func TestAChannelHasItsMessagesAndASenderItsBacklog(t *testing.T) {
	r := newRig(t, "RCVR IN", "SVRCONN APPS")
	for _, waiting := range []int64{7, 7, 3} {
		r.traffic = []channel.Traffic{
			{Channel: "OUT", Sends: true, Waiting: waiting, Messages: 7 - waiting},
			{Channel: "IN", Partner: "A", Messages: 2}, {Channel: "IN", Partner: "B", Messages: 4},
		}
		r.rounds(1)
	}
	all := r.recorder.Read(Question{Channels: []string{"OUT", "APPS", "IN", "MISSING"}, Period: Period}).Channels
	r.is(len(all), "2")
	r.is([]any{all[0].Waiting, all[0].Messages, all[1].Waiting, all[1].Messages}, "[[7 7 3] [0 0 4] [] [6 6 6]]")
	r.is([]float64{*r.recorder.ChannelRate("IN", ""), *r.recorder.ChannelRate("IN", "B"), *r.recorder.ChannelRate("OUT", "")}, "[3 2 0.67]")
}

// spans gives each interval in seconds before the wall clock's time.
func (r *rig) spans(h client.History) (all []string) {
	for _, interval := range h.Intervals {
		end := interval.End.Sub(r.now.wall).Round(time.Second).Seconds()
		all = append(all, fmt.Sprintf("%v..%v", end-float64(interval.Millis)/1000, end))
	}
	return all
}

func TestAPauseIsAGapAndSettingTheClockChangesNoRate(t *testing.T) {
	for name, c := range map[string]struct {
		length, step time.Duration
		spans, puts  string
		continues    bool
	}{
		"a late round":         {4 * time.Second, 0, "[-8..-6 -6..-2 -2..0]", "[2 4 2]", true},
		"a paused process":     {time.Minute, 0, "[-64..-62 -2..0]", "[2 2]", true},
		"a clock set forward":  {4 * time.Second, time.Minute, "[-68..-66 -2..0]", "[2 2]", true},
		"a clock set backward": {4 * time.Second, -time.Hour, "[-8..-6 -6..-2 -2..0]", "[2 4 2]", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "QLOCAL Q")
			r.put("Q", 2)
			r.rounds(1)
			cursor, _ := ParseCursor(r.read().Cursor)
			r.put("Q", 4)
			r.now.wall = r.now.wall.Add(c.step)
			r.roundOf(c.length)
			r.put("Q", 2)
			r.rounds(1)
			r.is(r.spans(r.read()), c.spans)
			r.is(r.read("Q").Queues[0].Puts, c.puts)
			r.is(r.rates("Q"), "1 0")
			r.is(r.recorder.Read(Question{After: cursor, Period: Period}).Continues, fmt.Sprint(c.continues))
		})
	}
}

func TestACursorGivesOnlyWhatIsNewInTheSameRun(t *testing.T) {
	r := newRig(t, "QLOCAL Q")
	r.put("Q", 1)
	r.rounds(3)
	cursor, valid := ParseCursor(r.read().Cursor)
	r.put("Q", 2)
	r.rounds(2)
	next := r.recorder.Read(Question{Queues: []string{"Q"}, Period: Period, After: cursor})
	r.is([]any{valid, next.Continues, figures(next.Queues[0])}, "[true true from 0: depth [3 3] puts [2 0] gets [0 0]]")

	cursor.origin--
	next = r.recorder.Read(Question{Period: 8 * time.Second, After: cursor})
	r.is([]any{next.Continues, r.spans(next)}, "[false [-8..-6 -6..-4 -4..-2 -2..0]]")
}

func FuzzParseCursor(f *testing.F) {
	f.Add("18b4aa1c5e2c0000.2")
	f.Add("-1.+2 ")
	f.Fuzz(func(t *testing.T, text string) {
		if cursor, valid := ParseCursor(text); valid && cursor.String() != text {
			t.Errorf("%q was read as %v", text, cursor)
		}
	})
}

func TestAQueueThatHasBeenIdleForAnHourTakesNoMemory(t *testing.T) {
	r := newRig(t, "QLOCAL Q")
	r.put("Q", 3)
	r.rounds(1800)
	r.is(r.read("Q").Queues[0].Puts[0], "3")
	r.rounds(sweepRounds)
	q := r.read("Q").Queues[0]
	r.is([]any{r.recorder.used, len(r.recorder.objects), q.First, len(q.Depth), slices.Compact(q.Depth)}, "[0 0 0 1800 [3]]")
	r.TakeActivity(r.recorder.timeline.latest.number, func(a queue.Activity) { t.Errorf("an idle queue was visited: %+v", a) })
}

func TestAtTheLimitTheOldestSamplesGoAndAreNotShownAsZeros(t *testing.T) {
	r := newRig(t, "QLOCAL A", "QLOCAL B")
	r.recorder.limit = 2*seriesOverhead + 256
	const rounds = 200
	for range rounds {
		r.put("A", 1)
		r.put("B", 1)
		r.rounds(1)
		if r.recorder.used > r.recorder.limit {
			t.Fatalf("it uses %d bytes", r.recorder.used)
		}
	}
	a := r.read("A").Queues[0]
	r.is([]any{a.First > 100, len(a.Puts) > 10, a.First + len(a.Puts), slices.Compact(a.Puts), a.Depth[0] - int64(a.First)}, "[true true 200 [1] 1]")
	r.is(len(r.read().QMgr.Puts), fmt.Sprint(rounds))

	r.recorder.limit = seriesOverhead
	r.put("A", 1)
	r.rounds(1)
	r.is(figures(r.read("A").Queues[0]), "from 201: depth [] puts [] gets []")
	r.is(r.rates("A"), "unknown")
}

func TestASeriesGivesBackWhatWasAdded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	number := func() int64 { return random.Int64N(1 << (random.IntN(3) * 20)) }
	s, want := newSeries(queue.Level{Depth: 9}), []sample{{Level: queue.Level{Depth: 9}}}
	for round := int64(1); round < 1000; round++ {
		next := sample{round: round, Level: want[round-1].Level}
		if random.IntN(3) > 0 {
			next = sample{round, number(), number(), queue.Level{Depth: number(), Oldest: number()}}
			s.add(next)
		}
		want = append(want, next)
	}
	for _, forgotten := range []int64{0, 1, 2, 500, 501, 998} {
		s.forget(forgotten)
		samples := s.reader()
		for _, wanted := range want[forgotten+1:] {
			if got := samples.advance(wanted.round); got != wanted {
				t.Fatalf("without the rounds up to %d: got %+v, want %+v", forgotten, got, wanted)
			}
		}
	}
}

// BenchmarkAnHourOfTenThousandQueues reports the time of a round, and the memory after an hour. A busy queue has a put and a get in each round.
func BenchmarkAnHourOfTenThousandQueues(b *testing.B) {
	const queues, rounds = 10_000, int(Period / roundLength)
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / (1 << 20)
	}
	for name, busy := range map[string]int{"idle": 0, "busy": queues} {
		b.Run(name, func(b *testing.B) {
			qm := qmgrtest.New(b, "QM1")
			names := make([]string, queues)
			for i := range names {
				names[i] = fmt.Sprint("Q", i)
				qm.Set("QLOCAL " + names[i])
			}
			r, spent := record(qm), time.Duration(0)
			for range rounds {
				for _, name := range names[:busy] {
					r.put(name, 1)
					r.get(name, 1)
				}
				began := time.Now()
				r.rounds(1)
				spent += time.Since(began)
			}
			b.ReportMetric(float64(spent.Microseconds())/float64(rounds), "µs/round")
			b.ReportMetric(float64(len(r.read("Q0").Queues[0].Depth))*roundLength.Minutes(), "minutes")
			b.ReportMetric(float64(r.recorder.used)/(1<<20), "counted-MiB")
			with := heap()
			r.recorder = nil
			b.ReportMetric(with-heap(), "MiB")
		})
	}
}
