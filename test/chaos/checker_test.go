//go:build chaos && linux

package chaos

import (
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/test/ferrytest"
)

var withoutSync = ferrytest.Edit{File: "internal/storage/journal/appender.go", Text: "a.file.Sync()", Replacement: "error(nil)"}

func (w *world) wantFinding(pattern string) {
	w.t.Helper()
	findings := w.verdict.all()
	if len(findings) == 0 || !regexp.MustCompile(pattern).MatchString(findings[0].text) {
		w.t.Fatalf("the checker has found %q", findings)
	}
	w.t.Logf("after %v: %s", w.verdict.tally, findings[0])
}

func TestTheCheckerCatchesWhatIsDisabled(t *testing.T) {
	for _, m := range []struct{ name, file, text, replacement, finding string }{
		{"the receiver's checkpoint", "broker/internal/channel/receiver.go", "r.manager.ledger.received.Set(unit.Entry(), r.id.key(), at)", "", "doubled|disagree"},
		{"the in-doubt rule", "broker/internal/channel/ledger.go", "s.reclaim(id, record)", "s.reclaim(id, batchRecord{Stream: record.Stream, After: record.After, Count: record.Count})", "doubled"},
	} {
		t.Run(m.name, func(t *testing.T) {
			w := newWorld(t, ferrytest.Variant(t, ferrytest.Edit{File: m.file, Text: m.text, Replacement: m.replacement}))
			w.startClients(10 * (*rate))
			w.torture(plan{seed: chosenSeed(t), kinds: "kill", faults: 60})
			w.settle(20 * time.Second)
			w.wantFinding(m.finding)
		})
	}
}

// The messages cross no channel, which would notice the gap and stop before the audit could.
func TestTheCheckerFindsWhatIsLostWithoutTheSync(t *testing.T) {
	cutPowerUnderABacklog := func(w *world) {
		out := w.member("OUT")
		must(w.t, out.nodes[0].disk.keep(nil)) // The definitions.
		f := w.addFlow("local puts", true, "BACK@OUT")
		w.producers.Go(func() { w.produce(f, w.inUnits(out, "BACK", ""), *rate) })
		must(w.t, persist(w.verdict, patience, func() error {
			if f.count() < 1000 {
				return errors.New("too few puts are acknowledged")
			}
			return nil
		}))
		w.verdict.check(fault{world: w, record: new(record), node: out.nodes[0]}.cutPower())
		w.consumers.Go(w.addConsumer("OUT", "BACK").receiveOverAMQP)
		w.startAuditors()
		w.settle(20 * time.Second)
	}
	t.Run("with it", func(t *testing.T) {
		w := newWorld(t, ferrytest.Binary())
		cutPowerUnderABacklog(w)
		w.report()
	})
	t.Run("without it", func(t *testing.T) {
		w := newWorld(t, ferrytest.Variant(t, withoutSync))
		cutPowerUnderABacklog(w)
		w.wantFinding("lost: message")
	})
}

func TestTheCheckerKnowsEachBrokenPromise(t *testing.T) {
	for _, c := range []struct {
		put     outcome // Of one unit of work, with the messages 0 and 1.
		got     []int
		damage  func(*parcel)
		finding string
	}{
		{done, []int{0, 1}, nil, ""},
		{unknown, nil, nil, ""},
		{done, []int{0}, nil, "lost"},
		{done, []int{0, 1, 1}, nil, "doubled"},
		{done, []int{1, 0}, nil, "out of order"},
		{undone, []int{0}, nil, "revived"},
		{unknown, []int{0}, nil, "torn"},
		{done, []int{0, 1}, func(p *parcel) { p.body = append(p.body, 0) }, "garbled"},
		{done, []int{0, 1}, func(p *parcel) { p.priority++ }, "garbled"},
		{done, []int{0, 1}, func(p *parcel) { p.label = "" }, "garbled"},
	} {
		w := &world{t: t, verdict: newVerdict()}
		f := w.addFlow("puts", true, "Q")
		f.atomic = true
		_, parcels := f.begin(2)
		f.told(0, all(c.put, parcels))
		for _, number := range c.got {
			got := parcels[number]
			if c.damage != nil {
				c.damage(&got)
			}
			if s, ok := w.identify(got, "Q", "Q"); ok {
				s.note(delivery{}) // As if they had one priority.
				s.told(done)
			}
		}
		f.audit()
		w.wantOnly(c.finding)
	}
}

// oneMessage gives a world with one acknowledged message for LINE on P2, and that message as a get would return it.
func oneMessage(t *testing.T) (*world, sighting, client.Message) {
	w := &world{t: t, verdict: newVerdict(), members: []*member{{name: "P2"}}}
	w.addConsumer("P2", "LINE")
	f := w.addFlow("puts", true, "LINE@P2")
	_, parcels := f.begin(1)
	f.told(0, all(done, parcels))
	message := asMessages(parcels)[0]
	message.Persistence, message.PutTime = client.Persistent, time.Now().Add(-time.Minute)
	return w, f.sighting(f.places["LINE@P2"], 0, "LINE@P2"), message
}

// wantOnly is wantFinding for a kind of finding, or for none.
func (w *world) wantOnly(kind string) {
	w.t.Helper()
	if kind != "" {
		w.wantFinding("^" + kind + ":")
	} else if findings := w.verdict.all(); len(findings) > 0 {
		w.t.Errorf("the checker has found %q", findings)
	}
}

func TestTheCheckerCountsOnlyFailures(t *testing.T) {
	for _, c := range []struct {
		name     string
		failures int
		again    delivery // Unless it is on the backout queue.
		aside    bool
		finding  string
	}{
		{"marked", 0, delivery{redelivered: true}, false, ""},
		{"not marked", 0, delivery{}, false, "doubled"},
		{"counted after a failure", 1, delivery{redelivered: true, failures: 1}, false, ""},
		{"counted without one", 0, delivery{redelivered: true, failures: 1}, false, "overcounted"},
		{"moved at the threshold", backoutThreshold, delivery{}, true, ""},
		{"moved before it", backoutThreshold - 1, delivery{}, true, "needless backout"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, s, message := oneMessage(t)
			s.note(delivery{})
			for range c.failures {
				s.noteFailure()
			}
			if c.aside {
				w.judgeBackout(w.members[0], message)
			} else {
				s.note(c.again)
			}
			w.wantOnly(c.finding)
		})
	}
}

func TestTheCheckerWantsEvidenceForADeadLetter(t *testing.T) {
	const needless = "needless dead letter"
	for _, c := range []struct {
		name    string
		reason  reason.Code
		before  func(*world, sighting, *client.Message)
		finding string
	}{
		{"its member is removed", reason.UnknownRemoteQMgr, func(w *world, _ sighting, _ *client.Message) { w.removals.begin() }, ""},
		{"its member is back", reason.UnknownRemoteQMgr, func(w *world, _ sighting, _ *client.Message) { w.removals.begin()() }, needless},
		{"a notice", reason.UnknownRemoteQMgr, func(w *world, _ sighting, m *client.Message) { w.removals.begin(); m.Properties = nil }, needless},
		{"an unknown name", reason.UnknownObjectName, func(*world, sighting, *client.Message) {}, needless},
		{"the queue stayed full", reason.QueueFull, func(*world, sighting, *client.Message) {}, ""},
		{"it has not waited", reason.QueueFull, func(_ *world, _ sighting, m *client.Message) { m.PutTime = time.Now() }, needless},
		{"the queue had room", reason.QueueFull, func(w *world, _ sighting, _ *client.Message) {
			w.readers[0].removals = []removal{{time.Now().Add(-5 * time.Second), time.Now().Add(-4 * time.Second), 1}}
		}, needless},
		{"it was delivered too", reason.QueueFull, func(_ *world, s sighting, _ *client.Message) { s.told(done) }, "doubled"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, s, letter := oneMessage(t)
			c.before(w, s, &letter)
			letter.DeadLetter = &client.DeadLetter{Reason: int(c.reason), Queue: "LINE", QMgr: "P2", PutTime: time.Now()}
			if s, ok := w.judgeDeadLetter(w.members[0], letter); ok {
				s.noteAside(true)
			}
			w.flows[0].audit()
			w.wantOnly(c.finding)
		})
	}
}
