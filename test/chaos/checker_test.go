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

func (h *harness) wantFinding(pattern string) {
	h.t.Helper()
	findings := h.checker.all()
	if len(findings) == 0 || !regexp.MustCompile(pattern).MatchString(findings[0].text) {
		h.t.Fatalf("the checker has found %q", findings)
	}
	h.t.Logf("after %v: %s", h.checker.counts, findings[0])
}

func TestTheCheckerCatchesWhatIsDisabled(t *testing.T) {
	for _, m := range []struct{ name, file, text, replacement, finding string }{
		{"the receiver's checkpoint", "broker/internal/channel/receiver.go", "r.manager.sequences.received.Set(unit.Entry(), r.id.key(), at)", "", "doubled|disagree"},
		{"the in-doubt rule", "broker/internal/channel/indoubt_store.go", "s.reclaim(id, record)", "s.reclaim(id, batchRecord{SequenceID: record.SequenceID, After: record.After, Count: record.Count})", "doubled"},
	} {
		t.Run(m.name, func(t *testing.T) {
			h := newHarness(t, ferrytest.Variant(t, ferrytest.Edit{File: m.file, Text: m.text, Replacement: m.replacement}))
			h.startClients(10 * (*rate))
			h.injectFaults(plan{seed: chosenSeed(t), kinds: "kill", faults: 60})
			h.finishAndAudit(20 * time.Second)
			h.wantFinding(m.finding)
		})
	}
}

// The messages cross no channel, which would notice the gap and stop before the audit could.
func TestTheCheckerFindsWhatIsLostWithoutTheSync(t *testing.T) {
	cutPowerUnderABacklog := func(h *harness) {
		out := h.member("OUT")
		must(h.t, out.nodes[0].disk.syncAfter(nil)) // The definitions.
		f := h.addFlow("local puts", true, "BACK@OUT")
		h.producers.Go(func() { h.produce(f, h.inUnits(out, "BACK", ""), *rate) })
		must(h.t, retry(h.checker, waitLimit, func() error {
			if f.count() < 1000 {
				return errors.New("too few puts are acknowledged")
			}
			return nil
		}))
		h.checker.check(fault{harness: h, faultRecord: new(faultRecord), node: out.nodes[0]}.cutPower())
		h.consumers.Go(h.addConsumer("OUT", "BACK").receiveOverAMQP)
		h.startAuditors()
		h.finishAndAudit(20 * time.Second)
	}
	t.Run("with it", func(t *testing.T) {
		h := newHarness(t, ferrytest.Binary())
		cutPowerUnderABacklog(h)
		h.report()
	})
	t.Run("without it", func(t *testing.T) {
		h := newHarness(t, ferrytest.Variant(t, withoutSync))
		cutPowerUnderABacklog(h)
		h.wantFinding("lost: message")
	})
}

func TestTheCheckerFindsEachKindOfViolation(t *testing.T) {
	for _, c := range []struct {
		put     outcome // Of one unit of work, with the messages 0 and 1.
		got     []int
		damage  func(*content)
		finding string
	}{
		{committed, []int{0, 1}, nil, ""},
		{unknown, nil, nil, ""},
		{committed, []int{0}, nil, "lost"},
		{committed, []int{0, 1, 1}, nil, "doubled"},
		{committed, []int{1, 0}, nil, "out of order"},
		{notCommitted, []int{0}, nil, "revived"},
		{unknown, []int{0}, nil, "torn"},
		{committed, []int{0, 1}, func(p *content) { p.body = append(p.body, 0) }, "garbled"},
		{committed, []int{0, 1}, func(p *content) { p.priority++ }, "garbled"},
		{committed, []int{0, 1}, func(p *content) { p.label = "" }, "garbled"},
	} {
		h := &harness{t: t, checker: newChecker()}
		f := h.addFlow("puts", true, "Q")
		f.atomic = true
		_, contents := f.begin(2)
		f.notePut(0, all(c.put, contents))
		for _, number := range c.got {
			got := contents[number]
			if c.damage != nil {
				c.damage(&got)
			}
			if s, ok := h.identify(got, "Q", "Q"); ok {
				s.note(delivery{}) // As if they had one priority.
				s.noteGet(committed)
			}
		}
		f.audit()
		h.wantOnly(c.finding)
	}
}

// oneMessage returns a harness with one acknowledged message for LINE on P2, and that message as a get would return it.
func oneMessage(t *testing.T) (*harness, messageRef, client.Message) {
	h := &harness{t: t, checker: newChecker(), members: []*member{{name: "P2"}}}
	h.addConsumer("P2", "LINE")
	f := h.addFlow("puts", true, "LINE@P2")
	_, contents := f.begin(1)
	f.notePut(0, all(committed, contents))
	message := asMessages(contents)[0]
	message.Persistence, message.PutTime = client.Persistent, time.Now().Add(-time.Minute)
	return h, f.ref(f.targets["LINE@P2"], 0, "LINE@P2"), message
}

// wantOnly is wantFinding for a kind of finding, or for none.
func (h *harness) wantOnly(kind string) {
	h.t.Helper()
	if kind != "" {
		h.wantFinding("^" + kind + ":")
	} else if findings := h.checker.all(); len(findings) > 0 {
		h.t.Errorf("the checker has found %q", findings)
	}
}

func TestTheCheckerAllowsOneUnmarkedDeliveryAndOneRemovalAmongConsumers(t *testing.T) {
	one, other, earlier, later := new(consumer), new(consumer), time.Now(), time.Now().Add(time.Hour)
	for _, c := range []struct {
		name          string
		first, second delivery
		bothTake      bool
		finding       string
	}{
		{"the first delivery is read late", delivery{by: one, redelivered: true}, delivery{by: other, asked: earlier}, false, ""},
		{"both remove it", delivery{by: one, redelivered: true}, delivery{by: other, asked: earlier}, true, "doubled"},
		{"neither is marked", delivery{by: one}, delivery{by: other, asked: earlier}, false, "doubled"},
		{"a later connection", delivery{by: one, redelivered: true}, delivery{by: other, asked: later}, false, "doubled"},
		{"the same consumer", delivery{by: one, redelivered: true}, delivery{by: one, asked: earlier}, false, "doubled"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h, s, _ := oneMessage(t)
			s.note(c.first)
			s.noteGet(committed)
			s.note(c.second)
			if c.bothTake {
				s.noteGet(committed)
			}
			h.wantOnly(c.finding)
		})
	}
}

func TestTheCheckerCountsOnlyFailures(t *testing.T) {
	for _, c := range []struct {
		name     string
		failures int
		again    delivery // Unless it is on the backout queue.
		moved    bool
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
			h, s, message := oneMessage(t)
			s.note(delivery{})
			for range c.failures {
				s.noteFailure()
			}
			if c.moved {
				h.judgeBackout(h.members[0], message)
			} else {
				s.note(c.again)
			}
			h.wantOnly(c.finding)
		})
	}
}

func TestTheCheckerWantsEvidenceForADeadLetter(t *testing.T) {
	const needless = "needless dead letter"
	for _, c := range []struct {
		name    string
		reason  reason.Code
		before  func(*harness, messageRef, *client.Message)
		finding string
	}{
		{"its member is removed", reason.UnknownRemoteQMgr, func(h *harness, _ messageRef, _ *client.Message) { h.removals.begin() }, ""},
		{"its member is back", reason.UnknownRemoteQMgr, func(h *harness, _ messageRef, _ *client.Message) { h.removals.begin()() }, needless},
		{"a notice", reason.UnknownRemoteQMgr, func(h *harness, _ messageRef, m *client.Message) { h.removals.begin(); m.Properties = nil }, needless},
		{"an unknown name", reason.UnknownObjectName, func(*harness, messageRef, *client.Message) {}, needless},
		{"the queue stayed full", reason.QueueFull, func(*harness, messageRef, *client.Message) {}, ""},
		{"it has not waited", reason.QueueFull, func(_ *harness, _ messageRef, m *client.Message) { m.PutTime = time.Now() }, needless},
		{"the queue had room", reason.QueueFull, func(h *harness, _ messageRef, _ *client.Message) {
			h.queueConsumers[0].removals = []removal{{time.Now().Add(-5 * time.Second), time.Now().Add(-4 * time.Second), 1}}
		}, needless},
		{"it was delivered too", reason.QueueFull, func(_ *harness, s messageRef, _ *client.Message) { s.noteGet(committed) }, "doubled"},
	} {
		t.Run(c.name, func(t *testing.T) {
			h, s, letter := oneMessage(t)
			c.before(h, s, &letter)
			letter.DeadLetter = &client.DeadLetter{Reason: int(c.reason), Queue: "LINE", QMgr: "P2", PutTime: time.Now()}
			if s, ok := h.judgeDeadLetter(h.members[0], letter); ok {
				s.noteMoved(true)
			}
			h.flows[0].audit()
			h.wantOnly(c.finding)
		})
	}
}
