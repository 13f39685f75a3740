package federation

import (
	"context"
	"errors"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// A copy that cannot be sent to a partner yet goes to that partner's own waiting queue.

const partnerTarget = "the subscribers of "

func (l link) waitingKey() waiting.Key {
	return waiting.Key{Target: partnerTarget + l.QMgr, Source: l.Cluster}
}

func (l link) hasCopiesIn(set *waiting.Set) bool { return !set.Empty() && set.Holds(l.waitingKey()) }

// isGone reports whether the error of a put says that the partner is not a member of its cluster.
func (l link) isGone(err error) bool {
	return l.Cluster != "" && errors.Is(err, reason.UnknownRemoteQMgr)
}

// withdrew reports that the partner is gone but was not removed by force, so it may be back in a moment.
func (f *forwarder) withdrew(l link, err error) bool {
	return l.isGone(err) && f.Clusters.MayReturn(l.Cluster, l.QMgr)
}

// put adds one copy for a partner. If that cannot be done, a non-persistent copy is dropped. A persistent one waits
// if mayWait is set or the partner has withdrawn, and otherwise fails the whole publication.
func (f *forwarder) put(ctx context.Context, fanout *qmgr.Fanout, to *partner, out *message.Message, mayWait bool) error {
	wait := func() error {
		return f.waiting.Add(ctx, fanout.Unit(), to.waitingKey(), out, message.Transmission{Queue: to.address().Queue, QMgr: to.QMgr})
	}
	persistent := out.Persistence == message.Persistent
	if (mayWait || to.wasMissing.Load()) && persistent && to.hasCopiesIn(f.waiting) {
		return wait()
	}
	err := fanout.Put(ctx, to.target, out)
	switch {
	case persistent && f.withdrew(to.link, err):
		to.wasMissing.Store(true)
		return wait()
	case err == nil || to.isGone(err):
		to.blocked.Reset()
		return nil
	case ctx.Err() != nil || errors.Is(err, reason.SyncpointLimitReached):
		return err
	case !persistent:
		f.Engine.Dispatcher.CountMissed()
		return nil
	case mayWait:
		return wait()
	case errors.Is(err, reason.ClusterResolutionError): // The publisher can try again.
		return err
	}
	return to.blocked.Errorf("queue manager %s wants the publication and it cannot be sent there, so no subscriber gets it: %v", to.QMgr, err)
}

// deliverer returns the function that sends on the copies of one waiting queue.
func (f *forwarder) deliverer(key waiting.Key) waiting.Deliver {
	to := f.Proxies.partner(link{key.Source, strings.TrimPrefix(key.Target, partnerTarget)})
	retries := pubsub.Retries{QMgr: f.QMgr}
	return func(ctx context.Context, unit *qmgr.Unit, out *message.Message, refused *waiting.Refusal) error {
		err := pubsub.PutOne(ctx, unit, to.target, out)
		// Like a backlog, copies wait for a member that has withdrawn until it returns or is removed.
		if f.withdrew(to.link, err) {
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
		return unit.DeadLetter(ctx, qmgr.Undeliverable{Message: out, To: to.address(), Cause: err, By: unitOwner})
	}
}
