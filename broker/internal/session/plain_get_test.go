package session

import (
	"testing"
	"testing/synctest"
	"time"
)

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
