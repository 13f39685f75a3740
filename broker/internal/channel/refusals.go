package channel

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// progressInterval is the least time between two reports that a full queue is being consumed.
const progressInterval = time.Second

// refusals is what a receiver has told its sender about the targets that take no messages.
type refusals struct {
	added wake.Signal

	mu       sync.Mutex // It is held while a refusal is sent, so that the sender gets them in order.
	byTarget map[target]*refusedTarget
}

type refusedTarget struct {
	sent refusal
	// turn is the waiting queue's count of removals once this connection's messages have left it. Other senders may share the
	// queue, so it need never be empty.
	turn    uint64
	lastGet time.Time // As it was last reported.
}

// mayRefuse reports whether the sender can be told to hold back a target's messages.
func (r *receiver) mayRefuse(t target) bool {
	r.refusals.mu.Lock()
	defer r.refusals.mu.Unlock()
	return r.params.Flow && (r.refusals.byTarget[t] != nil || len(r.refusals.byTarget) < maxRefusals)
}

// refuse is called when a message has been set aside. It tells the sender to hold back the rest, unless only the target's name
// is unknown: messages for such a name wait together, and share one grace period.
func (r *receiver) refuse(t target, cause error) {
	if !r.mayRefuse(t) {
		return
	}
	r.refusals.mu.Lock()
	defer r.refusals.mu.Unlock()
	refused := r.refusals.byTarget[t]
	if refused == nil {
		if cause == nil || errors.Is(cause, reason.ClusterResolutionError) || route.IsUnknownName(cause) {
			return
		}
		refused = &refusedTarget{sent: refusal{target: t, Cause: describeRefusal(cause)}}
		r.refusals.byTarget[t] = refused
	}
	queue := r.manager.waiting.Find(r.waitingKey(t))
	refused.turn = queue.Left + uint64(queue.Depth)
	if !refused.sent.Hold {
		refused.sent.Hold = true
		r.sendRefusal(refused)
		r.refusals.added.Notify()
	}
}

func describeRefusal(cause error) string { return fmt.Sprintf("%.500v", cause) }

func (r *receiver) sendRefusal(refused *refusedTarget) {
	frame := refused.sent
	if !refused.lastGet.IsZero() {
		frame.IdleFor = max(time.Since(refused.lastGet), 1)
	}
	if err := sendJSON(r.conn, frameRefusal, frame); err != nil {
		r.end(err)
	}
}

// watchRefused tells the sender of each change to a refused target, until the connection ends. It sleeps while there is none.
func (r *receiver) watchRefused() {
	for _, left := range r.manager.waiting.From(r.id.Channel) { // An earlier connection has left these.
		if left.User == r.conn.user.Owner() {
			r.refuse(targetOfKey(left.Key), left.Cause)
		}
	}
	var since time.Time
	var again <-chan time.Time
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-r.refusals.added:
			since = time.Now()
		case <-again:
		}
		again = nil
		if count := r.reviewRefused(); count > 0 {
			again = time.After(waiting.Pause(time.Since(since)) + time.Duration(count)*time.Millisecond)
		}
	}
}

// reviewRefused reports what has changed, and returns how many targets are still refused.
func (r *receiver) reviewRefused() int {
	r.refusals.mu.Lock()
	defer r.refusals.mu.Unlock()
	for t, refused := range r.refusals.byTarget {
		queue := r.manager.waiting.Find(r.waitingKey(t))
		lastGet, err := r.manager.checkTarget(arrival(r.def, t.address()))
		now := refusal{target: t, Hold: queue.Depth > 0 && queue.Left < refused.turn}
		switch {
		case queue.Depth > 0 && queue.Cause != nil:
			now.Cause = describeRefusal(queue.Cause)
		case queue.Depth > 0:
			now.Cause = refused.sent.Cause
		// A cluster sender routes by this, so it must not hear of room just because the waiting messages have gone elsewhere.
		case lacksRoom(err) && object.ChannelType.Of(r.def) == object.ClusterReceiver:
			now.Cause = describeRefusal(err)
		default:
			delete(r.refusals.byTarget, t)
		}
		if now != refused.sent || lastGet.Sub(refused.lastGet) >= progressInterval {
			refused.sent, refused.lastGet = now, lastGet
			r.sendRefusal(refused)
		}
	}
	return len(r.refusals.byTarget)
}
