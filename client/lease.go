package client

import (
	"context"
	"net/http"
	"time"
)

// Lease keeps a temporary queue or a non-durable subscription in existence, or a queue's input exclusive. It ends when it is
// released, when it goes unused for its time-out, and when the queue manager restarts.
type Lease struct {
	client *Client
	id     string
}

// ID names the lease, so that another process of the same user can use it through Client.Lease. It is empty for a nil lease.
func (l *Lease) ID() string {
	if l == nil {
		return ""
	}
	return l.id
}

// Lease returns the lease that has the id, or nil if the id is empty. It makes no request.
func (c *Client) Lease(id string) *Lease {
	if id == "" {
		return nil
	}
	return &Lease{c, id}
}

// OpenQueue is a queue that was made or opened for the caller.
type OpenQueue struct {
	Name string `json:"name"`
	// Lease is empty for a permanent dynamic queue, which needs none.
	Lease string `json:"lease,omitempty"`
}

// CreateDynamic makes a queue from a model, and returns its name. A * at the end of pattern stands for a unique suffix; an
// empty pattern means AMQ.*. The lease is nil unless the queue is temporary, and a get or a browse must then name it.
// A timeout of zero means 30 seconds.
func (c *Client) CreateDynamic(ctx context.Context, model, pattern string, timeout time.Duration) (string, *Lease, error) {
	return c.open(ctx, queuePath(model)+"/dynamic", query{"name": pattern}, timeout)
}

// OpenExclusive makes a queue refuse all gets but those that name the lease. A timeout of zero means 30 seconds.
func (c *Client) OpenExclusive(ctx context.Context, queue string, timeout time.Duration) (*Lease, error) {
	return c.OpenExclusiveWhere(ctx, queue, "", timeout)
}

// OpenExclusiveWhere is OpenExclusive with a selector for all the lease's gets. On a member that has no instance of the queue,
// a get under an exclusive lease can have no other selector.
func (c *Client) OpenExclusiveWhere(ctx context.Context, queue, selector string, timeout time.Duration) (*Lease, error) {
	_, lease, err := c.open(ctx, queuePath(queue)+"/exclusive", query{"selector": selector}, timeout)
	return lease, err
}

func (c *Client) open(ctx context.Context, path string, q query, timeout time.Duration) (string, *Lease, error) {
	q["timeout"] = timeout
	opened, err := call[OpenQueue](ctx, c, request{method: http.MethodPost, path: path, query: q})
	if opened.Lease == "" {
		return opened.Name, nil, err
	}
	return opened.Name, &Lease{c, opened.Lease}, err
}

// Extend restarts the time-out, as a get that names the lease does. It does nothing on a nil lease.
func (l *Lease) Extend(ctx context.Context) error { return l.post(ctx, "extend") }

// Release ends the lease, and deletes a temporary queue with its messages. It is safe to repeat, and on a nil lease.
func (l *Lease) Release(ctx context.Context) error { return l.post(ctx, "release") }

func (l *Lease) post(ctx context.Context, action string) error {
	if l == nil {
		return nil
	}
	return l.client.do(ctx, request{method: http.MethodPost, path: "/v1/leases/" + segment(l.id) + "/" + action, repeatable: true})
}
