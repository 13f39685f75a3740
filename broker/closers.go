package broker

import (
	"errors"
	"slices"
	"sync"
	"time"
)

// closers end parts, and are in the order in which those have started.
type closers []func() error

func (c *closers) add(closePart func()) {
	*c = append(*c, func() error {
		closePart()
		return nil
	})
}

func (c *closers) closeAll() (failures error) {
	for _, closePart := range slices.Backward(*c) {
		failures = errors.Join(failures, closePart())
	}
	return failures
}

// closeAllDespite is closeAll, except that while the disk hangs a part that waits for it holds up the next for only so
// long. Otherwise clients and channels would stay with an instance that has been replaced. It returns when all have ended.
func (c *closers) closeAllDespite(hung func() <-chan struct{}, patience time.Duration) error {
	failures := make([]error, len(*c))
	var closing sync.WaitGroup
	for i, closePart := range slices.Backward(*c) {
		done := make(chan struct{})
		closing.Go(func() {
			defer close(done)
			failures[i] = closePart()
		})
		select {
		case <-done:
		case <-hung():
			select {
			case <-done:
			case <-time.After(patience):
			}
		}
	}
	closing.Wait()
	slices.Reverse(failures)
	return errors.Join(failures...)
}
