package session

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/txn"
)

// UnitRef names the unit of work in which a put or get runs: one that Begin returned, or an XA branch.
// The zero value names none.
type UnitRef struct {
	ID  string
	XID *txn.XID
}

func (r UnitRef) IsZero() bool { return r == UnitRef{} }

// Begin opens a unit of work that outlasts the request. If databases are named, the queue manager coordinates them
// with it, and their branches are returned.
func (s *Session) Begin(timeout time.Duration, databases []string) (id string, branches []txn.DatabaseBranch, err error) {
	if err := s.Err(); err != nil {
		return "", nil, err
	}
	w := &work{id: s.work.outcomes.newID(Unit), unit: s.qm.Begin(), timeout: timeout}
	if len(databases) > 0 {
		if w.global, err = s.manager.config.Coordinator.Begin(s.ctx, w.id, databases); err != nil {
			return "", nil, err
		}
		branches = w.global.Branches()
	}
	if err := s.addWork(w, nil); err != nil {
		if w.global != nil {
			w.global.End()
		}
		return "", nil, err
	}
	return w.id, branches, nil
}

// XA returns the resource that runs an outside transaction manager's branches. Pass it the session's context, by
// which it keeps users from each other's branches.
func (s *Session) XA() (*xa.ResourceManager, error) { return s.manager.config.Resource, s.Err() }

// inUnit runs puts or gets of about size bytes in a unit of work. If do fails with BackedOut, the unit is backed out.
func (s *Session) inUnit(ctx context.Context, in UnitRef, size int64, do func(context.Context, *qmgr.Unit) error) error {
	if in.XID != nil {
		return s.manager.config.Resource.Work(ctx, *in.XID, size, do)
	}
	return s.useWork(Unit, in.ID, func(w *work) error {
		if s.work.bytes.Add(size) > maxOpenBytes {
			s.work.bytes.Add(-size)
			return reason.Errorf(reason.ResourceProblem, "the open units of work would hold over %d MiB: commit some", maxOpenBytes>>20)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(w.ctx, cancel)()
		err := do(ctx, w.unit)
		w.unit.Tally(&w.tally)
		if err == nil {
			w.bytes += size
			return nil
		}
		s.work.bytes.Add(-size)
		if errors.Is(err, reason.BackedOut) {
			s.work.end(w, Backout{Failed: true})
		} else if w.ctx.Err() != nil {
			return Unit.endedError(false)
		}
		return err
	})
}

// getInUnit takes as many messages as the unit of work has room for.
func (s *Session) getInUnit(ctx context.Context, g Get, input source) (taken Taken, err error) {
	err = s.inUnit(ctx, g.In, 0, func(ctx context.Context, unit *qmgr.Unit) error {
		deliveries, err := s.take(ctx, g, input, unit)
		if err != nil {
			return err
		}
		if limit := object.MaxUncommitted.Of(s.qm.Catalog.QMgrDefinition()); g.WholeGroup && unit.Len()+len(deliveries) > limit {
			qmgr.ReleaseUnseen(deliveries)
			return reason.Errorf(reason.SyncpointLimitReached, "the group would take the unit of work past MAXUMSGS(%d): get it with a hold, or raise the limit", limit)
		}
		unit.ActAs(s.Actor())
		for i, delivery := range deliveries {
			if full := unit.Consume(delivery); full != nil {
				qmgr.ReleaseUnseen(deliveries[i:])
				if i == 0 {
					return full
				}
				deliveries = deliveries[:i]
				break
			}
		}
		taken = Taken{Deliveries: deliveries, Unit: unit}
		return nil
	})
	return taken, err
}
