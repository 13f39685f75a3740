package channel

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAStopReturnsOnlyOnceTheStatusShowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ts attemptLoop
		shown := false
		go ts.loop(t.Context(), func() {
			time.Sleep(time.Second) // By the fake clock: the goroutine is slow to go on.
			shown = true
		}, func(current *attempt, _ *requesterCall) { <-current.waiting.Done() })
		synctest.Wait()
		must(t, ts.endAttempt(t.Context(), false))
		if !shown {
			t.Error("a DELETE that follows would find the channel active")
		}
	})
}
