package cluster

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

const (
	moverPoll = 200 * time.Millisecond
	// backloggedPause lets a channel take the batches that a handover has given it.
	backloggedPause = 5 * time.Millisecond
)

// mover hands the messages of the cluster queues to other queue instances while this member drains, and sleeps otherwise.
type mover struct {
	qm        *qmgr.Manager
	wake      wake.Signal
	handovers map[string]*qmgr.Mover // Only run uses it.

	mu       sync.Mutex
	progress map[string]Progress
}

type Progress struct {
	Moved   int
	Staying int   // Messages that have moved too often, or are too long for every other queue instance.
	Stuck   error // Why the last step stopped short, if it did.
}

// Handovers describes the handovers that are under way, by queue.
func (m *Manager) Handovers() map[string]Progress {
	m.mover.mu.Lock()
	defer m.mover.mu.Unlock()
	return maps.Clone(m.mover.progress)
}

func HasConsumer(status qmgr.QueueStatus) bool {
	return status.Inputs > 0 || time.Since(status.LastInputClosed) < queue.ConsumerLinger
}

func (v *mover) run(ctx context.Context, drainedQueues func() map[string]bool) {
	for ctx.Err() == nil {
		var again <-chan time.Time
		if queues := drainedQueues(); len(queues)+len(v.handovers) > 0 {
			again = time.After(v.moveBatches(ctx, queues))
		}
		select {
		case <-ctx.Done():
		case <-v.wake:
		case <-again:
		}
	}
}

// drainedQueues returns the local queues of the clusters in which this member drains, and those that are leaving it.
func (m *Manager) drainedQueues() map[string]bool {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	if m.batching || m.closed {
		return nil
	}
	queues := make(map[string]bool)
	for _, ms := range m.clusters.connected() {
		draining := m.Draining(ms.name)
		for name, o := range ms.queues {
			if o.Kind == repository.LocalQueue && (draining || o.Leaving) {
				queues[name] = true
			}
		}
	}
	return queues
}

// moveBatches moves a batch of each queue, and returns the pause before the next.
func (v *mover) moveBatches(ctx context.Context, queues map[string]bool) time.Duration {
	maps.DeleteFunc(v.handovers, func(name string, _ *qmgr.Mover) bool { return !queues[name] })
	pause, progress := moverPoll, make(map[string]Progress, len(queues))
	for name := range queues {
		before := v.progress[name].Moved
		if v.handovers[name] == nil {
			v.handovers[name], before = qmgr.NewMover(v.qm, name, route.Move{FromDraining: true}), 0
		}
		moved, more, err := v.handovers[name].Step(ctx)
		progress[name] = Progress{before + moved, v.handovers[name].Unmovable(), err}
		if more {
			pause = 0
		} else if errors.Is(err, qmgr.ErrBacklogged) {
			pause = min(pause, backloggedPause)
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.progress = progress
	return pause
}
