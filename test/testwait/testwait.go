// Package testwait lets tests wait on a condition instead of sleeping.
package testwait

import (
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen. It is generous because it only bounds a failure.
const Patience = 60 * time.Second

// Until polls check until it returns nil, and fails the test with its last error if Patience runs out.
func Until(tb testing.TB, check func() error) {
	tb.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("still after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Receive returns what the channel gives, and fails the test if Patience runs out first.
func Receive[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(Patience):
		tb.Fatalf("nothing has come in %v", Patience)
	}
	return value
}
