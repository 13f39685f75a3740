package httpapi

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// inWork reports whether a put or get names a unit of work or a branch.
func inWork(q *query) bool { return q.values.Has("unit") || q.values.Has("xid") }

// work runs puts or gets of about size bytes in the one that the query names. If do gives BackedOut, that is undone.
func (s *Server) work(ctx context.Context, q *query, size int64, do func(context.Context, *qmgr.Unit) error) error {
	if !q.values.Has("xid") {
		return s.sessions.work(ctx, q.text("unit"), size, do)
	}
	xid, err := parseXID(q.text("xid"))
	if err != nil {
		return err
	} else if q.values.Has("unit") {
		return badRequest("give unit or xid, not both")
	}
	return s.config.Resource.Work(ctx, xid, size, do)
}

func (s *Server) putInWork(x *exchange, batch qmgr.Batch) error {
	var size int64
	for _, m := range batch.Messages {
		size += int64(len(m.Content))
	}
	return s.work(x.ctx, x.query, size, func(ctx context.Context, unit *qmgr.Unit) error {
		before := unit.Len()
		err := unit.PutBatch(ctx, batch)
		if joined := unit.Len() - before; err != nil && joined > 0 {
			return reason.Errorf(reason.BackedOut, "the unit of work was backed out, because only %d of the batch could join it: %v", joined, err)
		}
		return err
	})
}

func (s *Server) getInWork(ctx context.Context, q *query, what taking) (deliveries []qmgr.Delivery, in *qmgr.Unit, err error) {
	manager := s.config.QMgr
	err = s.work(ctx, q, 0, func(ctx context.Context, unit *qmgr.Unit) error {
		what.unit = unit
		if deliveries, err = take(ctx, manager, what); err != nil {
			return err
		}
		if limit := object.MaxUncommitted.Of(manager.QMgrDefinition()); what.wholeGroup && unit.Len()+len(deliveries) > limit {
			qmgr.ReleaseUnseen(deliveries)
			deliveries = nil
			return reason.Errorf(reason.SyncpointLimitReached, "the group would take the unit of work past MAXUMSGS(%d): get it with a hold, or raise the limit", limit)
		}
		for i, delivery := range deliveries {
			if full := unit.Consume(delivery); full != nil {
				qmgr.ReleaseUnseen(deliveries[i:])
				deliveries = deliveries[:i]
				if i == 0 {
					return full
				}
				break
			}
		}
		return nil
	})
	return deliveries, what.unit, err
}
