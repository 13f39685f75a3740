package channel

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

// requests holds what commands and other goroutines have asked of a channel's next attempt.
type requests struct {
	retry         bool           // Try at once, and start the retry schedule again.
	restart       bool           // Connect even if there is nothing to send, or the checkpoints disagreed.
	idle          bool           // Disconnect, and wait for a message or a START.
	requesterCall *requesterCall // Send to this requester.
	// done is closed once the status shows that the channel is idle, or when no further attempt will run.
	done chan struct{}
}

func (r *requests) acknowledge() {
	if r.done != nil {
		close(r.done)
		r.done = nil
	}
}

// attempt is one pass of a channel's goroutine: a wait, or one connection. Other goroutines can interrupt it: wake ends a
// wait, quiesce also stops sending, and abort also closes the connection.
type attempt struct {
	waiting, sending, connected context.Context
	wake, quiesce, abort        context.CancelFunc
}

// attemptLoop runs the attempts of a sender or a requester, and takes requests from other goroutines.
type attemptLoop struct {
	manager *Manager
	name    string
	logger  hclog.Logger
	status  liveStatus

	// Only the loop's own goroutine uses these.
	exit    context.CancelFunc // Ends the loop.
	events  reporter
	retries retrySchedule
	nextTry time.Time
	failure error // Why the channel is retrying or has given up.
	gaveUp  bool  // No retries are left, or the checkpoints disagree. A requester never gives up.
	idle    bool  // It does not connect until it is started or, if it sends, has a message.

	mu      sync.Mutex
	current *attempt
	pending requests
}

// loop calls take for one attempt after another until ctx ends. It first calls showIdle if the channel was asked to go idle.
func (al *attemptLoop) loop(ctx context.Context, showIdle func(), take func(*attempt, *requesterCall)) {
	ctx, al.exit = context.WithCancel(ctx)
	defer al.exit()
	for ctx.Err() == nil {
		a := new(attempt)
		a.connected, a.abort = context.WithCancel(context.Background())
		a.sending, a.quiesce = context.WithCancel(a.connected)
		a.waiting, a.wake = context.WithCancel(a.sending)
		detach := context.AfterFunc(ctx, a.quiesce)
		// The attempt is published before it reads any definition or control state, so that it misses no change.
		al.mu.Lock()
		al.current = a
		asked := al.pending
		al.pending = requests{}
		al.mu.Unlock()
		if asked.idle {
			showIdle()
		}
		asked.acknowledge()
		if asked.restart { // Whoever has started the channel learns if it fails again.
			al.events = reporter{}
		}
		al.idle = asked.idle || al.idle && !asked.restart
		// A plain retry does not restart a channel whose checkpoints disagree.
		if _, gap := errors.AsType[*gapError](al.failure); asked.restart || asked.idle || asked.retry && !gap {
			al.clearFailure()
		}
		take(a, asked.requesterCall)
		detach()
		a.abort()
	}
	al.mu.Lock()
	defer al.mu.Unlock()
	al.current = nil
	al.pending.acknowledge()
}

// ask records a request, and ends the current attempt if that is only waiting.
func (al *attemptLoop) ask(request func(*requests)) *attempt {
	al.mu.Lock()
	defer al.mu.Unlock()
	request(&al.pending)
	if al.current != nil {
		al.current.wake()
	}
	return al.current
}

// satisfyRequests drops the requests for a connection once the attempt has had one, unless it was told to end. If they
// stayed, they would skip the wait after a failure, or undo a disconnect.
func (al *attemptLoop) satisfyRequests(a *attempt) {
	al.mu.Lock()
	defer al.mu.Unlock()
	if a.sending.Err() == nil {
		al.pending.retry, al.pending.restart = false, false
	}
}

func (al *attemptLoop) clearFailure() {
	al.retries, al.nextTry, al.failure, al.gaveUp = retrySchedule{}, time.Time{}, nil, false
}

func (al *attemptLoop) retryNow() { al.ask(func(r *requests) { r.retry = true }) }

// replan makes a waiting channel read its definition and state again.
func (al *attemptLoop) replan() { al.ask(func(*requests) {}) }

func (al *attemptLoop) restart() { al.ask(requestRestart) }

func requestRestart(r *requests) { r.restart, r.idle = true, false }

func requestIdle(r *requests) { r.restart, r.idle = false, true }

func (al *attemptLoop) idleRequested() bool {
	al.mu.Lock()
	defer al.mu.Unlock()
	return al.pending.idle
}

// endAttempt returns when the current attempt is over, and the status shows that. The caller has already stored the control
// state that the next attempt reads.
func (al *attemptLoop) endAttempt(ctx context.Context, force bool) error {
	var done chan struct{}
	a := al.ask(func(r *requests) {
		if r.done == nil {
			r.done = make(chan struct{})
		}
		requestIdle(r)
		done = r.done
	})
	if a == nil {
		return nil
	}
	a.quiesce()
	if force {
		a.abort()
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
