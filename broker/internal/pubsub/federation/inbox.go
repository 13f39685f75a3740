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

// inbox acts on what the partners send, in order. A message leaves the queue in the unit of work that has its effects.
type inbox struct {
	*Mesh
	unit *qmgr.Unit
	// retains has the topics whose retained publication the unit changes, with the latest stamp.
	retains map[string]int64
	late    *qmgr.LateLetters
}

func (in *inbox) run(ctx context.Context) {
	in.unit, in.retains = in.QMgr.BeginFor("publish/subscribe"), make(map[string]int64)
	in.late = in.QMgr.NewLateLetters(object.BrokerQueue)
	in.running.Go(func() { in.late.Run(ctx) })
	in.QMgr.Work(ctx, qmgr.Worker{Queue: object.BrokerQueue, Handle: in.handle, Commit: in.commit, Warn: func(err error) {
		in.Logger.Warn("what other queue managers have sent waits, and is tried again", "queue", object.BrokerQueue, "error", err)
	}})
}

func (in *inbox) commit() error {
	clear(in.retains)
	return in.unit.Commit()
}

// handle reports whether the unit has taken the message over. If not, the unit holds none of its effects.
func (in *inbox) handle(ctx context.Context, input *qmgr.Input, d qmgr.Delivery) (consumed bool, err error) {
	p, sound := passageOf(d.Message)
	var n notice
	switch {
	case !sound:
	case p.Kind == news:
		sound = json.Unmarshal(d.Message.Content.Body().Bytes, &n) == nil &&
			!slices.ContainsFunc(n.Add, func(i interest) bool { return i.Check() != nil })
	default:
		sound = slices.Contains([]passageKind{publication, catchUp, retraction}, p.Kind) && topic.Check(d.Message.Publication.Topic) == nil
	}
	if !sound {
		return true, in.reject(ctx, input, d)
	}
	// All but a publication depends on what is committed.
	latest, changing := in.retains[d.Message.Publication.Topic]
	overtaken := changing && d.Message.Publication.Retain && (p.Kind == catchUp || p.Source.Stamp < latest)
	if p.Kind == news || p.Kind == retraction || overtaken || in.unit.Size() > qmgr.WorkerBatchBytes {
		if err := in.commit(); err != nil {
			return false, err
		}
	}
	switch p.Kind {
	case news:
		return true, in.hear(ctx, d, p.From, n)
	case retraction:
		err = in.retract(ctx, d.Message.Publication.Topic, p)
	default:
		err = in.publish(ctx, d.Message, p)
	}
	if err != nil {
		return false, err
	}
	in.unit.Discard(d.Hold)
	return true, nil
}

// reject passes over a message that cannot become a dead letter yet.
func (in *inbox) reject(ctx context.Context, input *qmgr.Input, d qmgr.Delivery) error {
	cause := reason.Errorf(reason.FormatError, "%s takes only what queue managers send about topics: publish on a topic instead", object.BrokerQueue)
	letter := qmgr.Letter{Message: d.Message, To: link{QMgr: in.self}.address(), Cause: cause, By: "publish/subscribe"}
	if err := in.unit.DeadLetter(ctx, letter); err != nil {
		in.Logger.Warn("a message stays on "+object.BrokerQueue+" until the dead-letter queue takes it", "error", err)
		in.late.Add(input, d, letter)
		return ctx.Err()
	}
	in.unit.Discard(d.Hold)
	return nil
}

func (in *inbox) publish(ctx context.Context, m *message.Message, from passage) error {
	p := in.arrival(m, from)
	err := in.Engine.Receive(ctx, in.unit, p)
	if err == nil && m.Publication.Retain {
		in.retains[p.Topic()] = p.Source.Stamp
	}
	return err
}

// arrival also has a partner told everything if it has not been since the start: it may hold interests that are gone.
func (m *Mesh) arrival(msg *message.Message, from passage) *pubsub.Publication {
	m.mu.RLock()
	synced := m.partners[from.From]
	m.mu.RUnlock()
	if !synced && from.From.Cluster != "" {
		m.note(func(c *chores) { c.rosters, m.partners[from.From] = true, true })
	}
	return &pubsub.Publication{Message: msg, Source: from.Source, CatchUp: from.Kind == catchUp, ForHost: from.Hub, Lenient: true}
}

func (in *inbox) retract(ctx context.Context, text string, p passage) error {
	if err := in.flood(ctx, in.unit, text, p, true); err != nil {
		in.unit.Backout()
		return err
	}
	if held := in.Engine.RetainedOn(text); held != nil && held.Source.Stamp <= p.Source.Stamp {
		in.Engine.Unretain(in.unit, text)
		in.retains[text] = p.Source.Stamp
	}
	return nil
}

func (in *inbox) hear(ctx context.Context, d qmgr.Delivery, from link, n notice) error {
	in.unit.Discard(d.Hold)
	switch n.Kind {
	case wants:
	case join, welcome, newPath, refuse, leave, stranger:
		return in.relate(in.unit, func(f *family, due *chores) { f.hear(in.self, from.QMgr, n, due) })
	default: // A newer partner's news, which this version can do without.
		return in.commit()
	}
	// Otherwise the family could drop the partner between the check and the commit.
	in.relating.Lock()
	defer in.relating.Unlock()
	if from.Cluster == "" && !in.currentFamily().knows(from.QMgr) {
		in.note(func(c *chores) {
			if _, owed := c.owed[from.QMgr]; !owed {
				c.owed[from.QMgr] = notice{Kind: stranger}
			}
		})
		return in.commit()
	}
	seen := make(map[string]bool)
	for _, pattern := range in.applyInterests(in.unit, from, n) {
		fresh := slices.DeleteFunc(in.Engine.Retained(pattern), func(r *pubsub.Retained) bool {
			again := seen[r.Topic()]
			seen[r.Topic()] = true
			return again
		})
		if err := in.catchUp(ctx, in.unit, fresh, &from); err != nil {
			in.Logger.Warn("a queue manager misses retained publications", "qmgr", from.QMgr, "error", err)
		}
	}
	in.note(func(c *chores) {
		if n.Ask {
			c.resync[from], in.partners[from] = true, true
		}
	})
	return in.commit()
}
