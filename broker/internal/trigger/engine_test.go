package trigger

import (
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqtm"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// rig has the triggered queue Q and its initiation queue I, on a fake clock.
type rig struct {
	*qmgrtest.Rig
	t *testing.T

	mu       sync.Mutex
	channels []string
}

func (r *rig) Trigger(channel, xmitq string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.channels = append(r.channels, channel+"/"+xmitq)
	return nil
}

func scenario(t *testing.T, attributes string, run func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, Rig: qmgrtest.New(t, "QM", "QLOCAL I", "PROCESS P APPLICID=app", "QLOCAL Q TRIGGER=true INITQ=I PROCESS=P "+attributes)}
		t.Cleanup(Start(Config{QMgr: r.Manager, Channels: r, Logger: hclog.NewNullLogger()}).Close)
		synctest.Wait()
		run(r)
	})
}

func (r *rig) put(priorities ...message.Priority) {
	for _, priority := range priorities {
		r.Put("Q", qmgrtest.Text("m", qmgrtest.Priority(priority)))
		synctest.Wait()
	}
}

// get opens and closes the queue, as an HTTP request does.
func (r *rig) get(name string, count int) []qmgr.Delivery {
	in := r.Input(name)
	defer in.Close()
	synctest.Wait()
	return r.Take(in, queue.Want{Max: count})
}

func (r *rig) remove(deliveries []qmgr.Delivery) int {
	unit := r.Begin()
	for _, delivery := range deliveries {
		unit.RemoveDelivered(delivery.Hold)
	}
	qmgrtest.Must(r.t, unit.Commit())
	return len(deliveries)
}

// polls is a monitor that empties I ten times a second, and must get so many triggers in that time.
func (r *rig) polls(period time.Duration, want int, why string) {
	r.t.Helper()
	got := r.remove(r.get("I", 1000))
	for range period / (100 * time.Millisecond) {
		time.Sleep(100 * time.Millisecond)
		got += r.remove(r.get("I", 1000))
	}
	if got != want {
		r.t.Fatalf("%s: got %d triggers, want %d", why, got, want)
	}
}

func TestFirst(t *testing.T) {
	t.Parallel()
	scenario(t, "TRIGMPRI=4", func(r *rig) {
		r.put(3)
		r.polls(time.Minute, 0, "below TRIGMPRI")
		r.put(4, 9, 4)
		r.polls(4*time.Second, 1, "three puts")
		r.polls(32*time.Second, 3, "nobody reads, at 5, 15 and 35 s")
		r.polls(2*time.Minute, 4, "and then every 30 s")
		reader := r.Input("Q")
		r.remove(r.Take(reader, queue.Want{Max: 3}))
		r.put(5)
		r.polls(time.Minute, 0, "the queue is open")
		reader.Close()
		r.polls(readerLinger, 1, "the reader has left a message")
	})
}

func TestAReaderOverHTTPIsNotTakenForGone(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(r *rig) {
		r.put(slices.Repeat([]message.Priority{0}, 20)...)
		r.polls(0, 1, "the monitor has come")
		for range 19 {
			r.remove(r.get("Q", 1))
			r.polls(time.Second, 0, "between gets")
		}
		held := r.get("Q", 1)
		r.polls(time.Minute, 0, "a message is held")
		qmgr.Release(held)
		r.polls(readerLinger, 1, "the hold has run out")
		for range 10 {
			r.remove(r.get("Q", 1))
			r.put(0)
			r.polls(100*time.Millisecond, 0, "a put between two gets")
		}
		r.polls(200*time.Millisecond, 1, "the reader has not come back for it")
	})
}

func TestAReaderThatOnlyBacksOutMakesNoStorm(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(r *rig) {
		r.put(0)
		starts := 0
		for range 600 {
			if r.remove(r.get("I", 1)) > 0 {
				starts++
				qmgr.Release(r.get("Q", 1))
			}
			time.Sleep(100 * time.Millisecond)
		}
		if starts != 4 {
			r.t.Errorf("%d starts in a minute, want them at 0, 5, 15 and 35 s", starts)
		}
	})
}

func TestTriggersDoNotPileUp(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(r *rig) {
		r.Set("QMGR QM TRIGINT=0")
		r.Input("I")
		for range 100 {
			r.put(0)
			time.Sleep(10 * time.Second)
		}
		if depth := r.Depth("I"); depth != 1 {
			r.t.Errorf("%d trigger messages wait", depth)
		}
	})
}

func TestTriggerInterval(t *testing.T) {
	t.Parallel()
	scenario(t, "", func(r *rig) {
		r.Set("QMGR QM TRIGINT=500")
		r.put(0)
		r.polls(400*time.Millisecond, 1, "the first put")
		r.put(0)
		r.polls(100*time.Millisecond, 0, "a put within TRIGINT")
		r.put(0)
		r.polls(0, 1, "a put after it")
	})
}

func TestEvery(t *testing.T) {
	t.Parallel()
	scenario(t, "TRIGTYPE=EVERY TRIGMPRI=1", func(r *rig) {
		r.put(1, 1, 1)
		r.polls(time.Minute, 1, "a monitor comes after the puts")
		reader := r.Input("Q")
		r.put(1, 0, 1)
		r.polls(time.Minute, 2, "each put that counts, though the queue is open")
		reader.Close()
		r.polls(time.Minute, 1, "the reader has left messages")
		r.put(1)
		r.remove(r.get("I", 1))
		time.Sleep(time.Hour)
		r.put(1, 1, 1)
		r.polls(time.Minute, 3, "the monitor was waiting for a program")
		time.Sleep(time.Hour)
		r.put(1, 1, 1)
		r.polls(time.Minute, 1, "the monitor was gone")
	})
}

func TestDepth(t *testing.T) {
	t.Parallel()
	scenario(t, "TRIGTYPE=DEPTH TRIGDPTH=3 TRIGMPRI=1", func(r *rig) {
		r.put(1, 0, 1)
		r.polls(time.Minute, 0, "two that count")
		r.put(1, 1)
		r.polls(time.Minute, 1, "the third")
		if def, _ := r.Catalog.Definition(object.Queues, "Q"); object.Trigger.Of(def) {
			r.t.Fatal("the queue still has TRIGGER")
		}
		r.Set("QLOCAL Q TRIGGER=true TRIGDPTH=5")
		r.polls(time.Minute, 0, "four of five")
		r.Set("QLOCAL Q TRIGDPTH=4")
		r.polls(0, 1, "TRIGDPTH was lowered")
	})
}

func TestATriggerWaitsForWhatItNeeds(t *testing.T) {
	t.Parallel()
	for fault, cure := range map[string]string{
		"QLOCAL Q TRIGGER=false":        "QLOCAL Q TRIGGER=true",
		"QLOCAL Q TRIGTYPE=NONE":        "QLOCAL Q TRIGTYPE=FIRST",
		"QLOCAL Q GET=false":            "QLOCAL Q GET=true",
		"QLOCAL Q PROCESS=LATER":        "PROCESS LATER",
		"QLOCAL Q INITQ=OTHER":          "QLOCAL Q INITQ=I",
		"QLOCAL I PUT=false":            "QLOCAL I PUT=true",
		"QLOCAL I MAXDEPTH=0":           "QLOCAL I MAXDEPTH=1",
		"QLOCAL I TRIGGER=true INITQ=I": "QLOCAL I TRIGGER=false",
	} {
		scenario(t, "TRIGTYPE=DEPTH", func(r *rig) {
			r.Set(fault)
			r.put(0)
			r.polls(3*time.Second, 0, fault)
			r.Set(cure)
			r.polls(recheck, 1, cure)
		})
	}
}

func TestTheTriggerMessage(t *testing.T) {
	t.Parallel()
	scenario(t, "TRIGDATA=data", func(r *rig) {
		r.Set("PROCESS P ENVRDATA=env USERDATA=café")
		r.put(0)
		m := r.get("I", 1)[0].Message
		got, err := mqtm.Decode(m.Content.Body().Bytes)
		want := mqtm.Trigger{Queue: "Q", Process: "P", Data: "data", ApplicationType: 6, ApplicationID: "app", EnvironmentData: "env", UserData: "café"}
		if err != nil || got != want || m.Format != "MQTRIG" || m.Persistence != message.NotPersistent {
			r.t.Errorf("got %+v (%v) with %+v", got, err, m.Descriptor)
		}
	})
}

func TestTheChannelIsNamedByTriggerDataOrTheProcess(t *testing.T) {
	t.Parallel()
	for attributes, want := range map[string]string{"TRIGDATA=A": "A/Q", "TRIGTYPE=DEPTH": "B/Q", "PROCESS=": "/Q"} {
		scenario(t, "USAGE=XMITQ INITQ=SYSTEM.CHANNEL.INITQ "+attributes, func(r *rig) {
			r.Set("PROCESS P USERDATA=B")
			r.Put("THERE@Q", qmgrtest.Text("m"))
			synctest.Wait()
			if def, _ := r.Catalog.Definition(object.Queues, "Q"); !slices.Equal(r.channels, []string{want}) || !object.Trigger.Of(def) {
				r.t.Errorf("with %s, started %q, and TRIGGER is %v", attributes, r.channels, object.Trigger.Of(def))
			}
		})
	}
}
