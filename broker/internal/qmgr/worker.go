package qmgr

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// WorkerBatchBytes bounds what a [Worker] takes at a time. It should commit when its unit has grown as large.
const WorkerBatchBytes = 8 << 20

// Worker is a part that acts on the messages of one of the queue manager's own queues, in order.
type Worker struct {
	Queue string
	// Handle reports whether it has taken the delivery over, which it must have unless it fails.
	Handle func(context.Context, *Input, Delivery) (consumed bool, err error)
	// Commit ends each batch, also one that has failed halfway.
	Commit func() error
	// Warn hears of each failure that differs from the one before.
	Warn func(error)
}

// Work runs a worker until ctx ends. After a failure, it soon begins again with what was not consumed.
func (m *Manager) Work(ctx context.Context, w Worker) {
	for last := ""; ctx.Err() == nil; {
		if err := m.workUntilFailure(ctx, w); ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			w.Warn(err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func (m *Manager) workUntilFailure(ctx context.Context, w Worker) error {
	input, err := m.OpenInput(w.Queue, InputOptions{Uncounted: true})
	if err != nil {
		return err
	}
	defer input.Close()
	for {
		taken, err := input.Take(ctx, TakeOptions{Want: queue.Want{Max: 256, MaxBytes: WorkerBatchBytes, Wait: queue.Forever}, Unseen: true})
		for err == nil && len(taken) > 0 {
			var consumed bool
			consumed, err = w.Handle(ctx, input, taken[0])
			if consumed {
				taken = taken[1:]
			}
		}
		err = errors.Join(err, w.Commit())
		Release(taken)
		if err != nil {
			return err
		}
	}
}
