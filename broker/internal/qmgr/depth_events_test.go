package qmgr_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// depthRig has the queue Q, with MAXDEPTH(10).
type depthRig struct {
	*qmgrtest.Rig
	read event.Cursor
}

func newDepthRig(t *testing.T, settings ...string) *depthRig {
	r := &depthRig{Rig: qmgrtest.New(t, "QM1")}
	qmgrtest.Must(t, r.Catalog.Define(object.MaxDepth.With(object.New(object.QLocal, "Q"), 10)))
	r.alter(object.QMgr.Namespace(), "QM1", "PERFMEV=ENABLED")
	r.alter(object.Queues, "Q", settings...)
	r.ReportDepths(true)
	return r
}

func (r *depthRig) alter(ns object.Namespace, name string, settings ...string) {
	def, _ := r.Catalog.Definition(ns, name)
	for _, setting := range settings {
		keyword, value, _ := strings.Cut(setting, "=")
		var err error
		def, err = def.Set(keyword, value)
		qmgrtest.Must(r.TB, err)
	}
	qmgrtest.Must(r.TB, r.Catalog.Define(def))
}

func (r *depthRig) put(count int, edits ...func(*message.Message)) {
	for range count {
		_ = r.TryPut("Q", qmgrtest.Text("m", edits...)) // The queue may be full.
	}
}

func (r *depthRig) get(count int) {
	in, unit := r.Input("Q"), r.Begin()
	defer in.Close()
	for range count {
		qmgrtest.Must(r.TB, unit.Consume(r.Take(in, queue.Want{})[0]))
		qmgrtest.Must(r.TB, unit.Commit())
	}
}

// reported checks the events since its last call, each as its name and depth.
func (r *depthRig) reported(want string) {
	r.TB.Helper()
	page := r.Events.After(r.read, event.Filter{}, 100)
	var got []string
	for _, e := range page.Events {
		got = append(got, fmt.Sprint(strings.TrimPrefix(e.Kind, "queue/"), e.Details["depth"]))
	}
	if r.read = page.Next; strings.Join(got, " ") != want {
		r.TB.Errorf("got the events %q, want %q", got, want)
	}
}

func TestDepthEventsArmEachOtherAndObeyTheirSwitches(t *testing.T) {
	for switches, want := range map[string]string{
		"QDPHIEV=ENABLED QDPLOEV=ENABLED":   "high8 full10 low2 high8 full10 low2",
		"QDPHIEV=ENABLED":                   "high8 full10 high8 full10",
		"QDPHIEV=ENABLED QDPMAXEV=DISABLED": "high8 high8",
		"":                                  "full10 full10",
		"QDPLOEV=ENABLED QDPMAXEV=DISABLED": "low2 low2",
		"QDPMAXEV=DISABLED":                 "",
		"QDPHIEV=ENABLED QDPLOEV=ENABLED QDEPTHHI=0": "high1 low0 high1 full10 low0 high1 full10 low0",
		"QDPHIEV=ENABLED QDEPTHHI=55":                "high6 full10 high6 full10",
	} {
		r := newDepthRig(t, strings.Fields(switches)...)
		before, _ := r.Catalog.Definition(object.Queues, "Q")
		r.put(2)
		r.get(2)
		for range 2 {
			r.put(13)
			r.get(10)
		}
		r.reported(want)
		if after, _ := r.Catalog.Definition(object.Queues, "Q"); !after.Equal(before) {
			t.Errorf("with %s, the definition has changed", switches)
		}
	}
}

func TestEveryCrossingIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newDepthRig(t, "QDPHIEV=ENABLED", "QDPLOEV=ENABLED")
		stage := func(unit *qmgr.Unit, count int) {
			for range count {
				_ = unit.PutTo(t.Context(), route.Address{Queue: "Q"}, qmgrtest.Text("m")) // The queue may be full.
			}
			unit.Backout()
		}
		stage(r.Begin(), 8)
		r.reported("high8 low2")
		stage(r.BeginForEvents(), 12)
		r.reported("")

		r.put(8, func(m *message.Message) { m.Expires = time.Now().Add(time.Minute) })
		time.Sleep(2 * time.Minute)
		synctest.Wait()
		r.reported("high8 low2")

		r.put(9)
		_, err := r.Catalog.Clear("Q")
		qmgrtest.Must(t, err)
		r.reported("high8 low0")

		r.put(5)
		r.alter(object.Queues, "Q", "MAXDEPTH=6")
		r.alter(object.Queues, "Q", "DESCR=other")
		r.alter(object.Queues, "Q", "MAXDEPTH=100")
		r.alter(object.Queues, "Q", "MAXDEPTH=6")
		r.reported("high5 low5 high5")

		restarted := &depthRig{Rig: r.AfterPowerLoss()}
		restarted.ReportDepths(true)
		restarted.reported("high5")

		r.alter(object.Queues, "Q", "QDPHIEV=DISABLED", "QDPLOEV=DISABLED", "QDPMAXEV=DISABLED")
		r.get(5)
		r.put(7)
		r.reported("")
	})
}
