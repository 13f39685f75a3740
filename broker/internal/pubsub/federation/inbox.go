package federation

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// inbox gets what other queue managers have put to SYSTEM.INTER.QMGR.PUBS, in order: publications, deletions of retained
// publications (retractions), and control messages (notices). One unit of work removes a message and has its effects.
type inbox struct {
	sharedState
	forwarder *forwarder

	unit              *qmgr.Unit
	uncommittedStamps map[string]int64 // For each topic whose retained publication the unit changes, the latest time stamp.
	retrier           *qmgr.DeadLetterRetrier
}

func (in *inbox) run(ctx context.Context) {
	qmgr.Worker{Queue: object.InterQMgrQueue, Handle: in.handle, Commit: in.commit, Warn: func(err error) {
		in.Logger.Warn("cannot process messages from other queue managers, and will try again", "queue", object.InterQMgrQueue, "error", err)
	}}.Run(ctx, in.QMgr)
}

func (in *inbox) commit() error {
	clear(in.uncommittedStamps)
	return in.unit.Commit()
}

// parse reports whether a message is one that a partner could have sent. n is set only for a control message.
func parse(m *message.Message) (h header, n notice, valid bool) {
	h, valid = headerOf(m)
	switch {
	case !valid:
	case h.Kind == kindNotice:
		valid = json.Unmarshal(m.Content.Body().Bytes, &n) == nil && !slices.ContainsFunc(n.Add, func(i interest) bool { return i.Check() != nil })
	default:
		valid = slices.Contains([]messageKind{kindPublication, kindCatchUp, kindRetraction}, h.Kind) && topic.Check(m.Publication.Topic) == nil
	}
	return h, n, valid
}

// handle reports whether the unit will remove the message. If not, the unit has none of the message's effects.
func (in *inbox) handle(ctx context.Context, input *qmgr.Input, d qmgr.Delivery) (consumed bool, err error) {
	h, n, valid := parse(d.Message)
	if !valid {
		return true, in.reject(ctx, input, d)
	}
	// Only a publication that is the newest on its topic can be handled without first committing what came before it.
	latest, changing := in.uncommittedStamps[d.Message.Publication.Topic]
	mayBeStale := changing && d.Message.Publication.Retain && (h.Kind == kindCatchUp || h.Source.Stamp < latest)
	if h.Kind == kindNotice || h.Kind == kindRetraction || mayBeStale || in.unit.Size() > qmgr.WorkerBatchBytes {
		if err := in.commit(); err != nil {
			return false, err
		}
	}
	switch h.Kind {
	case kindNotice:
		in.unit.Discard(d.Hold)
		return true, in.applyNotice(ctx, h.From, n)
	case kindRetraction:
		err = in.retract(ctx, d.Message.Publication.Topic, h)
	default:
		err = in.publish(ctx, d.Message, h)
	}
	if err != nil {
		return false, err
	}
	in.unit.Discard(d.Hold)
	return true, nil
}

// reject dead-letters an invalid message. If that cannot be done yet, the message is passed over until it can.
func (in *inbox) reject(ctx context.Context, input *qmgr.Input, d qmgr.Delivery) error {
	cause := reason.Errorf(reason.FormatError, "%s takes only what queue managers send about topics: publish on a topic instead", object.InterQMgrQueue)
	dead := qmgr.Undeliverable{Message: d.Message, To: partnerID{QMgr: in.QMgr.Name()}.address(), Cause: cause, By: unitOwner}
	if err := in.unit.DeadLetter(ctx, dead); err != nil {
		in.Logger.Warn("a message stays on "+object.InterQMgrQueue+" until the dead-letter queue takes it", "error", err)
		in.retrier.Add(input, d, dead)
		return ctx.Err()
	}
	in.unit.Discard(d.Hold)
	return nil
}

func (in *inbox) publish(ctx context.Context, m *message.Message, h header) error {
	in.tasks.mu.RLock()
	informed := in.tasks.keptInformed[h.From]
	in.tasks.mu.RUnlock()
	// After a restart here, a member may still have proxy subscriptions that are no longer wanted, so it must be told.
	if !informed && h.From.Cluster != "" {
		in.tasks.add(func(t *tasks) {
			t.reloadMembers = true
			in.tasks.keptInformed[h.From] = true // add holds the lock.
		})
	}
	p := &pubsub.Publication{Message: m, Source: h.Source, CatchUp: h.Kind == kindCatchUp, ToTopicHost: h.ToTopicHost, MayWait: true}
	err := in.Engine.Dispatcher.Dispatch(ctx, in.unit, p)
	if err == nil && m.Publication.Retain {
		in.uncommittedStamps[p.Topic()] = p.Source.Stamp
	}
	return err
}

func (in *inbox) retract(ctx context.Context, topicString string, h header) error {
	if err := in.forwarder.forwardRetraction(ctx, in.unit, topicString, h, true); err != nil {
		in.unit.Backout()
		return err
	}
	if r := in.Engine.Retained.OnTopic(topicString); r != nil && r.Source.Stamp <= h.Source.Stamp {
		in.Engine.Retained.RetractHere(in.unit, topicString)
		in.uncommittedStamps[topicString] = h.Source.Stamp
	}
	return nil
}

// applyNotice also commits the unit.
func (in *inbox) applyNotice(ctx context.Context, from partnerID, n notice) error {
	switch n.Kind {
	case noticeInterests:
		return in.applyInterests(ctx, from, n)
	case noticeJoin, noticeWelcome, noticePath, noticeRefuse, noticeLeave, noticeUnrelated:
		return in.Hierarchy.change(in.unit, func(p *hierarchyPlace, due *tasks) { p.apply(in.QMgr.Name(), from.QMgr, n, due) })
	}
	return in.commit() // The notice is from a newer version, and this one can do without it.
}

// applyInterests stores a partner's proxy subscriptions, and sends it the retained publications that the new ones match.
func (in *inbox) applyInterests(ctx context.Context, from partnerID, n notice) error {
	// Without this lock, the hierarchy could drop the partner between the check and the commit.
	in.Hierarchy.changing.Lock()
	defer in.Hierarchy.changing.Unlock()
	if from.Cluster == "" && !in.Hierarchy.place.Load().isRelated(from.QMgr) {
		in.tasks.add(func(t *tasks) {
			if _, pending := t.replies[from.QMgr]; !pending {
				t.replies[from.QMgr] = notice{Kind: noticeUnrelated}
			}
		})
		return in.commit()
	}
	seen := make(map[string]bool)
	for _, pattern := range in.Proxies.apply(in.unit, from, n) {
		fresh := slices.DeleteFunc(in.Engine.Retained.Matching(pattern), func(r *pubsub.Retained) bool {
			again := seen[r.Topic()]
			seen[r.Topic()] = true
			return again
		})
		if err := in.forwarder.catchUp(ctx, in.unit, fresh, &from); err != nil {
			in.Logger.Warn("a queue manager misses retained publications", "qmgr", from.QMgr, "error", err)
		}
	}
	in.tasks.add(func(t *tasks) { // The announcer is woken in any case, since other partners may have to be told.
		if n.WantsResync {
			t.resync[from] = true
			in.tasks.keptInformed[from] = true
		}
	})
	return in.commit()
}
