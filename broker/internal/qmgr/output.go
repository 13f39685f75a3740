package qmgr

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
)

// Output is a producer's handle. With DEFBIND(OPEN) all its puts go to one queue instance, which the first put chooses. One
// goroutine uses it at a time.
type Output struct {
	manager *Manager
	request route.Request
	opened  bool         // OpenOutput made it, so it will be closed. Other handles serve one call.
	counted *queue.Queue // The local queue whose output count includes this handle, if any.
	Counted string       // The name of that queue.

	// A route that involves no cluster and no topic is cached until a definition changes.
	cached cachedRoute
}

// OpenOutput opens an address for puts. It fails if there is no route there.
func (m *Manager) OpenOutput(ctx context.Context, to route.Address) (*Output, error) {
	if err := CheckAddress(to); err != nil {
		return nil, err
	}
	found, err := m.resolver.Resolve(ctx, route.Request{Address: to, DryRun: true})
	if err != nil {
		return nil, err
	}
	out := &Output{manager: m, request: route.Request{Address: to}, opened: true}
	if found.Backlog || found.Topic != "" {
		return out, nil
	}
	local, err := m.Catalog.LocalQueue(found.Queue)
	if err != nil {
		return nil, err
	}
	out.counted, out.Counted = local.Queue, found.Queue
	if err := out.counted.OpenOutput(); err != nil {
		return nil, err
	}
	return out, nil
}

// Close gives up the handle. Its uncommitted puts are not affected.
func (o *Output) Close() {
	o.rebind("")
	if o.counted != nil {
		o.counted.CloseOutput()
		o.counted = nil
	}
}

// next returns the destination of the next put, which stays valid until the following call.
func (o *Output) next(ctx context.Context, unit *Unit, m *message.Message) (*destination, error) {
	generation := o.manager.Catalog.Generation()
	if generation == o.cached.generation && !o.cached.Clustered && o.cached.Topic == "" {
		return &o.cached.destination, nil
	}
	resolved, err := unit.resolve(ctx, o.request, m)
	if err != nil {
		return nil, err
	}
	o.cached = cachedRoute{resolved, generation}
	o.rebind(resolved.Binding)
	return &o.cached.destination, nil
}

func (o *Output) rebind(binding string) {
	if binding == o.request.Binding {
		return
	}
	before := o.request
	o.request.Binding = binding
	if o.opened {
		o.manager.Bindings.moveHandle(before, o.request)
	}
}
