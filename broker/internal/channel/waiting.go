package channel

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// A receiver commits a message that its target cannot take yet to a waiting queue, and goes on with the next. The sender sees
// the message as delivered, so checkpoints have no part in this.

const (
	// lookupWait is how long a channel waits for a full repository's answer.
	lookupWait = 250 * time.Millisecond
	// lookupBackoff is how long no channel waits again after a time-out, so that many unknown names cost no more than one.
	lookupBackoff = 5 * time.Second
)

// endedContext makes a look-up answer from the cache, and fetch what is missing there in the background.
var endedContext = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// nameLookup keeps the receivers from waiting long for full repositories that do not answer.
type nameLookup struct {
	qm         *qmgr.Manager
	slowLookup atomic.Pointer[time.Time] // When a look-up last timed out.
}

// check returns a ClusterResolutionError unless a put could resolve the address, or fail to, without waiting.
func (n *nameLookup) check(ctx context.Context, request route.Request) error {
	request.DryRun = true
	_, err := n.qm.Resolve(endedContext, request)
	if !errors.Is(err, reason.ClusterResolutionError) {
		return nil
	}
	if last := n.slowLookup.Load(); last == nil || time.Since(*last) > lookupBackoff {
		brief, cancel := context.WithTimeout(ctx, lookupWait)
		defer cancel()
		if _, err = n.qm.Resolve(brief, request); !errors.Is(err, reason.ClusterResolutionError) {
			return nil
		}
		if brief.Err() != nil {
			n.slowLookup.Store(new(time.Now()))
		}
	}
	return reason.Errorf(reason.ClusterResolutionError, "no full repository can say yet where %s leads: see ferry status", request.Address)
}

func (r *receiver) waitingKey(t target) waiting.Key { return t.key(r.id.Channel, r.conn.user.Owner()) }

// tryPut puts a message, sets it aside on a waiting queue, or dead-letters it. Its results are those of retryOrDeadLetter.
func (r *receiver) tryPut(unit *qmgr.Unit, m *message.Message, refused *waiting.Refusal) (time.Duration, error) {
	err := r.check(r.conn.user, m)
	if err != nil && !isMoved(m) {
		return r.retryOrDeadLetter(r.ctx, unit, m, err, refused)
	}
	if set := r.manager.waiting; !set.Empty() {
		if earlier := set.Find(r.waitingKey(targetOf(m.Transmission))); earlier.Depth > 0 {
			if err := r.setAside(unit, m, earlier.Cause); err != nil {
				return waiting.Pause(refused.Note(err)), err
			}
			return 0, nil
		}
	}
	if err == nil {
		err = r.put(r.ctx, unit, m)
	}
	if err == nil {
		r.lastWaits.Store(false)
		return 0, nil
	}
	// If no waiting queue has room for the message, the channel pauses instead.
	if r.maySetAside(m, err) && r.setAside(unit, m, err) == nil {
		return 0, nil
	}
	return r.retryOrDeadLetter(r.ctx, unit, m, err, refused)
}

// maySetAside reports whether a message that could not be put should go to a waiting queue. One for a full target goes there
// only if the sender can be told to stop, since nothing else would slow its producer.
func (r *receiver) maySetAside(m *message.Message, cause error) bool {
	switch {
	case lacksRoom(cause):
		return r.mayRefuse(targetOf(m.Transmission)) && (r.retryTime() > 0 || m.Transmission.Unbound || isMoved(m))
	case endsChannel(cause):
		return false
	}
	return errors.Is(cause, reason.ClusterResolutionError) || r.mayBecomeKnown(m, cause) || isMoved(m)
}

// setAside adds a message to its waiting queue. cause is why it, or the first message there, was refused, if that is known.
func (r *receiver) setAside(unit *qmgr.Unit, m *message.Message, cause error) error {
	t := targetOf(m.Transmission)
	err := r.manager.waiting.Add(r.ctx, unit, r.waitingKey(t), m, *m.Transmission)
	r.lastWaits.Store(err == nil)
	if err == nil {
		r.refuse(t, cause)
	}
	return err
}

// deliverWaiting returns the function that retries a waiting queue's messages, by the channel's definition at the time of
// each try.
func (m *Manager) deliverWaiting(key waiting.Key) waiting.Deliver {
	d := deliverer{manager: m, def: object.NewChannel(object.Receiver, key.Source)}
	return func(ctx context.Context, unit *qmgr.Unit, msg *message.Message, refused *waiting.Refusal) error {
		if def, _ := m.qm.Catalog.Definition(object.Channels, key.Source); receives(def) {
			d.def = def
		}
		if msg.Transmission == nil {
			return errors.New("the first message has no destination: get it from the queue")
		}
		// The address may now resolve to another queue than when the message arrived, so authority is checked again.
		err := d.check(m.auth.PrincipalFor(key.User, "channel "+key.Source), msg)
		if err == nil {
			err = d.put(ctx, unit, msg)
		}
		if err != nil {
			_, err = d.retryOrDeadLetter(ctx, unit, msg, err, refused)
		}
		return err
	}
}
