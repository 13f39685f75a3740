package qmgr_test

import (
	"errors"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

func TestGetsWithOneSelectorShareTheirSearch(t *testing.T) {
	t.Parallel()
	const rejected = 200
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("a", priority(4), volatile))
	for range rejected {
		r.Put("Q", text("no", priority(4), volatile))
	}
	reads := 0
	get := func(selectorText, want string) []qmgr.Delivery {
		t.Helper()
		in, err := r.OpenInput("Q", queue.Selection{Text: selectorText, Selector: func(m *message.Message) bool {
			reads++
			return (bodyOf(m) != "no") == (selectorText == "wanted")
		}}.Options())
		must(t, err)
		defer in.Close()
		taken, got := r.Take(in, queue.Want{Max: 2}), ""
		for _, delivery := range taken {
			got += bodyOf(delivery.Message)
		}
		if got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		return taken
	}
	held := get("wanted", "a")
	get("wanted", "")
	// These become available behind, before and after the place that the search has reached, while no consumer is open.
	qmgr.Release(held)
	r.Put("Q", text("b", priority(9), volatile), text("c", priority(4), volatile))
	get("wanted", "ba")
	get("wanted", "c")
	if reads != rejected+4 {
		t.Errorf("the selector read %d messages", reads)
	}
	get("the others", "nono")
}

func TestAStoredMessageInEachState(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("due"), text("later", func(m *message.Message) { m.DeliverAt = time.Now().Add(time.Hour) }))
	local, err := r.ReadableQueue("Q")
	must(t, err)
	holds := local.Queue.ClaimAfter(0, 2)
	for _, hold := range holds {
		m, err := hold.Load()
		must(t, err)
		id := r.StoredID(queue.Browsed{Key: hold.Key(), Message: m})
		if err := r.RemoveStored("Q", id, qmgr.Actor{}, true); !errors.Is(err, reason.ObjectInUse) {
			t.Errorf("%s, while held: %v", bodyOf(m), err)
		}
		hold.Release()
		if _, err := r.ReadStored("Q", qmgr.StoredID{Key: id.Key}); !errors.Is(err, reason.NoMessageAvailable) {
			t.Errorf("%s, by another digest: %v", bodyOf(m), err)
		}
		if found, err := r.ReadStored("Q", id); err != nil || bodyOf(found.Message) != bodyOf(m) {
			t.Errorf("%s: %v", bodyOf(m), err)
		}
		must(t, r.RemoveStored("Q", id, qmgr.Actor{}, false))
		if err := r.RemoveStored("Q", id, qmgr.Actor{}, false); !errors.Is(err, reason.NoMessageAvailable) {
			t.Errorf("%s, once removed: %v", bodyOf(m), err)
		}
	}
	if status, _ := r.QueueStatus("Q"); len(holds) != 2 || status.Depth != 0 {
		t.Errorf("of %d messages, %d are left", len(holds), status.Depth)
	}
}
