// Package rfhcommands is the queued interface of publish/subscribe: it carries out the MQRFH commands that arrive on the
// control queue and the stream queues, and answers them.
package rfhcommands

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const part = "queued publish/subscribe"

// Start reads the queues for as long as PSMODE is ENABLED, and until stop is called.
func Start(qm *qmgr.Manager, engine *pubsub.Engine, authority *auth.Authority, logger hclog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	changed := make(chan struct{}, 1)
	qm.Watch(func(before, after object.Definition) {
		if after.Type() == object.QMgr || before.Name() == object.StreamList || after.Name() == object.StreamList {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	})
	var running sync.WaitGroup
	running.Go(func() {
		for readers := make(map[string]func()); ; {
			names := queuesToRead(qm, engine)
			for name, stop := range readers {
				if ctx.Err() != nil || !slices.Contains(names, name) {
					stop()
					delete(readers, name)
				}
			}
			if ctx.Err() != nil {
				return
			}
			for _, name := range names {
				if readers[name] == nil {
					readers[name] = (&reader{qm: qm, engine: engine, auth: authority, logger: logger.With("queue", name), queue: name}).start(ctx)
				}
			}
			select {
			case <-ctx.Done():
			case <-changed:
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func queuesToRead(qm *qmgr.Manager, engine *pubsub.Engine) []string {
	if object.PubSubMode.Of(qm.QMgrDefinition()) != "ENABLED" {
		return nil
	}
	names := []string{object.ControlQueue}
	for _, stream := range engine.Streams() {
		names = append(names, stream.Name)
	}
	return names
}

// reader carries out one queue's commands in order. A publication leaves the queue in the unit of work that has its
// copies. A registration is stored just before its command leaves, so a crash can repeat it, which does no harm.
type reader struct {
	qm     *qmgr.Manager
	engine *pubsub.Engine
	logger hclog.Logger
	auth   *auth.Authority
	queue  string
	unit   *qmgr.Unit
	late   *qmgr.LateLetters
}

func (r *reader) start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	r.unit, r.late = r.qm.BeginFor(part), r.qm.NewLateLetters(r.queue)
	running.Go(func() { r.late.Run(ctx) })
	running.Go(func() {
		r.qm.Work(ctx, qmgr.Worker{
			Queue: r.queue, Commit: r.unit.Commit,
			Handle: func(ctx context.Context, input *qmgr.Input, d qmgr.Delivery) (bool, error) {
				err := r.handle(ctx, input, d)
				return err == nil, err
			},
			Warn: func(err error) { r.logger.Warn("cannot read commands, and will keep trying", "error", err) },
		})
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// handle takes the delivery over, unless it fails. Then the command has had no effect, or none that a repeat would double.
func (r *reader) handle(ctx context.Context, input *qmgr.Input, d qmgr.Delivery) error {
	c, failure := parse(d.Message, r.queue, r.qm.Name(), r.engine.Streams())
	ctx = r.actingFor(ctx, c)
	if failure == nil {
		failure = permit(ctx, c)
	}
	if failure == nil {
		// Only a lone publication is undone by itself if it fails, and depends on nothing that is uncommitted.
		if c.name != publish || len(c.topics) > 1 || r.unit.Size() > qmgr.WorkerBatchBytes {
			if err := r.unit.Commit(); err != nil {
				return err
			}
		}
		failure = c.carryOut(r, ctx, c)
		if failure != nil && (c.name != publish || len(c.topics) > 1) {
			r.unit.Backout()
		}
	}
	if failure != nil && (ctx.Err() != nil || isPassing(failure)) {
		return failure
	}
	m := d.Message
	answered := wantsResponse(m, failure, c.warning) && auth.From(ctx).CheckAddress(route.Address{Queue: m.ReplyToQueue, QMgr: m.ReplyToQMgr}) == nil
	// A failed publication has data that its publisher may not have kept, so a response alone is not enough.
	if failure != nil && m.Report&message.ReportDiscard == 0 && (!answered || len(c.data) > 0 || errors.Is(failure, reason.RFHError)) {
		letter := qmgr.Letter{Message: m, To: route.Address{Queue: r.queue, QMgr: r.qm.Name()}, Cause: failure, By: part}
		if err := r.unit.DeadLetter(ctx, letter); err != nil && m.Persistence == message.Persistent {
			r.logger.Warn("a failed command stays on its queue, and is passed over until the dead-letter queue takes it", "error", err)
			if answered {
				r.respond(ctx, c, failure)
			}
			r.late.Add(input, d, letter)
			return nil
		}
	}
	if answered {
		r.respond(ctx, c, failure)
	}
	r.unit.Discard(d.Hold)
	return nil
}

// isPassing is true of a failure that is the queue manager's, not the command's.
func isPassing(err error) bool {
	return errors.Is(err, waiting.ErrCannotWait) ||
		slices.Contains([]reason.Code{reason.SpaceNotAvailable, reason.QMgrQuiescing, reason.QMgrNotAvailable, reason.OutcomePending}, reason.Of(err))
}
