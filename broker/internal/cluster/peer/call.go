package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/ferrymq/ferry/internal/wake"
)

// maxUnread is how many values may wait for Receive. One more ends the call.
const maxUnread = 1024

var errClosed = errors.New("the call has been closed")

// Call is an exchange of values between two members, in both directions and in order. One goroutine at a time may
// receive, and any may send or close.
type Call struct {
	stream    *stream
	id        uint32
	ctx       context.Context // Its cause says why the call has ended.
	cancel    context.CancelCauseFunc
	arrived   wake.Signal
	interrupt atomic.Pointer[context.CancelFunc]
	unread    [][]byte // The stream's lock guards it.
}

// Send queues a value, and does not wait. A []byte is sent as it is, and anything else as JSON.
func (c *Call) Send(value any) (err error) {
	payload, isRaw := value.([]byte)
	if !isRaw {
		if payload, err = json.Marshal(value); err != nil {
			return err
		}
	}
	if limit := c.stream.sendLimit; len(payload) > limit {
		return fmt.Errorf("a value of %d bytes is over the limit of %d between members", len(payload), limit)
	}
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	c.stream.send(frame{frameValue, c.id, payload})
	return nil
}

// Receive waits for the next value. Once the values of a call that has ended are read, it returns why the call ended, which is
// io.EOF if the other member gave no error.
func (c *Call) Receive(ctx context.Context, value any) error {
	for {
		if received, err := c.Poll(value); received || err != nil {
			return err
		}
		select {
		case <-c.arrived:
		case <-ctx.Done():
			if c.ctx.Err() == nil {
				return ctx.Err()
			}
		}
	}
}

// Poll is Receive without the wait.
func (c *Call) Poll(value any) (received bool, err error) {
	ended := context.Cause(c.ctx) // Values arrive before the end, so this is read first.
	payload, found := c.stream.nextValue(c)
	if !found {
		return false, ended
	}
	if raw, isRaw := value.(*[]byte); isRaw {
		*raw = payload
	} else if err := json.Unmarshal(payload, value); err != nil {
		return false, fmt.Errorf("protocol error: %w", err)
	}
	return true, nil
}

// UntilArrival returns a context that also ends when the next value arrives. Call it before Poll, so as to miss none.
func (c *Call) UntilArrival(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	c.interrupt.Store(&cancel)
	return ctx, cancel
}

func (c *Call) notify() {
	c.arrived.Notify()
	if interrupt := c.interrupt.Load(); interrupt != nil {
		(*interrupt)()
	}
}

// Done is closed when the call has ended.
func (c *Call) Done() <-chan struct{} { return c.ctx.Done() }

// Close ends the call at both ends, after the values that were sent. It may be repeated.
func (c *Call) Close() { c.finish(nil) }

// finish tells the other end, unless that has ended the call.
func (c *Call) finish(cause error) {
	if c.stream.forget(c) {
		c.stream.send(frame{frameEnd, c.id, encodeRefusal(cause)})
	}
	c.end(errClosed)
}

func (c *Call) end(cause error) {
	c.cancel(cause)
	c.notify()
}
