package qmgr

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// pendingReportQueue holds reports that can go neither to their queue nor to the dead-letter queue for now.
// So a report never holds up, or fails, the event that it commits with.
const pendingReportQueue = "SYSTEM.PENDING.REPORT.QUEUE"

const applTypeQMgr = 7 // MQAT_QMGR

// ReportException adds the report, if it asks for one, of a message that cannot be delivered.
func (u *Unit) ReportException(ctx context.Context, letter Letter) {
	u.addReport(ctx, letter.Message, message.ReportException, int32(reason.Of(letter.Cause)))
}

// Deliver is Discard for a message that an application has got. It adds the report of that, if one is asked for.
func (u *Unit) Deliver(hold queue.Hold) {
	if hold.ReportsDelivery() {
		u.reportRemoval(hold, message.ReportDelivery, message.FeedbackDelivery)
	}
	u.changes.Remove(hold, queue.Got)
}

func (u *Unit) reportRemoval(hold queue.Hold, kind message.Report, feedback int32) {
	m, err := hold.Load()
	if err != nil {
		u.manager.logger.Error("cannot make a report", "error", err)
		return
	}
	puts, callbacks := u.changes.Puts(), len(u.afterCommit)
	u.addReport(u.manager.running, m, kind, feedback)
	if u.changes.Puts() > puts {
		u.reports = append(u.reports, removalReport{hold, kind == message.ReportExpiry, span{puts, u.changes.Puts()}, span{callbacks, len(u.afterCommit)}})
	}
}

func (u *Unit) addReport(ctx context.Context, m *message.Message, kind message.Report, feedback int32) {
	if m.Report&kind == 0 || m.ReplyToQueue == "" {
		return
	}
	report, to := m.NewReport(kind, feedback), route.Address{Queue: m.ReplyToQueue, QMgr: m.ReplyToQMgr}
	report.PutApplType, report.PutApplName, report.ReplyToQMgr = applTypeQMgr, u.manager.Name(), u.manager.Name()
	u.manager.complete(&report.Descriptor, route.Defaults{})
	if u.sendReport(ctx, to, report) == nil {
		return
	}
	pending := destination{Route: route.Route{Queue: pendingReportQueue, Onward: &message.Transmission{Queue: to.Queue, QMgr: to.QMgr}}}
	err := u.manager.ensureXmitQ(pendingReportQueue, "Reports that cannot be routed yet")
	if err == nil {
		pending.local, err = u.manager.localQueue(pendingReportQueue)
	}
	if err == nil {
		err = u.store(ctx, &pending, report)
	}
	if err != nil {
		u.manager.logger.Error("a report is lost", "to", to.String(), "error", err)
		return
	}
	u.manager.reportsPending()
}

// sendReport fails only if a later try may do better.
func (u *Unit) sendReport(ctx context.Context, to route.Address, report *message.Message) error {
	limited := u.limited
	u.limited = false
	defer func() { u.limited = limited }()
	err := u.Forward(ctx, route.Request{Address: to}, report)
	switch {
	case err == nil || errors.Is(err, reason.ClusterResolutionError) || ctx.Err() != nil:
		return err
	case report.Report&message.ReportDiscard != 0:
		return nil
	}
	return u.DeadLetter(ctx, Letter{Message: report, To: to, Cause: err, By: u.manager.Name()})
}

// reportsPending wakes the goroutine that tries pending and deferred reports again.
func (m *Manager) reportsPending() {
	select {
	case m.pending <- struct{}{}:
	default:
	}
}

func (m *Manager) retryReports(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.pending:
		}
		for lastFailed := (deferredPass{}); m.hasMessages(pendingReportQueue) || m.hasMessages(deferredReportQueue); {
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
				m.makeDeferredReports(ctx, &lastFailed)
				m.sendPendingReports(ctx)
			}
		}
	}
}

func (m *Manager) hasMessages(name string) bool {
	status, _ := m.QueueStatus(name)
	return status.Depth > 0
}

func (m *Manager) sendPendingReports(ctx context.Context) {
	stuck := make(map[route.Address]bool)
	addressOf := func(report *message.Message) route.Address {
		return route.Address{Queue: report.Transmission.Queue, QMgr: report.Transmission.QMgr}
	}
	in, err := m.OpenInput(pendingReportQueue, InputOptions{Uncounted: true, Selector: func(report *message.Message) bool {
		return report.Transmission != nil && !stuck[addressOf(report)]
	}})
	if err != nil {
		return
	}
	defer in.Close()
	for unit := m.BeginFor("a retry of pending reports"); ; {
		taken, _ := in.Take(ctx, TakeOptions{Want: queue.Want{Max: 256, MaxBytes: 8 << 20}, Unseen: true})
		for _, delivery := range taken {
			if to := addressOf(delivery.Message); stuck[to] || unit.sendReport(ctx, to, delivery.Message) != nil {
				stuck[to] = true
				delivery.Release()
			} else {
				unit.Discard(delivery.Hold)
			}
		}
		if unit.Commit() != nil || len(taken) == 0 {
			return
		}
	}
}
