package client

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Unit is a unit of work: its puts stay hidden, and its gets can be undone, until it commits.
// It is not safe for concurrent use.
type Unit struct{ work }

// work implements the puts and gets of a Unit or a Branch.
type work struct {
	client        *Client
	parameter, id string
	// lostAnswer is set once the unit may hold work that the caller never saw, such as a get of unread messages.
	lostAnswer bool
}

// Begin starts a unit of work, which is backed out if it goes unused for timeout; zero means 30 seconds.
func (c *Client) Begin(ctx context.Context, timeout time.Duration) (*Unit, error) {
	result, err := call[struct {
		ID string `json:"id"`
	}](ctx, c, request{method: http.MethodPost, path: "/v1/units", query: query{"timeout": timeout}})
	if err != nil {
		return nil, err
	}
	return c.unit(result.ID), nil
}

func (c *Client) unit(id string) *Unit { return &Unit{work{client: c, parameter: "unit", id: id}} }

// Put adds messages to the unit; it takes no idempotency key. If a batch is refused after part of it has been added, the
// whole unit is backed out.
func (u *work) Put(ctx context.Context, queue string, options PutOptions, messages ...Message) (PutResult, error) {
	return callInUnit[PutResult](ctx, u, putRequest(queue, options, messages))
}

// Publish is Put on a topic.
func (u *work) Publish(ctx context.Context, topic string, options PublishOptions, messages ...Message) (PutResult, error) {
	return callInUnit[PutResult](ctx, u, publishRequest(topic, options, messages))
}

// Get takes messages that the commit will remove.
func (u *work) Get(ctx context.Context, queue string, options GetOptions) ([]Message, error) {
	result, err := callInUnit[getResult](ctx, u, getRequest(queue, options))
	return result.Messages, err
}

func callInUnit[T any](ctx context.Context, u *work, r request) (T, error) {
	r.query[u.parameter] = u.id
	result, err := call[T](ctx, u.client, r)
	u.lostAnswer = u.lostAnswer || errors.Is(err, ErrOutcomeUnknown)
	return result, err
}

// Commit makes the unit's work final. It is safe to repeat. A unit in which a put or get ended with
// [ErrOutcomeUnknown] is backed out instead.
func (u *Unit) Commit(ctx context.Context) error {
	if !u.lostAnswer {
		return u.post(ctx, "commit")
	}
	_ = u.Backout(ctx) // If this fails, the time-out does the same.
	return lostAnswerError()
}

func lostAnswerError() *Error {
	return newError(http.StatusConflict, reason.BackedOut, "the unit of work was backed out, because the answer to one of its requests was lost")
}

// Backout undoes the unit's work. It is safe to repeat.
func (u *Unit) Backout(ctx context.Context) error { return u.post(ctx, "backout") }

// Extend restarts the unit's time-out, as every put and get does.
func (u *Unit) Extend(ctx context.Context) error { return u.post(ctx, "extend") }

func (u *Unit) post(ctx context.Context, action string) error {
	path := "/v1/units/" + segment(u.id) + "/" + action
	return u.client.do(ctx, request{method: http.MethodPost, path: path, repeatable: true})
}
