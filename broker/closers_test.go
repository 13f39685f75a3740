package broker

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPartHoldsUpTheNextOnlyWhileTheDiskAnswers(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		hung, began, failure := make(chan struct{}), time.Now(), errors.New("failure")
		time.AfterFunc(10*time.Second, func() { close(hung) })
		starts := make([]time.Duration, 3)
		part := func(place int, takes time.Duration, err error) func() error {
			return func() error {
				starts[place] = time.Since(began)
				time.Sleep(takes)
				return err
			}
		}
		parts := closers{part(2, 0, nil), part(1, time.Hour, failure), part(0, 5*time.Second, nil)}
		err := parts.closeAllDespite(func() <-chan struct{} { return hung }, time.Second)
		if want := []time.Duration{0, 5 * time.Second, 11 * time.Second}; !slices.Equal(starts, want) || !errors.Is(err, failure) {
			t.Errorf("the parts began to close at %v, want %v; the error is %v", starts, want, err)
		}
	})
}
