package background

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestStopWaitsForTheTasksAndAdmitsNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := false
		g := Start(func(ctx context.Context) {
			<-ctx.Done()
			time.Sleep(time.Minute)
			ended = true
		})
		g.Stop()
		if !ended {
			t.Error("Stop returned before its task")
		}
		if g.Go(func(context.Context) { t.Error("a task ran after Stop") }) {
			t.Error("Go reported a start after Stop")
		}
	})
}
