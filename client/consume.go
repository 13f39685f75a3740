package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

// Handler processes one message for [Client.Consume]. If it returns nil, the message is removed. If it returns an error or
// panics, the message returns to its queue with a higher backout count.
//
// ctx ends when the consumer is stopped, and when the hold on the message is lost. An error after that is not counted.
type Handler func(ctx context.Context, m Message) error

// ConsumeOptions are the options of [Client.Consume]. The zero value handles every message, one at a time and in order.
type ConsumeOptions struct {
	// Selector selects messages, as in GetOptions.
	Selector string
	// Concurrency is how many calls of the handler may run at once. Unset means one. With more, the order is not kept.
	Concurrency int
	// Batch is how many messages are got and acknowledged together, up to MaxBatch. Unset means one. A larger batch is
	// faster, and more handled messages come again after a crash.
	Batch int
	// HoldFor is how soon the messages return to the queue if this program dies. It does not limit the handler, since the
	// hold is extended. Unset means 30 seconds.
	HoldFor time.Duration
	// Lease is the queue's lease, if the caller has one. It is extended together with the hold.
	Lease *Lease
	// OnError is told of each error that the consumer survives, including the handler's. It may be called from several
	// goroutines at once. Unset, the errors go to the default slog.Logger.
	OnError func(error)
}

const (
	// consumeWait is how long one get waits. A consumer that stops lets its get finish, since an abandoned get could take a
	// message, and the time-out of that hold would count against it.
	consumeWait = time.Second
	// stopGrace is how long a consumer that stops waits for an answer.
	stopGrace = 5 * time.Second
)

// pauseAfter doubles with each failure in a row.
func pauseAfter(failures int) time.Duration {
	return min(50*time.Millisecond<<min(failures, 7), 5*time.Second)
}

// Consume passes each message of a queue to handle, until ctx ends. It then waits for the handlers, settles their messages,
// and returns nil.
//
// A message is removed only after its handler has succeeded, so it is handled at least once. One that may have been handled
// before has Redelivered set. One that always fails is tried at growing intervals, of up to five seconds, until the queue's
// BOTHRESH moves it aside.
//
// Consume keeps trying while the queue manager is down or failing over, and while the queue is disabled or in exclusive use.
// It returns any other refusal of a get, such as that of an unknown queue, a wrong selector, a failed login or STOP CONN.
// It also returns an error if either side refuses the other's certificate, or if an embedded queue manager is closed.
func (c *Client) Consume(ctx context.Context, queue string, options ConsumeOptions, handle Handler) error {
	if handle == nil || options.Concurrency < 0 {
		return errors.New("a consumer needs a handler, and a Concurrency that is not negative")
	}
	own, done := c.forConsumer(options.Concurrency)
	defer done()
	options.HoldFor = cmp.Or(options.HoldFor, 30*time.Second)
	if options.OnError == nil {
		options.OnError = func(err error) { slog.Warn("a Ferry consumer goes on after an error", "queue", queue, "error", err) }
	}
	loop := &consumer{ConsumeOptions: options, client: own, queue: queue, handle: handle, idleTurn: make(chan struct{}, 1)}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	refusals := make([]error, max(options.Concurrency, 1))
	var workers sync.WaitGroup
	for i := range refusals {
		workers.Go(func() {
			defer stop()
			refusals[i] = loop.work(ctx)
		})
	}
	workers.Wait()
	return cmp.Or(refusals...)
}

// forConsumer returns a copy of c for one call of Consume.
func (c *Client) forConsumer(workers int) (own *Client, done func()) {
	own = new(*c)
	own.config.RetryFor = 0 // The consumer repeats its calls itself.
	own.id = rand.Text()    // STOP CONN must end this consumer, and not another that shares c.

	// A transport keeps two idle connections unless told otherwise, so more workers would connect anew for most messages.
	transport, ok := cmp.Or(c.config.HTTPClient.Transport, http.DefaultTransport).(*http.Transport)
	if !ok || workers <= 1 || transport.MaxIdleConnsPerHost != 0 {
		return own, func() {}
	}
	transport = transport.Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 0, workers
	own.config.HTTPClient = new(*c.config.HTTPClient)
	own.config.HTTPClient.Transport = transport
	return own, transport.CloseIdleConnections
}

type consumer struct {
	ConsumeOptions
	client *Client
	queue  string
	handle Handler
	// idleTurn is held by the one worker that asks again after it found the queue empty or unavailable.
	idleTurn chan struct{}
}

func (c *consumer) work(ctx context.Context) error {
	for ctx.Err() == nil {
		hold, err := c.next(ctx)
		if hold == nil {
			return err
		}
		c.process(ctx, hold)
	}
	return nil
}

// next returns a hold that has messages, or nil once ctx has ended or a get is refused for good.
func (c *consumer) next(ctx context.Context) (*Hold, error) {
	hold, err := c.get(ctx)
	if hold != nil || isFinal(err) {
		return hold, err
	}
	select {
	case c.idleTurn <- struct{}{}:
		defer func() { <-c.idleTurn }()
	case <-ctx.Done():
	}
	for failures := 0; ctx.Err() == nil; {
		if hold, err = c.get(ctx); hold != nil || isFinal(err) {
			return hold, err
		}
		if err == nil {
			failures = 0
		} else if ctx.Err() == nil {
			c.OnError(fmt.Errorf("cannot get from %s, and will try again: %w", c.queue, err))
			wake.Sleep(ctx, pauseAfter(failures))
			failures++
		}
	}
	return nil, nil
}

// get returns a nil hold if no message came.
func (c *consumer) get(ctx context.Context) (*Hold, error) {
	ctx, cancel := outlast(ctx)
	defer cancel()
	hold, err := c.client.Hold(ctx, c.queue, c.HoldFor, GetOptions{Max: c.Batch, Wait: consumeWait, Selector: c.Selector, Lease: c.Lease})
	if err != nil || len(hold.Messages) == 0 {
		return nil, err
	}
	return hold, nil
}

// isFinal reports whether an error will recur however long the consumer waits.
func isFinal(err error) bool {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Status < http.StatusInternalServerError && refused.Status != http.StatusTooManyRequests &&
			!errors.Is(err, ReasonGetInhibited) && !errors.Is(err, ReasonObjectInUse)
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return strings.Contains(alert.Err.Error(), "certificate") // Package tls does not export its alerts.
	}
	return err != nil && !isTransient(err) || errors.As(err, new(*tls.CertificateVerificationError)) ||
		errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, http.ErrServerClosed) // The last is an embedded queue manager's.
}

// process handles a hold's messages until one fails. Those after it go back unchanged.
func (c *consumer) process(ctx context.Context, hold *Hold) {
	handled, seen, failed := c.handleWhileHolding(ctx, hold)
	err := c.untilAnswered(ctx, func(ctx context.Context) error { return hold.settle(ctx, handled, seen, failed) })
	if err != nil && handled > 0 {
		c.OnError(fmt.Errorf("messages were handled and may come again, beginning with %s: %w", hold.Messages[0].MessageID, err))
	} else if err != nil {
		c.OnError(fmt.Errorf("message %s was not released, and returns when its hold ends: %w", hold.Messages[0].MessageID, err))
	}
}

// handleWhileHolding counts the messages that the handler has finished, and those that it was given. A failure counts against
// the last of those.
func (c *consumer) handleWhileHolding(ctx context.Context, hold *Hold) (handled, seen int, failed bool) {
	ctx, lost := context.WithCancelCause(ctx)
	defer lost(nil)
	defer c.keepHeld(ctx, hold, lost)()
	for ; handled < len(hold.Messages) && ctx.Err() == nil; handled++ {
		seen++
		m := hold.Messages[handled]
		panicked, err := c.call(ctx, m)
		if err != nil && (panicked || ctx.Err() == nil) {
			c.OnError(fmt.Errorf("the handler failed on message %s: %w", m.MessageID, err))
			// The message is held during the pause. Other workers would take it at once, and use up its BOTHRESH.
			wake.Sleep(ctx, pauseAfter(m.BackoutCount))
			return handled, seen, true
		} else if err != nil {
			break
		}
	}
	return handled, seen, false
}

func (c *consumer) call(ctx context.Context, m Message) (panicked bool, err error) {
	defer func() {
		if value := recover(); value != nil {
			panicked, err = true, fmt.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	return false, c.handle(ctx, m)
}

// keepHeld extends the hold and the lease until stop is called, even after ctx has ended. It calls lost if the hold has ended,
// or has gone without an extension for so long that another consumer may have its messages.
func (c *consumer) keepHeld(ctx context.Context, hold *Hold, lost func(cause error)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var extending sync.WaitGroup
	extending.Go(func() {
		for extended := time.Now(); wake.Sleep(ctx, c.interval()); {
			attempt, end := c.attempt(ctx)
			err := hold.Extend(attempt)
			_ = c.Lease.Extend(attempt) // If it has ended, the next get says so.
			end()
			if err == nil {
				extended = time.Now()
			} else if ctx.Err() == nil && (isFinal(err) || time.Since(extended) >= c.HoldFor) {
				err = fmt.Errorf("the hold on message %s is lost: %w", hold.Messages[0].MessageID, err)
				lost(err)
				c.OnError(err)
				return
			}
		}
	})
	return func() {
		cancel()
		extending.Wait()
	}
}

// interval is the time between extensions.
func (c *consumer) interval() time.Duration { return min(c.HoldFor/4, 10*time.Second) }

// attempt limits one call on a hold, so that a dead connection leaves time for another before the hold ends.
func (c *consumer) attempt(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, max(c.interval(), time.Second))
}

// untilAnswered repeats a call that is safe to repeat, for as long as a hold lasts.
func (c *consumer) untilAnswered(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := outlast(ctx)
	defer cancel()
	for failures, began := 0, time.Now(); ; failures++ {
		attempt, end := c.attempt(ctx)
		err := call(attempt)
		end()
		refused, _ := errors.AsType[*Error](err)
		mayPass := isTransient(err) && !isFinal(err) || refused != nil && refused.Status == http.StatusTooManyRequests
		if !mayPass || time.Since(began) > c.HoldFor || !wake.Sleep(ctx, min(pauseAfter(failures), c.interval())) {
			return err
		}
	}
}

// outlast returns a context that ends stopGrace after its parent.
func outlast(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		wake.Sleep(ctx, stopGrace)
		cancel()
	})
	return ctx, func() {
		stop()
		cancel()
	}
}
