package session

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

func TestAPutWaitsForPlainGetsOnlyNearALimit(t *testing.T) {
	t.Parallel()
	unlimited := object.New(object.QLocal, "Q")
	limited, messages := object.MaxFileSize.With(unlimited, 20), []*message.Message{{Content: make([]byte, 1<<20)}}
	for _, c := range []struct {
		def    object.Definition
		status qmgr.QueueStatus
		want   bool
	}{
		{unlimited, qmgr.QueueStatus{Depth: 4999}, false},
		{unlimited, qmgr.QueueStatus{Depth: 5000}, true},
		{limited, qmgr.QueueStatus{Bytes: 18 << 20}, false},
		{limited, qmgr.QueueStatus{Bytes: 19 << 20}, true},
	} {
		if got := mayOverflow(c.def, c.status, messages); got != c.want {
			t.Errorf("got %v for %+v", got, c.status)
		}
	}
}

func TestAStalledGetHoldsUpOtherRequestsOnlyOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var gets pendingSteps
		waited := func() time.Duration {
			began := time.Now()
			gets.await(t.Context())
			return time.Since(began)
		}
		time.AfterFunc(time.Millisecond, gets.add())
		if got := waited(); got != time.Millisecond || !gets.isEmpty() {
			t.Errorf("waited %v for a quick get", got)
		}
		gets.add()
		gets.add()
		if first, second := waited(), waited(); first != maxPlainGetDelay || second != 0 {
			t.Errorf("waited %v, and then %v", first, second)
		}
	})
}
