package qmgr_test

import (
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func correlatedText(id message.ID) *message.Message {
	m := qmgrtest.Text("m")
	m.CorrelationID = id
	return m
}

func TestAPreparedUnitKeepsTheActorOfEachPutAndGet(t *testing.T) {
	t.Parallel()
	r, id := qmgrtest.Open(t, qmgrtest.Config("A", fakefs.New())), message.ID{1}
	r.Set("QLOCAL Q")
	r.Put("Q", correlatedText(id))
	unit := r.Begin()
	unit.ActAs(qmgr.Actor{Address: "idle"})
	unit.ActAs(qmgr.Actor{Address: "first"})
	must(t, unit.PutTo(t.Context(), route.Address{Queue: "Q"}, correlatedText(id)))
	unit.ActAs(qmgr.Actor{Address: "second"})
	must(t, unit.Consume(r.Take(r.Input("Q"), queue.Want{})[0]))
	unit.ActAs(qmgr.Actor{Address: "third"})
	must(t, unit.PutTo(t.Context(), route.Address{Queue: "Q"}, correlatedText(id)))
	must(t, unit.Prepare("u", new(journal.Entry)))

	r = r.AfterPowerLoss()
	must(t, r.Recovered("u").Commit())
	trace, err := r.Trace(queue.TraceQuery{ID: id, Correlated: true})
	must(t, err)
	var got []string
	for _, e := range trace.Past {
		got = append(got, fmt.Sprint(e.Action == queue.Put, " ", e.By.Address))
	}
	if want := []string{"false second", "true first", "true third"}; !slices.Equal(got, want) || len(trace.Now) != 2 || r.IsFirstRun() {
		t.Errorf("got %q, want %q, in %+v", got, want, trace)
	}
}

func TestATraceLeavesOutIDsThatOnlyHaveTheSameHash(t *testing.T) {
	t.Parallel()
	// Adding the checksum's polynomial leaves the checksum unchanged.
	id, twin, table := message.ID{9: 1}, message.ID{0xf1, 0x76, 0xec, 0x05, 0x01, 9: 1}, crc32.MakeTable(crc32.Castagnoli)
	if crc32.Checksum(id[:], table) != crc32.Checksum(twin[:], table) {
		t.Fatal("the hashes differ")
	}
	r := qmgrtest.Open(t, qmgrtest.Config("A", fakefs.New()))
	r.Set("QLOCAL Q")
	reply := correlatedText(id)
	r.Put("Q", correlatedText(twin), reply, correlatedText(twin))
	unit := r.Begin()
	for _, taken := range r.Take(r.Input("Q"), queue.Want{Max: 2}) {
		must(t, unit.Consume(taken))
	}
	must(t, unit.Commit())
	trace, err := r.Trace(queue.TraceQuery{ID: id, Correlated: true})
	if err != nil || len(trace.Now) != 0 || len(trace.Past) != 2 || trace.Past[1].MessageID != reply.MessageID {
		t.Errorf("got %+v, %v", trace, err)
	}
}
