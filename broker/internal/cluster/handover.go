package cluster

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

const (
	// consumerLinger is how long a queue instance counts as served after its last consumer has gone. An HTTP get
	// opens and closes its queue, and an application may only be reconnecting.
	consumerLinger = 5 * time.Second
	moverPoll      = 200 * time.Millisecond
	// backloggedPause lets a channel take the batches that a handover has given it.
	backloggedPause = 5 * time.Millisecond
)

// mover hands the messages of a cluster queue to other queue instances while this member drains or, with
// CLWLCONS(YES), while the queue has no consumer. It sleeps unless some queue is drained or has CLWLCONS(YES).
type mover struct {
	qm        *qmgr.Manager
	wake      wake.Signal
	handovers map[string]*handover // Only run uses it.

	mu       sync.Mutex
	progress map[string]Progress
}

type handover struct {
	*qmgr.Mover
	move route.Move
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
	return status.Inputs > 0 || time.Since(status.LastInputClosed) < consumerLinger
}

func (v *mover) run(ctx context.Context, dueMoves func() (map[string]route.Move, bool)) {
	for ctx.Err() == nil {
		var again <-chan time.Time
		if moves, poll := dueMoves(); poll || len(v.handovers) > 0 {
			again = time.After(v.moveBatches(ctx, moves))
		}
		select {
		case <-ctx.Done():
		case <-v.wake:
		case <-again:
		}
	}
}

// dueMoves returns the queues whose messages should move, and whether any queue needs polling. It also tells the
// clusters when a queue has gained or lost its consumers.
func (m *Manager) dueMoves() (moves map[string]route.Move, poll bool) {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	if m.batching || m.closed {
		return nil, false
	}
	moves, served := make(map[string]route.Move), make(map[string]bool)
	pastStart := time.Since(m.QMgr.Started()) > consumerLinger // Consumers need time to connect after a start.
	for _, ms := range m.clusters.connected() {
		draining := m.Draining(ms.name)
		for name, o := range ms.queues {
			if o.Kind != repository.LocalQueue || !draining && o.Consumers == "" {
				continue
			}
			poll = true
			// Messages that are held have a consumer, even if that has closed the queue.
			if status, _ := m.QMgr.QueueStatus(name); o.Consumers != "" && (HasConsumer(status) || status.UncommittedGets > 0) {
				served[name] = true
			}
			if draining {
				moves[name] = route.Move{FromDraining: true}
			} else if !served[name] && pastStart && !moves[name].FromDraining {
				moves[name] = route.Move{FromNoConsumer: true}
			}
		}
	}
	if !maps.Equal(served, m.served) {
		m.served = served
		for _, ms := range m.clusters.connected() {
			m.declare(ms)
		}
	}
	return moves, poll
}

// moveBatches moves a batch of each queue, and returns the pause before the next.
func (v *mover) moveBatches(ctx context.Context, moves map[string]route.Move) time.Duration {
	maps.DeleteFunc(v.handovers, func(name string, h *handover) bool { return moves[name] != h.move })
	pause, progress := moverPoll, make(map[string]Progress, len(moves))
	for name, move := range moves {
		before := v.progress[name].Moved
		if v.handovers[name] == nil {
			v.handovers[name], before = &handover{qmgr.NewMover(v.qm, name, move), move}, 0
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
