package qmgr

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
)

const (
	// MaxDrains is how often a drain may move a message. It is far more than operators ask for, and so only ends a loop.
	MaxDrains = 64
	// A move stays just ahead of the channels, so that the rest of the messages can still be got here, or go elsewhere.
	moveBatchSize, moveBatchBytes, maxBacklogDepth = 256, 8 << 20, 1024
)

// Mover moves the messages of the local instance of a cluster queue to other queue instances. Each batch leaves the queue and
// enters the backlogs in one unit of work, and the channels do the rest, so each message moves exactly once. One goroutine uses
// it at a time.
type Mover struct {
	manager *Manager
	request route.Request // Its Binding keeps the messages of a DEFBIND(OPEN) queue together, and so in order.

	after     queue.Key // The current pass over the queue has dealt with the messages up to this one.
	skipped   int       // How many of those have moved too often, or are too long.
	unmovable int       // The same count for the last pass that finished.
	puts      uint64    // The queue's count of puts when the latest pass began.
}

// NewMover returns a mover for the named queue. move says why its messages have to leave.
func NewMover(qm *Manager, name string, move route.Move) *Mover {
	return &Mover{manager: qm, request: route.Request{Address: route.Address{Queue: name}, Move: move}}
}

// Step moves one batch, and reports whether more can be moved at once. The error is route.ErrNoBetter if no other queue
// instance can take the messages at present.
func (mv *Mover) Step(ctx context.Context) (moved int, more bool, err error) {
	local, err := mv.manager.Catalog.LocalQueue(mv.request.Queue)
	if err != nil {
		return 0, false, err
	}
	if mv.after == 0 {
		status := local.Queue.Status()
		if status.Depth == 0 || status.Puts == mv.puts && status.Depth <= mv.unmovable {
			return 0, false, nil
		}
		mv.puts, mv.skipped = status.Puts, 0
	}
	dryRun := mv.request
	dryRun.DryRun = true
	if _, err := mv.manager.Resolve(ctx, dryRun); err != nil {
		return 0, false, err
	}
	holds := local.Queue.ClaimAfter(mv.after, moveBatchSize)
	if len(holds) == 0 {
		mv.after, mv.unmovable = 0, mv.skipped
		return 0, false, nil
	}
	return mv.moveBatch(ctx, holds)
}

// Unmovable counts the messages that the last pass could not move, because they have moved too often or are too long.
func (mv *Mover) Unmovable() int { return mv.unmovable }

// ErrBacklogged pauses a move until a channel has caught up.
var ErrBacklogged = errors.New("the channel to the other instance is behind")

func (mv *Mover) moveBatch(ctx context.Context, holds []queue.Hold) (moved int, more bool, err error) {
	unit := mv.manager.BeginFor("the drain")
	var skipped []queue.Hold
	for len(holds) > 0 && unit.size < moveBatchBytes {
		var skip bool
		if skip, err = mv.move(ctx, unit, holds[0]); err != nil {
			break
		}
		mv.after = holds[0].Key()
		if skip {
			skipped = append(skipped, holds[0])
		} else {
			unit.Discard(holds[0])
			moved++
		}
		holds = holds[1:]
	}
	mv.skipped += len(skipped)
	queue.ReleaseAll(append(skipped, holds...))
	if failure := unit.Commit(); failure != nil {
		mv.after = 0
		return 0, false, failure
	}
	return moved, err == nil, err
}

func (mv *Mover) move(ctx context.Context, unit *Unit, hold queue.Hold) (skip bool, err error) {
	m, err := hold.Load()
	if err != nil {
		return false, err
	}
	if m.Moves >= MaxDrains {
		return true, nil
	}
	request := mv.request
	request.Length = m.Content.Length()
	to, err := unit.resolve(ctx, request, m)
	switch {
	case errors.Is(err, route.ErrTooLong):
		return true, nil
	case err != nil:
		return false, err
	case !to.Backlog:
		return false, route.ErrNoBetter
	case to.local.Queue.Status().Depth >= maxBacklogDepth:
		return false, ErrBacklogged
	}
	mv.request.Binding = to.Binding
	m.Moves++
	return false, unit.deliverTo(ctx, &to, m, request.Length, transitOf(m))
}
