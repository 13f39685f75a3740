package qmgr_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

var (
	must     = qmgrtest.Must
	text     = qmgrtest.Text
	volatile = qmgrtest.Volatile
	priority = qmgrtest.Priority
	bodyOf   = qmgrtest.Body
)

func refused(t *testing.T, err error, want reason.Code) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func asking(options message.Report) func(*message.Message) {
	return func(m *message.Message) { m.Report, m.ReplyToQueue, m.CorrelationID = options, "R", message.ID{9} }
}
