package pubsub

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Blockage is since when one recipient has taken no publication. All that wait for it share that one wait,
// so that it holds up the others once, and not at each publication.
type Blockage struct{ since atomic.Int64 }

type blockedError struct {
	error
	since time.Time
}

func (b blockedError) Unwrap() error { return b.error }

// Refuse returns a PublicationFailure for Engine.Wait.
func (b *Blockage) Refuse(format, recipient string, cause error) error {
	b.since.CompareAndSwap(0, time.Now().UnixNano())
	return blockedError{reason.Errorf(reason.PublicationFailure, format, recipient, cause), time.Unix(0, b.since.Load())}
}

// End notes that the recipient has taken one.
func (b *Blockage) End() {
	if b.since.Load() != 0 {
		b.since.Store(0)
	}
}

// Wait is for a publication that came from a stream queue, whose publisher is not there to try again. It reports whether to
// try again, which is so until its recipient has been blocked for PSRTYCNT seconds. If it is, it first commits,
// since a subscriber can make room only by getting what is committed, and pauses.
func (e *Engine) Wait(ctx context.Context, failure error, commit func() error) (again bool, err error) {
	blocked, _ := errors.AsType[blockedError](failure)
	waited := time.Since(blocked.since)
	if waited >= e.retryTime() {
		return false, nil
	}
	if err := commit(); err != nil {
		return false, err
	}
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case <-time.After(min(max(waited/4, 2*time.Millisecond), 250*time.Millisecond)):
		return true, nil
	}
}
