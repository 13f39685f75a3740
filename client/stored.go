package client

import (
	"context"
	"net/http"
)

// StoredOptions are the options of a call on one stored message.
type StoredOptions struct {
	// Lease is the queue's lease, if the caller has one. A temporary queue needs it.
	Lease *Lease
}

// StoredMessage reads the message that has the StoredID, as a browse gives it, and leaves it on its queue. The error matches
// [ReasonNoMessageAvailable] if the message has gone or expired, and [ReasonObjectInUse] while it is held.
func (c *Client) StoredMessage(ctx context.Context, queue, storedID string, options StoredOptions) (Message, error) {
	return call[Message](ctx, c, storedRequest(http.MethodGet, queue, storedID, options))
}

// RemoveMessage removes the message that StoredMessage would read, and no other with the same message id.
func (c *Client) RemoveMessage(ctx context.Context, queue, storedID string, options StoredOptions) error {
	return c.do(ctx, storedRequest(http.MethodDelete, queue, storedID, options))
}

func storedRequest(method, queue, storedID string, options StoredOptions) request {
	return request{method: method, path: queuePath(queue) + "/messages/" + segment(storedID), query: query{"lease": options.Lease.ID()}}
}
