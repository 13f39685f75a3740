package qmgr_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

func TestAShutdownDuringARemovalLeavesAJournalThatOpens(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		r := qmgrtest.New(t, "QM1", "QLOCAL Q")
		in, err := r.OpenInput("Q", qmgr.InputOptions{Prefetch: true})
		must(t, err)
		r.Put("Q", text("leaving"), text("staying"))
		taken, err := in.Take(t.Context(), qmgr.TakeOptions{Unseen: true})
		must(t, err)
		unit := r.Begin()
		unit.Entry().Deferrable = true
		must(t, errors.Join(unit.Consume(taken[0]), unit.Submit(false, func(error) {}), r.Close()))
		r.AfterPowerLoss().Holds("Q", "staying")
	})
}

func TestExpiryDoesNotKeepAFailedQueueManagerFromClosing(t *testing.T) {
	t.Parallel()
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
