package qmgr

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

// destination is a route with its local queue. local is nil if the route leads to a topic.
type destination struct {
	route.Route
	local *catalog.Object
}

// cachedRoute is a destination, with the generation of the catalog in which it was resolved.
type cachedRoute struct {
	destination
	generation uint64
}

// CheckAddress checks the syntax of an address's names.
func CheckAddress(to route.Address) error {
	if to.Topic != "" {
		return topic.Check(to.Topic)
	}
	if err := object.ValidateName(object.QLocal, to.Queue); err != nil || to.QMgr == "" {
		return err
	}
	return object.ValidateName(object.QMgr, to.QMgr)
}

// Resolve finds where a request leads. An explanation, or a move, also takes account of a local queue instance that is full.
func (m *Manager) Resolve(ctx context.Context, request route.Request) (route.Route, error) {
	if request.Explain != nil || request.Move != (route.Move{}) {
		request.LocalFull = m.isFull(request.Queue)
	}
	return m.resolver.Resolve(ctx, request)
}

// destination finds where a request leads, and makes the backlog if it needs a new one.
func (m *Manager) destination(ctx context.Context, request route.Request) (to destination, err error) {
	to.Route, err = m.resolver.Resolve(ctx, request)
	switch {
	case err != nil || to.Topic != "":
	case to.Backlog:
		to.local, err = m.Catalog.Backlog(to.Queue)
	default:
		if to.local, err = m.Catalog.LocalQueue(to.Queue); err == nil {
			err = checkNotHolding(to.local)
		}
	}
	return to, err
}

// resolve finds the destination of one message, which may have to follow the rest of its group.
func (u *Unit) resolve(ctx context.Context, request route.Request, m *message.Message) (destination, error) {
	if m.GroupID.IsZero() {
		return u.manager.destination(ctx, request)
	}
	bindings, key := u.manager.Bindings, m.GroupID.String()+" "+request.String()
	request.Group = m.GroupID
	request.GroupBinding, _ = bindings.groups.Get(key)
	if request.GroupBinding == "" && u.manager.isFull(request.Queue) { // A group stays bound even if its first put is refused.
		request.LocalFull = true
	}
	to, err := u.manager.destination(ctx, request)
	if err != nil || to.GroupBinding == "" {
		return to, err
	}
	if request.GroupBinding == "" {
		if _, raced, _ := bindings.groups.PeekOrAdd(key, to.GroupBinding); raced {
			return u.resolve(ctx, request, m) // Another put has bound the group first.
		}
	}
	bindings.bindGroup(&u.entry, key, to.GroupBinding, m)
	return to, nil
}
