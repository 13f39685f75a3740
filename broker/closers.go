package broker

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/background"
)

// closers has a function that closes each part, in the order in which the parts were started.
type closers []func() error

func (c *closers) add(closePart func()) {
	*c = append(*c, func() error {
		closePart()
		return nil
	})
}

func (c *closers) addErr(closePart func() error) { *c = append(*c, closePart) }

// run starts a goroutine for each task. Closing cancels them together, and waits for them.
func (c *closers) run(tasks ...func(context.Context)) { c.add(background.Start(tasks...).Stop) }

func (c *closers) closeAll() (failures error) {
	for _, closePart := range slices.Backward(*c) {
		failures = errors.Join(failures, closePart())
	}
	return failures
}

// closeAllDespite is closeAll, except that while the disk is hung it waits at most limit for each part before it closes
// the next. Otherwise clients and channels would stay with an instance that has been replaced. It returns when all have ended.
func (c *closers) closeAllDespite(hung func() <-chan struct{}, limit time.Duration) error {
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
			case <-time.After(limit):
			}
		}
	}
	closing.Wait()
	slices.Reverse(failures)
	return errors.Join(failures...)
}
