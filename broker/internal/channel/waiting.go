package channel

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/mqwords"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// A receiver commits a message whose name cannot be resolved yet to a waiting queue, and goes on. To the sender it
// is delivered, so the protocol has no part in this.

const (
	// lookupWait is how long a channel waits for a full repository's answer.
	lookupWait = 250 * time.Millisecond
	// lookupRest is how long no channel waits for one after that was in vain, so that many names cost no more than one.
	lookupRest = 5 * time.Second
)

// endedContext makes a look-up answer from the cache, and fetch what is missing there in the background.
var endedContext = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// lookUp returns a ClusterResolutionError unless a put would find its answer, good or bad, with no wait.
func (m *Manager) lookUp(ctx context.Context, request route.Request) error {
	request.Trial = true
	_, err := m.qm.Resolve(endedContext, request)
	if !errors.Is(err, reason.ClusterResolutionError) {
		return nil
	}
	if last := m.slowLookup.Load(); last == nil || time.Since(*last) > lookupRest {
		brief, cancel := context.WithTimeout(ctx, lookupWait)
		defer cancel()
		if _, err = m.qm.Resolve(brief, request); !errors.Is(err, reason.ClusterResolutionError) {
			return nil
		}
		if brief.Err() != nil {
			m.slowLookup.Store(new(time.Now()))
		}
	}
	return reason.Errorf(reason.ClusterResolutionError, "no full repository can say yet where %s leads: see ferry status", request.Address)
}

func (r *receiver) waitingKey(m *message.Message) waiting.Key {
	return waiting.Key{Target: addressOf(m).String(), Source: r.id.Channel, User: r.line.user.Owner()}
}

// try puts a message, sets it aside, or gives it up. Its results are those of refuse.
func (r *receiver) try(unit *qmgr.Unit, m *message.Message, refused *waiting.Refusal) (time.Duration, error) {
	if err := r.check(r.line.user, m); err != nil {
		return r.refuse(r.ctx, unit, m, err, refused)
	}
	if set := r.manager.waiting; !set.Empty() && set.Holds(r.waitingKey(m)) {
		if err := r.setAside(unit, m); err != nil {
			return waiting.Pause(refused.Note(err)), err
		}
		return 0, nil
	}
	err := r.put(r.ctx, unit, m)
	if err == nil {
		r.lastWaits.Store(false)
		return 0, nil
	}
	// If there is no room for it to wait aside, it waits here.
	if (errors.Is(err, reason.ClusterResolutionError) || r.mayBecomeKnown(m, err)) && r.setAside(unit, m) == nil {
		return 0, nil
	}
	return r.refuse(r.ctx, unit, m, err, refused)
}

func (r *receiver) setAside(unit *qmgr.Unit, m *message.Message) error {
	err := r.manager.waiting.Add(r.ctx, unit, r.waitingKey(m), m, *m.Transmission)
	r.lastWaits.Store(err == nil)
	return err
}

// deliverWaiting goes on as the channel would have, by its definition at the time of each try.
func (m *Manager) deliverWaiting(key waiting.Key) waiting.Deliver {
	p := putter{manager: m, def: object.NewChannel(object.Receiver, key.Source), logger: m.logger.With("channel", key.Source)}
	return func(ctx context.Context, unit *qmgr.Unit, msg *message.Message, refused *waiting.Refusal) error {
		if def, _ := m.qm.Definition(object.Channels, key.Source); receives(def) {
			p.def = def
		}
		if msg.Transmission == nil {
			return errors.New("the first message has no destination: get it from the queue")
		}
		// The address may have come to lead somewhere else than when the message arrived.
		err := p.check(m.auth.Acting(key.User, "channel "+key.Source), msg)
		if err == nil {
			err = p.put(ctx, unit, msg)
		}
		if err != nil {
			_, err = p.refuse(ctx, unit, msg, err, refused)
		}
		return err
	}
}

// describeWaiting says, by channel, which of its messages wait, and why.
func (m *Manager) describeWaiting() map[string]string {
	texts, others := make(map[string]string), make(map[string]int)
	for _, w := range m.waiting.Statuses() {
		if texts[w.Source] != "" {
			others[w.Source]++
			continue
		}
		texts[w.Source] = fmt.Sprintf("%s holds %s for %s: %v", w.Queue, mqwords.Count(w.Depth, "message"), w.Target, w.Cause)
	}
	for channel, count := range others {
		texts[channel] += fmt.Sprintf("; messages also wait for %s: see DISPLAY QLOCAL(SYSTEM.WAITING.*) CURDEPTH DESCR", mqwords.Count(count, "other target"))
	}
	return texts
}
