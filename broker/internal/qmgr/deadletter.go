package qmgr

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Letter is a message that could not be delivered.
type Letter struct {
	Message *message.Message
	To      route.Address
	Cause   error
	By      string // Who gave up, such as "channel A.B".
}

// DeadLetter adds the letter, under a dead-letter header, to the dead-letter queue. If that fails, the error gives both causes.
func (u *Unit) DeadLetter(ctx context.Context, letter Letter) error {
	qm := u.manager
	deadQueue := object.DeadQ.Of(qm.QMgrDefinition())
	if deadQueue == "" {
		return fmt.Errorf("%w; and %s has no dead-letter queue: ALTER QMGR DEADQ(%s)", letter.Cause, qm.Name(), object.DeadLetterQueue)
	}
	// A dead letter that had to cross a channel could fail there for the same cause, without end.
	to := route.Request{Address: route.Address{Queue: deadQueue, QMgr: qm.Name()}, Trial: true}
	if found, err := qm.Resolve(ctx, to); err == nil && (found.Onward != nil || found.Clustered || found.Topic != "") {
		return fmt.Errorf("%w; and the DEADQ of %s, %s, is not a local queue: ALTER QMGR DEADQ", letter.Cause, qm.Name(), deadQueue)
	}
	dead := *letter.Message
	dead.DeadLetter = &message.DeadLetter{
		Reason:      reason.Of(letter.Cause),
		Cause:       letter.Cause.Error(),
		Queue:       letter.To.Queue,
		QMgr:        letter.To.QMgr,
		PutApplName: letter.By,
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
