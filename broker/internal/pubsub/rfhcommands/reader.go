// Package rfhcommands is the queued interface of publish/subscribe: it carries out the MQRFH commands that arrive on the
// control queue and the stream queues, and answers them. reader.go reads the queues, command.go parses and checks a
// command, publishers.go and subscribers.go carry it out, and response.go answers it.
package rfhcommands

import (
	"context"
	"errors"
	"slices"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// unitOwner names this package in units of work and dead letters.
const unitOwner = "queued publish/subscribe"

// Start reads the queues for as long as PSMODE is ENABLED, and until stop is called.
func Start(qm *qmgr.Manager, engine *pubsub.Engine, authority *auth.Authority, logger hclog.Logger) (stop func()) {
	changed := wake.NewSignal()
	qm.Catalog.Watch(func(before, after object.Definition) {
		if after.Type() == object.QMgr || before.Name() == object.StreamList || after.Name() == object.StreamList {
			changed.Notify()
		}
	})
	return background.Start(func(ctx context.Context) {
		readers := make(map[string]*background.Group)
		for ctx.Err() == nil {
			names := queuesToRead(qm, engine)
			for name, running := range readers {
				if !slices.Contains(names, name) {
					running.Stop()
					delete(readers, name)
				}
			}
			for _, name := range names {
				if readers[name] == nil {
					readers[name] = (&reader{qm: qm, engine: engine, auth: authority, logger: logger.With("queue", name), queue: name}).start()
				}
			}
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
		for _, running := range readers {
			running.Cancel()
			defer running.Stop() // All are cancelled before any is waited for.
		}
	}).Stop
}

func queuesToRead(qm *qmgr.Manager, engine *pubsub.Engine) []string {
	if object.PubSubMode.Of(qm.Catalog.QMgrDefinition()) != "ENABLED" {
		return nil
	}
	names := []string{object.ControlQueue}
	for _, stream := range engine.Tree.Streams() {
		names = append(names, stream.Name)
	}
	return names
}

// reader carries out one queue's commands in order. A publication leaves the queue in the unit of work that has its
// copies. A registration is stored just before its command leaves, so a crash can repeat it, which does no harm.
type reader struct {
	qm      *qmgr.Manager
	engine  *pubsub.Engine
	logger  hclog.Logger
	auth    *auth.Authority
	queue   string
	unit    *qmgr.Unit
	retrier *qmgr.DeadLetterRetrier
}

func (r *reader) start() *background.Group {
	r.unit, r.retrier = r.qm.BeginFor(unitOwner), qmgr.NewDeadLetterRetrier(r.qm, r.queue)
	worker := qmgr.Worker{Queue: r.queue, Commit: r.unit.Commit, Handle: r.handle, Warn: func(err error) {
		r.logger.Warn("cannot read commands, and will keep trying", "error", err)
	}}
	return background.Start(r.retrier.Run, func(ctx context.Context) { worker.Run(ctx, r.qm) })
}

// handle takes the delivery over, unless it fails. After an error the command can be repeated without doubling anything.
func (r *reader) handle(ctx context.Context, input *qmgr.Input, d qmgr.Delivery) (consumed bool, err error) {
	c, failure := parse(d.Message, r.queue, r.qm.Name(), r.engine.Tree.Streams())
	user := auth.System
	if r.auth.HasUsers() { // The front door that took the message has checked its UserID.
		user = r.auth.PrincipalFor(c.message.UserID, "queue "+r.queue)
	}
	ctx = auth.With(ctx, user)
	if failure == nil {
		failure = c.authorize(ctx)
	}
	if failure == nil {
		// A publication on one topic can share the unit with earlier commands: it adds nothing if it fails, and depends
		// on nothing that is uncommitted. Any other command needs the unit to itself.
		ownUnit := c.name != publish || len(c.topics) > 1
		if ownUnit || r.unit.Size() > qmgr.WorkerBatchBytes {
			if err := r.unit.Commit(); err != nil {
				return false, err
			}
		}
		failure = c.execute(r, ctx, c)
		if failure != nil && ownUnit {
			r.unit.Backout()
		}
	}
	if failure != nil && (ctx.Err() != nil || isTransient(failure)) {
		return false, failure
	}
	m := d.Message
	answered := wantsResponse(m, failure, c.warning) && user.CheckAddress(route.Address{Queue: m.ReplyToQueue, QMgr: m.ReplyToQMgr}) == nil
	// A failed publication has data that its publisher may not have kept, so a response alone is not enough.
	if failure != nil && m.Report&message.ReportDiscard == 0 && (!answered || len(c.data) > 0 || errors.Is(failure, reason.RFHError)) {
		dead := qmgr.Undeliverable{Message: m, To: route.Address{Queue: r.queue, QMgr: r.qm.Name()}, Cause: failure, By: unitOwner}
		if err := r.unit.DeadLetter(ctx, dead); err != nil && m.Persistence == message.Persistent {
			r.logger.Warn("a failed command stays on its queue, and is passed over until the dead-letter queue takes it", "error", err)
			if answered {
				r.respond(ctx, c, failure)
			}
			r.retrier.Add(input, d, dead)
			return true, nil
		}
	}
	if answered {
		r.respond(ctx, c, failure)
	}
	r.unit.Discard(d.Hold)
	return true, nil
}

// isTransient reports whether a failure is the queue manager's and not the command's, so that a retry may succeed.
func isTransient(err error) bool {
	return errors.Is(err, waiting.ErrCannotWait) ||
		slices.Contains([]reason.Code{reason.SpaceNotAvailable, reason.QMgrQuiescing, reason.QMgrNotAvailable, reason.OutcomePending}, reason.Of(err))
}
