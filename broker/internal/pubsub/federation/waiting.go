package federation

import (
	"context"
	"errors"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// What is passed on to a partner, and cannot be sent there yet, goes to a waiting queue of that partner's.

const partnerTarget = "the subscribers of "

func (l link) waitingKey() waiting.Key {
	return waiting.Key{Target: partnerTarget + l.QMgr, Source: l.Cluster}
}

// Waiting lists the waiting queues of partners and of subscriptions.
func (m *Mesh) Waiting() []waiting.Status { return append(m.waiting.Statuses(), m.Engine.Waiting()...) }

func (m *Mesh) waitsFor(to link) bool { return !m.waiting.Empty() && m.waiting.Holds(to.waitingKey()) }

func (m *Mesh) setAside(ctx context.Context, spread *qmgr.Spread, to link, out *message.Message) error {
	return m.waiting.Add(ctx, spread.Unit(), to.waitingKey(), out, message.Transmission{Queue: to.address().Queue, QMgr: to.QMgr})
}

// isGone reports that an error of a put says that the partner is no member any more.
func (l link) isGone(err error) bool {
	return l.Cluster != "" && errors.Is(err, reason.UnknownRemoteQMgr)
}

// withdrew reports that the partner is gone, though nobody has removed it, so that it may be back in a moment.
func (m *Mesh) withdrew(l link, err error) bool {
	return l.isGone(err) && m.Clusters.IsAway(l.Cluster, l.QMgr)
}

func (m *Mesh) deliverWaiting(key waiting.Key) waiting.Deliver {
	to := m.peerOf(link{key.Source, strings.TrimPrefix(key.Target, partnerTarget)})
	retries := m.Engine.NewRetries()
	return func(ctx context.Context, unit *qmgr.Unit, out *message.Message, refused *waiting.Refusal) error {
		err := unit.Spread(func(spread *qmgr.Spread) error { return spread.Put(ctx, to.target, out) })
		// Like a backlog, copies wait for a member that has left until it returns or is removed.
		if m.withdrew(to.link, err) {
			refused.Note(err)
			return reason.Errorf(reason.UnknownRemoteQMgr,
				"%s has withdrawn from cluster %s: bring it back or, if it is gone for good, run: ferry force-remove %[1]s", to.QMgr, to.Cluster)
		}
		if retries.Again(err, refused) || err == nil || ctx.Err() != nil {
			return err
		}
		if to.isGone(err) && IsNotice(out) {
			return nil
		}
		return unit.DeadLetter(ctx, qmgr.Letter{Message: out, To: to.address(), Cause: err, By: "publish/subscribe"})
	}
}
