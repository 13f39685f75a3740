package qmgr

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/wake"
)

// WorkerBatchBytes bounds what a [Worker] takes at a time. A worker should also commit when its unit reaches this size.
const WorkerBatchBytes = 8 << 20

// Worker is a consumer inside the queue manager, which handles the messages of one system queue in order.
type Worker struct {
	Queue string
	// Handle reports whether it has become the owner of the delivery. It must do so unless it returns an error.
	Handle func(context.Context, *Input, Delivery) (consumed bool, err error)
	// Commit ends each batch, even one that has failed halfway.
	Commit func() error
	// Warn is called for each failure that differs from the one before.
	Warn func(error)
}

// Run runs the worker until ctx ends. A second after a failure, it begins again with what was not consumed.
func (w Worker) Run(ctx context.Context, qm *Manager) {
	for last := ""; ctx.Err() == nil; wake.Sleep(ctx, time.Second) {
		if err := w.runUntilFailure(ctx, qm); ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			w.Warn(err)
		}
	}
}

func (w Worker) runUntilFailure(ctx context.Context, qm *Manager) error {
	input, err := qm.OpenInput(w.Queue, InputOptions{Uncounted: true})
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
