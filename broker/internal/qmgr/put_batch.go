package qmgr

import (
	"context"
	"crypto/sha256"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/transport/wire"
)

// Batch is messages that are put together, as one unit of work.
type Batch struct {
	To       route.Address
	Messages []*message.Message
	// Bind puts them all through one handle. Otherwise each message is resolved as if by a new open.
	Bind bool
	// Sender is who puts them. Each user has idempotency keys of its own.
	Sender Actor
	// Trace has tracing properties, which are added to each message that lacks them. A repeat may differ in these.
	Trace []message.Property
}

// PutBatch adds a batch to the unit. After an error the unit holds the messages before the refused one.
func (u *Unit) PutBatch(ctx context.Context, batch Batch) error {
	if err := CheckAddress(batch.To); err != nil {
		return err
	}
	u.ActAs(batch.Sender)
	out := Output{manager: u.manager, request: route.Request{Address: batch.To}}
	for _, m := range batch.Messages {
		m.Content = m.Content.WithTrace(batch.Trace)
		if err := u.Put(ctx, &out, m); err != nil {
			return err
		}
		if !batch.Bind {
			out.request.Binding = ""
		}
	}
	return nil
}

// PutOnce commits a batch, unless one with the same idempotency key was committed before. In that case it reports a repeat, and
// only gives the messages the ids that they had the first time. With an empty key it always puts.
func (m *Manager) PutOnce(ctx context.Context, key string, batch Batch) (repeat bool, err error) {
	unit := m.Begin()
	defer unit.Backout()
	if key == "" {
		if err := unit.PutBatch(ctx, batch); err != nil {
			return false, err
		}
		return false, unit.Commit()
	}
	putKey, err := m.Duplicates.IdempotencyKey(batch.Sender.User, key, batch.digest())
	if err != nil {
		return false, err
	}
	first := m.ids.Reserve(len(batch.Messages))
	putKey.record.FirstID = first[:]
	for {
		outcome, err := unit.Deduplicate(putKey, func() error {
			batch.assignIDs(first)
			return unit.PutBatch(ctx, batch)
		})
		switch {
		case err != nil:
			return false, err
		case outcome.Repeat:
			batch.assignIDs(message.ID(outcome.firstID))
			return true, nil
		case outcome.Busy == nil:
			return false, unit.Commit()
		}
		select {
		case <-outcome.Busy:
		case <-ctx.Done():
			return false, ctx.Err()
		}
	}
}

func (b Batch) assignIDs(first message.ID) {
	for i, m := range b.Messages {
		if m.MessageID.IsZero() {
			m.MessageID = first.Plus(uint64(i))
		}
	}
}

// digest covers all that must be the same in a repeat. Times are left out, since they are worked out from the clock.
func (b Batch) digest() []byte {
	hash := sha256.New()
	hash.Write(wire.AppendBytes(wire.AppendBytes(nil, b.To.Queue), b.To.QMgr))
	hash.Write([]byte(b.To.Topic))
	for _, m := range b.Messages {
		content := sha256.Sum256(m.Content)
		hash.Write(slices.Concat(m.MessageID[:], m.CorrelationID[:], content[:]))
	}
	return hash.Sum(nil)[:16]
}
