package qmgr

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// pendingReportQueue keeps reports that can go neither to their reply-to queue nor to the dead-letter queue yet. Because of it,
// a report never delays or fails the event that it commits with.
const pendingReportQueue = "SYSTEM.PENDING.REPORT.QUEUE"

const applTypeQMgr = 7 // MQAT_QMGR

// ReportException adds the exception report for a message that cannot be delivered, if the message asks for one.
func (u *Unit) ReportException(ctx context.Context, failed Undeliverable) {
	u.addReport(ctx, failed.Message, message.ReportException, int32(reason.Of(failed.Cause)))
}

// reportRemoval adds a COD or expiry report. It records what it added, so that the report can be postponed if the disk is full.
func (u *Unit) reportRemoval(hold queue.Hold, kind message.Report, feedback int32) {
	m, err := hold.Load()
	if err != nil {
		u.manager.logger.Error("cannot make a report", "error", err)
		return
	}
	puts, callbacks := u.changes.Puts(), len(u.afterCommit)
	u.addReport(u.manager.tasks.Context(), m, kind, feedback)
	if u.changes.Puts() > puts {
		u.reports = append(u.reports, removalReport{
			hold: hold, expired: kind == message.ReportExpiry,
			puts: span{puts, u.changes.Puts()}, callbacks: span{callbacks, len(u.afterCommit)},
		})
	}
}

// addReport adds a report of the given kind about m, if m asks for one.
func (u *Unit) addReport(ctx context.Context, m *message.Message, kind message.Report, feedback int32) {
	if m.Report&kind == 0 || m.ReplyToQueue == "" {
		return
	}
	report, to := m.NewReport(kind, feedback), route.Address{Queue: m.ReplyToQueue, QMgr: m.ReplyToQMgr}
	report.PutApplType, report.PutApplName, report.ReplyToQMgr = applTypeQMgr, u.manager.Name(), u.manager.Name()
	u.manager.fillDefaults(&report.Descriptor, route.Defaults{})
	if u.sendReport(ctx, to, report) == nil {
		return
	}
	pendingQueue, err := u.manager.Catalog.SystemQueue(pendingReportQueue, "Reports that cannot be routed yet", catalog.AsXmitQ)
	if err == nil {
		pending := destination{route.Route{Queue: pendingReportQueue, Onward: &message.Transmission{Queue: to.Queue, QMgr: to.QMgr}}, pendingQueue}
		err = u.store(ctx, &pending, report, report.Content.Length(), transit{})
	}
	if err != nil {
		u.manager.logger.Error("a report is lost", "to", to.String(), "error", err)
		return
	}
	u.manager.reports.added.Notify()
}

// sendReport puts, dead-letters or discards a report. It fails only if a later try may do better.
func (u *Unit) sendReport(ctx context.Context, to route.Address, report *message.Message) error {
	enforce := u.enforceMaxUMsgs
	u.enforceMaxUMsgs = false
	defer func() { u.enforceMaxUMsgs = enforce }()
	err := u.Forward(ctx, route.Request{Address: to}, report)
	switch {
	case err == nil || errors.Is(err, reason.ClusterResolutionError) || ctx.Err() != nil:
		return err
	case report.Report&message.ReportDiscard != 0:
		return nil
	}
	return u.DeadLetter(ctx, Undeliverable{Message: report, To: to, Cause: err})
}
