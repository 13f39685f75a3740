package wake

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func ready(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func TestNotificationsOfASignalCountAsOne(t *testing.T) {
	s := NewSignal()
	s.Notify()
	s.Notify()
	if first, second := ready(s), ready(s); !first || second {
		t.Fatalf("received %v, then %v", first, second)
	}
}

func TestWaitTakesANotificationOrEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		s := NewSignal()
		time.AfterFunc(time.Second, s.Notify)
		if first, second := s.Wait(ctx), s.Wait(ctx); !first || second {
			t.Fatalf("woken: %v, then %v", first, second)
		}
	})
}

func TestABroadcastWakesOnlyThoseWhoAlreadyWait(t *testing.T) {
	var b Broadcast
	first, second := b.Next(), b.Next()
	b.Notify()
	if late := b.Next(); !ready(first) || !ready(second) || ready(late) {
		t.Fatalf("woken: %v, %v, and the late one %v", ready(first), ready(second), ready(late))
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		start := time.Now()
		if !Sleep(ctx, time.Minute) || Sleep(ctx, time.Minute) || time.Since(start) != 90*time.Second {
			t.Fatalf("slept for %v", time.Since(start))
		}
	})
}
