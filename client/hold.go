package client

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"
)

// Hold is a get that is not final: its messages are hidden from other consumers until they are acknowledged.
// If it is released or times out, or the queue manager restarts, they return to their places.
type Hold struct {
	// Messages is empty if none came. Such a hold needs no Ack or Release.
	Messages []Message

	client *Client
	id     string
}

// Hold gets messages and holds them for timeout; zero means 30 seconds.
func (c *Client) Hold(ctx context.Context, queue string, timeout time.Duration, options GetOptions) (*Hold, error) {
	r := getRequest(queue, options)
	r.query["hold"] = cmp.Or(timeout, 30*time.Second)
	r.repeatable = true // If an answer is lost, its messages come back when their hold times out.
	result, err := call[getResult](ctx, c, r)
	if err != nil {
		return nil, err
	}
	return &Hold{Messages: result.Messages, client: c, id: result.Hold}, nil
}

// Ack removes the messages for good. It is safe to repeat.
func (h *Hold) Ack(ctx context.Context) error { return h.post(ctx, "ack", nil) }

// AckFirst removes the first count messages, and releases the rest as Release does. It is safe to repeat.
func (h *Hold) AckFirst(ctx context.Context, count int) error {
	if count == 0 {
		return h.Release(ctx)
	}
	if count == len(h.Messages) {
		return h.Ack(ctx)
	}
	return h.post(ctx, "ack", query{"count": count})
}

// Settle is AckFirst for a consumer that stops early through no fault of the messages: the backout count of the rest does
// not change. seen is how many messages, from the first, the consumer may have acted on. Those of them that are released
// come again marked as redelivered. It is safe to repeat.
func (h *Hold) Settle(ctx context.Context, count, seen int) error {
	return h.settle(ctx, count, seen, false)
}

// settle is Settle. If failed is set, the backout count rises for the messages that were seen and are released.
func (h *Hold) settle(ctx context.Context, count, seen int, failed bool) error {
	if count == len(h.Messages) {
		return h.Ack(ctx)
	}
	q := query{"failed": strconv.FormatBool(failed), "seen": strconv.Itoa(seen)}
	if count == 0 {
		return h.post(ctx, "release", q)
	}
	q["count"] = count
	return h.post(ctx, "ack", q)
}

// Release returns the messages to their places, and counts a failure against each. It is safe to repeat.
func (h *Hold) Release(ctx context.Context) error { return h.post(ctx, "release", nil) }

// Extend restarts the hold's time-out.
func (h *Hold) Extend(ctx context.Context) error { return h.post(ctx, "extend", nil) }

func (h *Hold) post(ctx context.Context, action string, q query) error {
	if h.id == "" {
		return nil
	}
	path := "/v1/holds/" + segment(h.id) + "/" + action
	return h.client.do(ctx, request{method: http.MethodPost, path: path, query: q, repeatable: true})
}
