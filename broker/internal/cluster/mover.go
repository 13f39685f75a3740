package cluster

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/repository"
)

const (
	// ConsumerLinger is how long an instance counts as served after its last consumer. An HTTP get opens and closes
	// its queue, and an application may only be reconnecting.
	ConsumerLinger = 5 * time.Second
	moverPoll      = 200 * time.Millisecond
	// backloggedPause lets a channel take the batches that a handover has given it.
	backloggedPause = 5 * time.Millisecond
)

// mover tells the clusters which instances have consumers, and hands over the messages of those that have none, or
// whose member drains. It sleeps unless some queue is of either kind.
type mover struct {
	wake    chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup

	handovers map[string]*handover // The goroutine's own.

	mu       sync.Mutex
	progress map[string]Progress
}

type handover struct {
	*qmgr.Handover
	move route.Move
}

// Progress is how the handover of one queue goes.
type Progress struct {
	Moved   int
	Staying int   // Have moved too often, or are too long for any other instance.
	Stuck   error // Why the last step stopped short, if it did.
}

// Handovers reports, by queue, on those under way.
func (m *Manager) Handovers() map[string]Progress {
	m.mover.mu.Lock()
	defer m.mover.mu.Unlock()
	return maps.Clone(m.mover.progress)
}

// HasConsumer reports whether a queue counts as served.
func HasConsumer(status qmgr.QueueStatus) bool {
	return status.Inputs > 0 || time.Since(status.LastInputClosed) < ConsumerLinger
}

func (v *mover) nudge() {
	select {
	case v.wake <- struct{}{}:
	default:
	}
}

func (v *mover) start(m *Manager) {
	var ctx context.Context
	ctx, v.cancel = context.WithCancel(context.Background())
	v.handovers = make(map[string]*handover)
	v.running.Go(func() {
		for ctx.Err() == nil {
			var again <-chan time.Time
			if moves, watching := m.dueMoves(); watching || len(v.handovers) > 0 {
				again = time.After(v.round(ctx, m.QMgr, moves))
			}
			select {
			case <-ctx.Done():
			case <-v.wake:
			case <-again:
			}
		}
	})
}

func (v *mover) stop() {
	if v.cancel != nil {
		v.cancel()
		v.running.Wait()
	}
}

// dueMoves also declares any change in which instances are served.
func (m *Manager) dueMoves() (moves map[string]route.Move, watching bool) {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	if m.batching || m.closed {
		return nil, false
	}
	moves, served := make(map[string]route.Move), make(map[string]bool)
	settled := time.Since(m.QMgr.Started()) > ConsumerLinger
	for _, ms := range m.connected() {
		draining := m.Draining(ms.name)
		for name, o := range ms.objects {
			if o.Kind != repository.LocalQueue || !draining && o.Consumers == "" {
				continue
			}
			watching = true
			// Messages that are held have a consumer, even if that has closed the queue.
			if status, _ := m.QMgr.QueueStatus(name); o.Consumers != "" && (HasConsumer(status) || status.UncommittedGets > 0) {
				served[name] = true
			}
			if draining {
				moves[name] = route.Move{FromDraining: true}
			} else if !served[name] && settled && !moves[name].FromDraining {
				moves[name] = route.Move{FromUnserved: true}
			}
		}
	}
	if !maps.Equal(served, m.served) {
		m.served = served
		for _, ms := range m.connected() {
			m.declare(ms)
		}
	}
	return moves, watching
}

// round moves a batch of each queue, and returns the pause before the next.
func (v *mover) round(ctx context.Context, qm *qmgr.Manager, moves map[string]route.Move) time.Duration {
	maps.DeleteFunc(v.handovers, func(name string, h *handover) bool { return moves[name] != h.move })
	pause, progress := moverPoll, make(map[string]Progress, len(moves))
	for name, move := range moves {
		before := v.progress[name].Moved
		if v.handovers[name] == nil {
			v.handovers[name], before = &handover{qm.NewHandover(name, move), move}, 0
		}
		moved, more, err := v.handovers[name].Step(ctx)
		progress[name] = Progress{before + moved, v.handovers[name].Staying(), err}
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
