package session

import (
	"context"
	"slices"
	"time"
)

// stopWait is how long the client of a stopped request has to take its answer, before it is cut off.
const stopWait = 5 * time.Second

// stop ends a connection's requests and work, and returns when they have given their messages back.
func (t *requestTable) stop(id string) (found bool) {
	t.mu.Lock()
	c := t.byID[id]
	if c == nil {
		t.mu.Unlock()
		return false
	}
	requests, work := slices.Clone(c.requests), slices.Clone(c.work)
	c.stopped, c.stoppedWithWork = true, c.stoppedWithWork || len(work) > 0
	for _, l := range requests {
		if l.request.left == nil {
			l.request.left = make(chan struct{})
		}
		l.stop(ErrStopped)
	}
	if c.isIdle() {
		c.client.idle = without(c.client.idle, c)
		t.idle--
		c.settle(false)
	}
	t.mu.Unlock()

	// The work ends first. While a request is stuck in a write, a time-out would count against the work's messages.
	for _, w := range work {
		w.stop()
		c.release(w) // A prepared branch goes on without a connection.
	}
	awaitRequests(requests)
	return true
}

func awaitRequests(requests []*Login) {
	ctx, cancel := context.WithTimeout(context.Background(), stopWait)
	defer cancel()
	for _, l := range requests {
		select {
		case <-l.request.left:
		case <-ctx.Done():
			l.cutOff()
		}
	}
}

// cutOff ends a stopped request that is stuck in a write to its client.
func (l *Login) cutOff() {
	select {
	case <-l.request.left:
		return
	default:
	}
	if l.request.Socket == nil {
		return
	}
	l.request.Socket.Abort()
	select {
	case <-l.request.left:
	case <-time.After(time.Second):
	}
}

// takeStopped reports whether a request from that address is the one to be told of a stop.
func (t *requestTable) takeStopped(client *clientConnections, address string) bool {
	i := slices.IndexFunc(client.stopped, func(c *requestConnection) bool { return c.isContinuedFrom(address) })
	if i < 0 {
		return false
	}
	c := client.stopped[i]
	client.stopped = slices.Delete(client.stopped, i, i+1)
	t.forget(c)
	return true
}

// isContinuedFrom reports whether a request with a stopped connection's key is taken for its client's. Without an id or the
// same socket it may be another's, and is refused only if it polls the same queue, and the stopped client has no work whose end
// would tell it.
func (c *requestConnection) isContinuedFrom(address string) bool {
	key := c.client.key
	return key.id != "" || c.address == address || !key.isVague() && !c.stoppedWithWork && time.Since(c.idleSince) <= idleLinger
}

func (w *work) stop() {
	w.cancel()
	w.table.lockAndEnd(w, Backout{})
}
