// Package testwait lets tests wait on a condition instead of sleeping.
package testwait

import (
	"context"
	"testing"
	"time"
)

// Timeout is how long a test waits for something that should happen. It is generous because it only bounds a failure.
const Timeout = 60 * time.Second

// Until polls check until it returns nil. After Timeout, it fails the test with the last error.
func Until(tb testing.TB, check func() error) {
	tb.Helper()
	poll(tb, check, func(elapsed time.Duration) time.Duration {
		return min(time.Millisecond+elapsed, 50*time.Millisecond)
	})
}

// UntilSlowly is Until for a check that is costly, such as one that starts a process. The longer it has waited, the
// less often it polls, so it can miss a state that lasts less than a quarter of a second.
func UntilSlowly(tb testing.TB, check func() error) {
	tb.Helper()
	poll(tb, check, func(elapsed time.Duration) time.Duration {
		return min(20*time.Millisecond+elapsed/3, 250*time.Millisecond)
	})
}

func poll(tb testing.TB, check func() error, pause func(elapsed time.Duration) time.Duration) {
	tb.Helper()
	began := time.Now()
	for {
		err := check()
		if err == nil {
			return
		}
		elapsed := time.Since(began)
		if elapsed > Timeout {
			tb.Fatalf("still after %v: %v", Timeout, err)
		}
		time.Sleep(pause(elapsed))
	}
}

// Receive returns the channel's next value, and fails the test if none comes within Timeout.
func Receive[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(Timeout):
		tb.Fatalf("nothing has come in %v", Timeout)
	}
	return value
}

// Context returns a context that ends after Timeout, or with the test.
func Context(tb testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(tb.Context(), Timeout)
	tb.Cleanup(cancel)
	return ctx
}
