package qmgr_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestClearOfADeepQueueIsOneSmallWriteAndKeepsItsHandles(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const batches, batch = 20, 1000
		r := qmgrtest.New(t, "QM1", "QLOCAL Q MAXDEPTH=100000")
		in, wanted := r.Input("Q"), queue.Want{Match: queue.Match{CorrelationID: message.ID{9}}}
		var last *message.Message
		for range batches {
			messages := make([]*message.Message, batch)
			for i := range messages {
				messages[i] = text("old")
			}
			r.Put("Q", messages...)
			last = messages[0]
		}
		r.Put("Q", text("in memory", volatile, asking(0)))
		r.Take(in, wanted)[0].Release()
		advance(time.Second)

		written := r.JournalStats().WrittenBytes
		count, err := r.Catalog.Clear("Q")
		must(t, err)
		synctest.Wait()
		if stats := r.JournalStats(); count != batches*batch+1 || stats.WrittenBytes-written > 256 || stats.Bodies > 0 {
			t.Fatalf("clearing %d wrote %d bytes, and left %d bodies", count, stats.WrittenBytes-written, stats.Bodies)
		}
		if trace, err := r.Trace(queue.TraceQuery{ID: last.MessageID}); err != nil || len(trace.Past) != 2 || trace.Past[1].By.Part != "CLEAR QLOCAL" {
			t.Fatalf("the trace is %+v, %v", trace, err)
		}
		r.Put("Q", text("new", asking(0)))
		r.AfterPowerLoss().Holds("Q", "new")
		if taken := r.Take(in, wanted); len(taken) != 1 || bodyOf(taken[0].Message) != "new" {
			t.Fatalf("the handle took %v", taken)
		}
	})
}

func TestNothingIsTakenWhileAClearWaitsForTheDisk(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("a", asking(0)), text("b"))
	in, synced, cleared := r.Input("Q"), make(chan struct{}), make(chan error)
	r.FS.SetHook(func(kind fakefs.Kind, _ string) error {
		if kind == fakefs.Sync {
			<-synced
		}
		return nil
	})
	go func() {
		_, err := r.Catalog.Clear("Q")
		cleared <- err
	}()
	testwait.Until(t, func() error {
		if r.Bodies("Q") != "" {
			return errors.New("the clear has not begun")
		}
		return nil
	})
	r.Put("Q", text("meanwhile", volatile))
	for _, match := range []queue.Match{{}, {CorrelationID: message.ID{9}}} {
		if taken, err := in.Take(t.Context(), qmgr.TakeOptions{Want: queue.Want{Match: match}, Unseen: true}); len(taken) > 0 || err != nil {
			t.Errorf("%d messages were taken: %v", len(taken), err)
		}
	}
	_, err := r.Catalog.Clear("Q")
	refused(t, err, reason.ObjectInUse)
	cut := r.FS.AfterPowerLoss(0)
	close(synced)
	must(t, testwait.Receive(t, cleared))
	r.Put("Q", text("later"))
	r.Holds("Q", "later")
	r.AfterPowerLoss().Holds("Q", "later")
	if got := qmgrtest.Open(t, qmgrtest.Config("QM1", cut)).Bodies("Q"); got != "a b" && got != "" {
		t.Fatalf("a power cut during the clear left %q", got)
	}
}

func TestAQueueThatIsBeingDeletedCannotBeCleared(t *testing.T) {
	t.Parallel()
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("x"))
	cleared := make(chan error, 1)
	r.FS.SetHook(func(kind fakefs.Kind, _ string) error {
		if status, _ := r.QueueStatus("Q"); kind == fakefs.Sync && status.Depth > 0 && len(cleared) == 0 {
			if _, err := r.OpenInput("Q", qmgr.InputOptions{Uncounted: true}); err != nil {
				_, err := r.Catalog.Clear("Q")
				cleared <- err
			}
		}
		return nil
	})
	must(t, r.Catalog.Delete(object.Queues, "Q", true))
	refused(t, <-cleared, reason.QueueDeleted)
}
