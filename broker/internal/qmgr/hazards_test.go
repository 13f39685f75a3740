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
)

func TestAShutdownDuringARemovalLeavesAJournalThatOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		in, err := r.OpenInput("Q", qmgr.InputOptions{Prefetch: true})
		must(t, err)
		r.Put("Q", text("leaving"), text("staying"))
		taken, err := in.Take(t.Context(), qmgr.TakeOptions{Unseen: true})
		must(t, err)
		unit := r.Begin()
		unit.Entry().Unhurried = true
		must(t, errors.Join(unit.Consume(taken[0]), unit.Submit(false, func(error) {}), r.Close()))
		r.AfterPowerLoss().Holds("Q", "staying")
	})
}

func TestAQueueThatIsBeingDeletedCannotBeCleared(t *testing.T) {
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("x"))
	cleared := make(chan error, 1)
	r.FS.SetHook(func(kind fakefs.Kind, _ string) error {
		if status, _ := r.QueueStatus("Q"); kind == fakefs.Sync && status.Depth > 0 && len(cleared) == 0 {
			if _, err := r.OpenInput("Q", qmgr.InputOptions{Uncounted: true}); err != nil {
				_, err := r.Clear("Q")
				cleared <- err
			}
		}
		return nil
	})
	must(t, r.Delete(object.Queues, "Q", true))
	refused(t, <-cleared, reason.QueueDeleted)
}

func TestExpiryDoesNotKeepAFailedQueueManagerFromClosing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q MAXDEPTH=9000")
		messages := make([]*message.Message, 9000)
		for i := range messages {
			messages[i] = text("x", func(m *message.Message) { m.Expires = time.Now().Add(time.Hour) })
		}
		r.Put("Q", messages...)
		time.Sleep(time.Minute)
		r.FS.SetHook(func(fakefs.Kind, string) error { return errors.New("the disk broke") })
		<-r.Failed()
		time.Sleep(time.Second)
		if r.Close() == nil {
			t.Fatal("Close hides the failure")
		}
	})
}

func TestASelectorReadsEachMessageOnce(t *testing.T) {
	r := qmgrtest.New(t, "QM1", "QLOCAL Q")
	r.Put("Q", text("yes", priority(4)))
	for range 200 {
		r.Put("Q", text("no", priority(4), volatile))
	}
	reads := 0
	in, err := r.OpenInput("Q", qmgr.InputOptions{Selector: func(m *message.Message) bool {
		reads++
		return bodyOf(m) == "yes"
	}})
	must(t, err)
	for range 50 {
		r.Put("Q", text("yes", priority(5)))
		taken := r.Take(in, queue.Want{Max: 9})
		unit := r.Begin()
		must(t, errors.Join(unit.Consume(taken[0]), unit.Commit()))
		taken[1].Release()
	}
	if reads != 200+2*50 {
		t.Fatalf("the selector read %d messages", reads)
	}
}
