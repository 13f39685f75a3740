package pubsub

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

var defaultRetries = object.PubSubRetries.Of(object.New(object.QMgr, ""))

// RetriesLimited reports whether an administrator has changed PSRTYCNT. If not, a copy on a waiting queue waits for
// room for as long as it takes, since it holds back no other subscriber.
func RetriesLimited(qm *qmgr.Manager) bool {
	return object.PubSubRetries.Of(qm.Catalog.QMgrDefinition()) != defaultRetries
}

func retryTime(qm *qmgr.Manager) time.Duration {
	return time.Duration(object.PubSubRetries.Of(qm.Catalog.QMgrDefinition())) * time.Second
}

// BlockedSince records when a recipient began to refuse publications. All the publications for it count their retry
// time from then, so that it delays the other recipients once, and not at each publication.
type BlockedSince struct{ unixNano atomic.Int64 }

type blockedError struct {
	error
	since time.Time
}

func (b blockedError) Unwrap() error { return b.error }

// Errorf records a refusal, and returns a PublicationFailure that AwaitRetry takes.
func (b *BlockedSince) Errorf(format, recipient string, cause error) error {
	b.unixNano.CompareAndSwap(0, time.Now().UnixNano())
	return blockedError{reason.Errorf(reason.PublicationFailure, format, recipient, cause), time.Unix(0, b.unixNano.Load())}
}

// Reset records that the recipient has taken a publication.
func (b *BlockedSince) Reset() {
	if b.unixNano.Load() != 0 {
		b.unixNano.Store(0)
	}
}

// AwaitRetry is for a failed publication from a stream queue, whose publisher is not there to try again. It returns
// the failure once the recipient has been blocked for PSRTYCNT seconds. Until then it commits the unit, since a
// subscriber can make room only by getting what is committed, pauses, and returns nil.
func AwaitRetry(ctx context.Context, qm *qmgr.Manager, unit *qmgr.Unit, failure error) error {
	blocked, _ := errors.AsType[blockedError](failure)
	waited := time.Since(blocked.since)
	if waited >= retryTime(qm) {
		return failure
	}
	if err := unit.Commit(); err != nil {
		return err
	}
	if !wake.Sleep(ctx, min(max(waited/4, 2*time.Millisecond), 250*time.Millisecond)) {
		return ctx.Err()
	}
	return nil
}

// Retries decides for how long the copies on one waiting queue are tried. One goroutine uses it.
type Retries struct {
	QMgr *qmgr.Manager
	// unusableSince is when the recipient was found missing or unusable, as opposed to full. All its copies share it.
	unusableSince time.Time
}

// Again must be given the outcome of every attempt. It reports whether a refused copy is to be tried again.
func (r *Retries) Again(outcome error, refused *waiting.Refusal) bool {
	since := r.unusableSince
	r.unusableSince = time.Time{}
	if outcome == nil {
		return false
	}
	waited := refused.Note(outcome)
	switch reason.Of(outcome) {
	case reason.ClusterResolutionError, reason.Unexpected, reason.QMgrQuiescing, reason.QMgrNotAvailable:
		return true
	case reason.QueueFull, reason.PutInhibited, reason.ClusterPutInhibited:
		return !RetriesLimited(r.QMgr) || waited < retryTime(r.QMgr)
	}
	r.unusableSince = cmp.Or(since, time.Now())
	return time.Since(r.unusableSince) < retryTime(r.QMgr)
}
