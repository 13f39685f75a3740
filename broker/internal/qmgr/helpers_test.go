package qmgr_test

import (
	"errors"
	"testing"

	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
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
