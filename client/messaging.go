package client

import (
	"context"
	"net/http"
	"time"
)

// MaxBatch is the most messages that one put, get or browse carries.
const MaxBatch = 1000

// MaxWait is the longest that one get waits.
const MaxWait = 10 * time.Minute

// PutOptions are the options of a put.
type PutOptions struct {
	// QMgr names the queue manager that owns the queue. Unset lets name resolution choose.
	QMgr string
	// Bind opens the queue once for the batch, so that one instance of a cluster queue with DEFBIND(OPEN) gets all of it.
	// Without Bind, the queue is opened again for each message.
	Bind bool
	// Expiry is the lifetime, by the queue manager's clock, of each message without ExpiresAt. Unset is unlimited.
	Expiry time.Duration
	// Delay is how long, by the queue manager's clock, each message without DeliverAt is hidden from consumers.
	Delay time.Duration
	// IdempotencyKey makes a repeated put harmless, across restarts too. It must be unique to the batch.
	IdempotencyKey string
}

// PutResult is the result of a put that succeeded.
type PutResult struct {
	// MessageIDs holds one identifier for each message, in order.
	MessageIDs []ID `json:"message_ids"`
	// Repeated is set if the idempotency key was known, so that nothing was put this time.
	Repeated bool `json:"repeated"`
}

// Put puts all of the messages, or none.
func (c *Client) Put(ctx context.Context, queue string, options PutOptions, messages ...Message) (PutResult, error) {
	return call[PutResult](ctx, c, putRequest(queue, options, messages))
}

// Resolve returns nil if a put would find the queue, here or elsewhere. qmgr is as in PutOptions.
func (c *Client) Resolve(ctx context.Context, queue, qmgr string) error {
	return c.do(ctx, request{method: http.MethodPost, path: queuePath(queue) + "/resolve", query: query{"qmgr": qmgr}, repeatable: true})
}

func putRequest(queue string, options PutOptions, messages []Message) request {
	q := query{"qmgr": options.QMgr, "bind": options.Bind, "expiry": options.Expiry, "delay": options.Delay}
	batch := make([]wireMessage, len(messages))
	for i, m := range messages {
		batch[i] = m.inBase64()
	}
	return request{
		method: http.MethodPost, path: queuePath(queue) + "/messages", query: q,
		body: struct {
			Messages []wireMessage `json:"messages"`
		}{batch},
		key: options.IdempotencyKey, repeatable: options.IdempotencyKey != "",
	}
}

// GetOptions are the options of a get.
type GetOptions struct {
	// Max is the most messages to return, up to MaxBatch. Unset means one.
	Max int
	// Wait is how long to wait for the first message, up to MaxWait.
	Wait time.Duration
	// MessageID, CorrelationID and GroupID select messages. Unset matches any.
	MessageID, CorrelationID, GroupID ID
	// CorrelationText selects by a correlation identifier in free text.
	CorrelationText string
	// Selector selects by a condition on properties and headers, written as in JMS: "region = 'north' AND lines > 1".
	Selector string
	// WholeGroup returns the first complete group, in sequence order, instead of Max messages. A message that is in no group
	// counts as a group of one.
	WholeGroup bool
	// Lease is the queue's lease, if the caller has one. A temporary queue needs it. It does not time out while the get waits.
	Lease *Lease
}

type getResult struct {
	Messages []Message `json:"messages"`
	Hold     string    `json:"hold"`
}

// Get removes messages and returns them. An empty result is not an error. The messages are removed once the answer has
// reached this machine, and so are lost if the program then fails; [Client.Hold] avoids that.
func (c *Client) Get(ctx context.Context, queue string, options GetOptions) ([]Message, error) {
	result, err := call[getResult](ctx, c, getRequest(queue, options))
	return result.Messages, err
}

func getRequest(queue string, options GetOptions) request {
	q := query{
		"max":              options.Max,
		"wait":             options.Wait,
		"message_id":       options.MessageID.option(),
		"correlation_id":   options.CorrelationID.option(),
		"correlation_text": options.CorrelationText,
		"group_id":         options.GroupID.option(),
		"selector":         options.Selector,
		"whole_group":      options.WholeGroup,
	}
	if options.Lease != nil {
		q["lease"] = options.Lease.id
	}
	return request{method: http.MethodPost, path: queuePath(queue) + "/get", query: q, wait: options.Wait}
}

// BrowseOptions are the options of a browse.
type BrowseOptions struct {
	// Max is the most messages to return, up to MaxBatch. Unset means 100.
	Max int
	// Cursor continues after an earlier page. Unset starts at the head of the queue.
	Cursor string
	// MessageID, CorrelationID and GroupID select messages. Unset matches any.
	MessageID, CorrelationID, GroupID ID
	// CorrelationText selects by a correlation identifier in free text.
	CorrelationText string
	// Selector selects by a condition on properties and headers, written as in JMS.
	Selector string
	// Lease is the queue's lease, which a temporary queue needs unless the caller is an administrator.
	Lease *Lease
	// AllInstances browses every instance of a cluster queue even if the member has one of its own.
	AllInstances bool
	// Preview cuts each body to that many bytes, up to MaxPreview, and leaves out the properties. It sets BodyLength and Place.
	Preview int
}

// MaxPreview is the largest BrowseOptions.Preview.
const MaxPreview = 4096

// Page is a run of browsed messages. A page without messages means that the end of the queue has been reached.
type Page struct {
	Messages []Message `json:"messages"`
	// Cursor leads to the next page.
	Cursor string `json:"cursor"`
	// More is set on a preview that has stopped before the end of the queue.
	More bool `json:"more,omitempty"`
	// Missed are the hosts of a cluster queue whose messages the page leaves out.
	Missed []MissedHost `json:"missed,omitempty"`
}

// Browse reads messages in the order of delivery, and leaves them on the queue.
func (c *Client) Browse(ctx context.Context, queue string, options BrowseOptions) (Page, error) {
	q := query{
		"max":              options.Max,
		"cursor":           options.Cursor,
		"message_id":       options.MessageID.option(),
		"correlation_id":   options.CorrelationID.option(),
		"correlation_text": options.CorrelationText,
		"group_id":         options.GroupID.option(),
		"selector":         options.Selector,
		"lease":            options.Lease.ID(),
		"all_instances":    options.AllInstances,
		"preview":          options.Preview,
	}
	return call[Page](ctx, c, request{method: http.MethodGet, path: queuePath(queue) + "/messages", query: q, asksOthers: options.Selector != ""})
}

func queuePath(name string) string { return "/v1/queues/" + segment(name) }

// option returns the id as a value of a query. Unlike the id itself, it costs no allocation when it is unset.
func (id ID) option() any {
	if id == (ID{}) {
		return ""
	}
	return id
}
