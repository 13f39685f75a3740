package qmgr_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

func TestMAXFSIZECountsEveryMessageThatAQueueHoldsOrAwaits(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QMGR QM1 MAXMSGL=30000000", "QLOCAL Q MAXMSGL=30000000")
	sized := func(megabytes int, edits ...func(*message.Message)) *message.Message {
		return text(strings.Repeat("x", megabytes<<20-1000), edits...)
	}
	// A put that is backed out shows the room without using it.
	hasRoom := func(r *qmgrtest.Rig, megabytes int) {
		t.Helper()
		for size, want := range map[int]error{megabytes: nil, megabytes + 1: reason.QueueFull} {
			unit := r.Begin()
			if err := unit.PutTo(t.Context(), route.Address{Queue: "Q"}, sized(size)); !errors.Is(err, want) {
				t.Fatalf("a put of %d MiB gave %v, not %v", size, err, want)
			}
			unit.Backout()
		}
	}
	r.Put("Q", sized(4))
	r.Set("QLOCAL Q MAXMSGL=30000000 MAXFSIZE=20")
	hasRoom(r, 16)
	r.Put("Q", sized(3, qmgrtest.Volatile))
	prepared := r.Begin()
	must(t, prepared.PutTo(t.Context(), route.Address{Queue: "Q"}, sized(5)))
	hasRoom(r, 8)
	must(t, prepared.Prepare("branch", new(journal.Entry)))

	restarted := r.AfterPowerLoss()
	hasRoom(restarted, 11)
	must(t, restarted.Recovered("branch").Commit())
	hasRoom(restarted, 11)
	_, err := restarted.Catalog.Clear("Q")
	must(t, err)
	restarted.Put("Q", sized(1))
	hasRoom(restarted, 19)

	must(t, prepared.Commit())
	hasRoom(r, 8)
	for r.Depth("Q") > 0 {
		must(t, consumeAll(r, "Q").Commit())
	}
	r.Put("Q", sized(1))
	hasRoom(r, 19)
	if err := r.TryPut("Q", sized(21)); !errors.Is(err, reason.MessageTooBigForQueue) {
		t.Errorf("a message that can never fit gave %v", err)
	}
}
