package channel

import (
	"context"
	"sync"
)

// wishes are what others have asked of the next turn.
type wishes struct {
	retry   bool // Try at once, and start the schedule again.
	restart bool // Connect even if there is nothing to send, or the checkpoints disagreed.
	rest    bool
	visit   *visit // Send to this requester.
	// heard is closed once the status shows the rest, or no turn will come.
	heard chan struct{}
}

func (w *wishes) acknowledge() {
	if w.heard != nil {
		close(w.heard)
		w.heard = nil
	}
}

// turn lets others end what the goroutine is doing. Each context ends with the one after it.
type turn struct {
	waiting, sending, connected context.Context
	wake, quiesce, abort        context.CancelFunc
}

// turns is how the one goroutine of a channel that calls takes requests from others.
type turns struct {
	mu     sync.Mutex
	turn   *turn
	wishes wishes
}

// eachTurn calls take again and again until ctx ends, and showRest before a turn that was asked to rest.
func (ts *turns) eachTurn(ctx context.Context, showRest func(), take func(*turn, wishes)) {
	for ctx.Err() == nil {
		t := new(turn)
		t.connected, t.abort = context.WithCancel(context.Background())
		t.sending, t.quiesce = context.WithCancel(t.connected)
		t.waiting, t.wake = context.WithCancel(t.sending)
		detach := context.AfterFunc(ctx, t.quiesce)
		// The turn is published before it reads any definition or order, so that no change falls between them.
		ts.mu.Lock()
		ts.turn = t
		asked := ts.wishes
		ts.wishes = wishes{}
		ts.mu.Unlock()
		if asked.rest {
			showRest()
		}
		asked.acknowledge()
		take(t, asked)
		detach()
		t.abort()
	}
	ts.mu.Lock()
	defer ts.mu.Unlock()
	ts.turn = nil
	ts.wishes.acknowledge()
}

// ask records a wish, and ends the present turn if that is only waiting.
func (ts *turns) ask(wish func(*wishes)) *turn {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	wish(&ts.wishes)
	if ts.turn != nil {
		ts.turn.wake()
	}
	return ts.turn
}

// fulfil drops the wishes for a connection, which the turn has had, unless it was told to end. If they lingered, they
// would skip the wait after a failure, or undo a disconnect.
func (ts *turns) fulfil(t *turn) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t.sending.Err() == nil {
		ts.wishes.retry, ts.wishes.restart = false, false
	}
}

func (ts *turns) retryNow() { ts.ask(func(w *wishes) { w.retry = true }) }

func (ts *turns) nudge() { ts.ask(func(*wishes) {}) }

func (ts *turns) restart() { ts.ask(wishRestart) }

func wishRestart(w *wishes) { w.restart, w.rest = true, false }

func wishRest(w *wishes) { w.restart, w.rest = false, true }

func (ts *turns) toldToRest() bool {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return ts.wishes.rest
}

// endTurn returns when the present turn is over, and the status says so. Its caller has stored the order that the next one obeys.
func (ts *turns) endTurn(ctx context.Context, force bool) error {
	var heard chan struct{}
	t := ts.ask(func(w *wishes) {
		if w.heard == nil {
			w.heard = make(chan struct{})
		}
		wishRest(w)
		heard = w.heard
	})
	if t == nil {
		return nil
	}
	t.quiesce()
	if force {
		t.abort()
	}
	select {
	case <-heard:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
