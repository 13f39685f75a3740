package qmgr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

type Undeliverable struct {
	Message *message.Message
	To      route.Address
	Cause   error
	By      string // The part that gave up, such as "channel A.B". It is blank for the queue manager itself.
}

// givenUpBy names the queue manager too, since a dead letter may be forwarded to another.
func (l Undeliverable) givenUpBy(qmgr string) string {
	if l.By == "" {
		return "queue manager " + qmgr
	}
	where := " on " + qmgr
	return strings.ToValidUTF8(l.By[:min(len(l.By), message.MaxApplNameLength-len(where))], "") + where
}

// DeadLetter adds the message, with a dead-letter header, to the dead-letter queue. If that fails, the error gives both causes.
func (u *Unit) DeadLetter(ctx context.Context, letter Undeliverable) error {
	qm := u.manager
	deadQueue := object.DeadQ.Of(qm.Catalog.QMgrDefinition())
	if deadQueue == "" {
		return fmt.Errorf("%w; and %s has no dead-letter queue: ALTER QMGR DEADQ(%s)", letter.Cause, qm.Name(), object.DeadLetterQueue)
	}
	// The DEADQ must be local: a dead letter that had to cross a channel could fail there for the same cause, endlessly.
	to := route.Request{Address: route.Address{Queue: deadQueue, QMgr: qm.Name()}, DryRun: true}
	if found, err := qm.Resolve(ctx, to); err == nil && (found.Onward != nil || found.Clustered || found.Topic != "") {
		return fmt.Errorf("%w; and the DEADQ of %s, %s, is not a local queue: ALTER QMGR DEADQ", letter.Cause, qm.Name(), deadQueue)
	}
	dead := *letter.Message
	dead.Drawn = nil
	dead.DeadLetter = &message.DeadLetter{
		Reason:      reason.Of(letter.Cause),
		Cause:       letter.Cause.Error(),
		Queue:       letter.To.Queue,
		QMgr:        letter.To.QMgr,
		PutApplName: letter.givenUpBy(qm.Name()),
		PutTime:     time.Now(),
	}
	if refusal, ok := errors.AsType[*reason.Error](letter.Cause); ok {
		dead.DeadLetter.Cause = refusal.Cause
	}
	if err := u.Forward(ctx, route.Request{Address: to.Address}, &dead); err != nil {
		return fmt.Errorf("%w; and the dead-letter queue does not take it: %w", letter.Cause, err)
	}
	return nil
}

// DeadLetterRetrier moves messages of one queue that the dead-letter queue has refused, as soon as it accepts them. They are
// not held meanwhile, so an administrator can get them. It is safe for concurrent use.
type DeadLetterRetrier struct {
	manager *Manager
	queue   string

	mu      sync.Mutex
	letters []refusedLetter
}

type refusedLetter struct {
	Undeliverable // Its Message is nil.
	key           queue.Key
}

// NewDeadLetterRetrier returns a retrier for the named queue, which does nothing before Run.
func NewDeadLetterRetrier(qm *Manager, queue string) *DeadLetterRetrier {
	return &DeadLetterRetrier{manager: qm, queue: queue}
}

// Add releases a delivery for a later try. The input does not see it again.
func (r *DeadLetterRetrier) Add(input *Input, d Delivery, letter Undeliverable) {
	input.Exclude(d.Hold)
	d.Release()
	letter.Message = nil
	r.mu.Lock()
	defer r.mu.Unlock()
	r.letters = append(r.letters, refusedLetter{letter, d.Key()})
}

// Run tries each second, until ctx ends.
func (r *DeadLetterRetrier) Run(ctx context.Context) {
	for wake.Sleep(ctx, time.Second) {
		for ctx.Err() == nil && r.moveFirst(ctx) {
		}
	}
}

// moveFirst reports whether to go on. A message that is refused again goes to the end, since the others may be accepted.
func (r *DeadLetterRetrier) moveFirst(ctx context.Context) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.letters) == 0 {
		return false
	}
	first := r.letters[0]
	r.letters = r.letters[1:]
	if err := r.move(ctx, first); err != nil {
		r.letters = append(r.letters, first)
		return false
	}
	return true
}

func (r *DeadLetterRetrier) move(ctx context.Context, refused refusedLetter) (err error) {
	hold, found := r.manager.Claim(r.queue, refused.key)
	if !found {
		return nil
	}
	unit := r.manager.BeginFor(refused.By)
	refused.Message, err = hold.Load()
	if err == nil {
		err = unit.DeadLetter(ctx, refused.Undeliverable)
	}
	if err != nil {
		hold.Release()
		return err
	}
	unit.Discard(hold)
	return unit.Commit()
}
