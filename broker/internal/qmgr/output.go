package qmgr

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// Output is a producer's handle. With DEFBIND(OPEN) all its puts go to one instance, which the first of them
// chooses. One goroutine uses it at a time.
type Output struct {
	manager *Manager
	request route.Request
	opened  bool         // It was opened, and so will be closed.
	counted *queue.Queue // The local queue whose output count includes this handle, if any.

	// A route that no cluster has a say in is kept until a definition changes.
	cached     destination
	generation uint64
}

// destination is a route with its local queue, unless it leads to a topic.
type destination struct {
	route.Route
	local *catalogEntry
}

// OpenOutput opens an address for puts. It fails if there is no route there.
func (m *Manager) OpenOutput(ctx context.Context, to route.Address) (*Output, error) {
	if err := CheckAddress(to); err != nil {
		return nil, err
	}
	trial, err := m.resolver.Resolve(ctx, route.Request{Address: to, Trial: true})
	if err != nil {
		return nil, err
	}
	out := &Output{manager: m, request: route.Request{Address: to}, opened: true}
	if trial.Backlog || trial.Topic != "" {
		return out, nil
	}
	local, err := m.localQueue(trial.Queue)
	if err != nil {
		return nil, err
	}
	out.counted = local.queue
	if err := out.counted.OpenOutput(); err != nil {
		return nil, err
	}
	return out, nil
}

// Resolve says where a put would go.
func (m *Manager) Resolve(ctx context.Context, request route.Request) (route.Route, error) {
	return m.resolver.Resolve(ctx, request)
}

func CheckAddress(to route.Address) error {
	if to.Topic != "" {
		return topic.Check(to.Topic)
	}
	if err := object.ValidateName(object.QLocal, to.Queue); err != nil || to.QMgr == "" {
		return err
	}
	return object.ValidateName(object.QMgr, to.QMgr)
}

// Close gives up the handle. Its uncommitted puts are not affected.
func (o *Output) Close() {
	o.rebind("")
	if o.counted != nil {
		o.counted.CloseOutput()
		o.counted = nil
	}
}

// next returns the destination of the next put. It is valid until the call after.
func (o *Output) next(ctx context.Context, unit *Unit, m *message.Message) (*destination, error) {
	generation := o.manager.catalog.generation.Load()
	if generation == o.generation && !o.cached.Clustered && o.cached.Topic == "" {
		return &o.cached, nil
	}
	resolved, err := unit.resolveFor(ctx, o.request, m)
	if err != nil {
		return nil, err
	}
	o.cached, o.generation = resolved, generation
	o.rebind(resolved.Binding)
	return &o.cached, nil
}

func (m *Manager) resolve(ctx context.Context, request route.Request) (destination, error) {
	resolved, err := m.resolver.Resolve(ctx, request)
	if err == nil && resolved.Backlog {
		err = m.ensureXmitQ(resolved.Queue, backlogDescription)
	}
	if err != nil || resolved.Topic != "" {
		return destination{Route: resolved}, err
	}
	local, err := m.localQueue(resolved.Queue)
	if err != nil {
		return destination{}, err
	}
	if resolved.Backlog {
		if _, isBacklog := route.BacklogChannel(local.Definition); !isBacklog {
			return destination{}, reason.Errorf(reason.XmitQueueUsageError,
				"%s has the name of a cluster backlog, which the queue manager makes itself: delete it", local.Definition)
		}
		if !object.Put.Of(local.Definition) {
			return destination{}, reason.Errorf(reason.PutInhibited, "puts to %s are disabled: ALTER it with PUT(ENABLED)", local.Definition)
		}
	}
	return destination{resolved, local}, nil
}
