package qmgr

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
)

const (
	// MaxMoves is how often a message follows the consumers from instance to instance before it stays where it is.
	MaxMoves = 8
	// MaxDrains is the same for drains. It is far more than operators order, and so only ends a loop.
	MaxDrains = 64
	// A handover stays just ahead of the channels, so that the rest can still be got here, or go elsewhere.
	moveBatchSize, moveBatchBytes, maxBacklogDepth = 256, 8 << 20, 1024
)

// Handover moves the messages of a local instance of a cluster queue to other instances. Each batch leaves the queue
// and enters the backlogs in one unit of work, and the channels do the rest, so that every move is exactly once.
// One goroutine uses it at a time.
type Handover struct {
	manager *Manager
	request route.Request // Its Binding keeps the messages of a DEFBIND(OPEN) queue together, and so in order.

	after     queue.Key // The pass has dealt with the messages up to this one.
	skipped   int       // Of those, how many have moved too often, or are too long.
	unmovable int       // The same, of the last pass that finished.
	puts      uint64    // The queue's count when that pass began.
}

// NewHandover prepares one, for a move from the local instance.
func (m *Manager) NewHandover(name string, move route.Move) *Handover {
	return &Handover{manager: m, request: route.Request{Address: route.Address{Queue: name}, Move: move}}
}

// Step moves one batch, and reports whether more can be moved at once. The error is route.ErrNoBetter if no other
// instance can take the messages now.
func (h *Handover) Step(ctx context.Context) (moved int, more bool, err error) {
	local, err := h.manager.localQueue(h.request.Queue)
	if err != nil {
		return 0, false, err
	}
	if h.after == 0 {
		status := local.queue.Status()
		if status.Depth == 0 || status.Puts == h.puts && status.Depth <= h.unmovable {
			return 0, false, nil
		}
		h.puts, h.skipped = status.Puts, 0
	}
	trial := h.request
	trial.Trial = true
	if _, err := h.manager.Resolve(ctx, trial); err != nil {
		return 0, false, err
	}
	holds := local.queue.ClaimAfter(h.after, moveBatchSize)
	if len(holds) == 0 {
		h.after, h.unmovable = 0, h.skipped
		return 0, false, nil
	}
	return h.moveBatch(ctx, holds)
}

// Staying counts the messages that the last pass could not move, because they have moved too often or are too long.
func (h *Handover) Staying() int { return h.unmovable }

// ErrBacklogged pauses a handover until a channel has caught up.
var ErrBacklogged = errors.New("the channel to the other instance is behind")

func (h *Handover) moveBatch(ctx context.Context, holds []queue.Hold) (moved int, more bool, err error) {
	part := "the drain"
	if h.request.Move.FromUnserved {
		part = "a move to an instance with a consumer"
	}
	unit := h.manager.BeginFor(part)
	var skipped []queue.Hold
	for len(holds) > 0 && unit.size < moveBatchBytes {
		var skip bool
		if skip, err = h.move(ctx, unit, holds[0]); err != nil {
			break
		}
		h.after = holds[0].Key()
		if skip {
			skipped = append(skipped, holds[0])
		} else {
			unit.Discard(holds[0])
			moved++
		}
		holds = holds[1:]
	}
	h.skipped += len(skipped)
	queue.ReleaseAll(append(skipped, holds...))
	if failure := unit.Commit(); failure != nil {
		h.after = 0
		return 0, false, failure
	}
	return moved, err == nil, err
}

func (h *Handover) move(ctx context.Context, unit *Unit, hold queue.Hold) (skip bool, err error) {
	m, err := hold.Load()
	if err != nil {
		return false, err
	}
	if m.Moves >= MaxDrains || h.request.Move.FromUnserved && m.Moves >= MaxMoves {
		return true, nil
	}
	request := h.request
	request.Length = m.Content.Length()
	to, err := unit.resolveFor(ctx, request, m)
	switch {
	case errors.Is(err, route.ErrTooLong):
		return true, nil
	case err != nil:
		return false, err
	case !to.Backlog:
		return false, route.ErrNoBetter
	case to.local.queue.Status().Depth >= maxBacklogDepth:
		return false, ErrBacklogged
	}
	h.request.Binding = to.Binding
	m.Moves++
	return false, unit.deliverTo(ctx, &to, m, request.Length, transit{past: message.Past{Backouts: m.BackoutCount, Redelivered: m.Redelivered}})
}
