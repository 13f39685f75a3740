package qmgr

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
)

// reportRetrier sends the reports that could not be sent with their events: pending reports, which had no route, and
// deferred reports, which had no room on the disk.
type reportRetrier struct {
	manager *Manager
	added   wake.Signal // It is notified when a report is added to either queue.
}

// run tries each second while there are reports, until ctx ends.
func (r *reportRetrier) run(ctx context.Context) {
	for r.added.Wait(ctx) {
		var lastFailed deferredPass
		for (r.hasMessages(pendingReportQueue) || r.hasMessages(deferredReportQueue)) && wake.Sleep(ctx, time.Second) {
			r.makeDeferred(ctx, &lastFailed)
			r.sendPending(ctx)
		}
	}
}

func (r *reportRetrier) hasMessages(name string) bool {
	status, _ := r.manager.QueueStatus(name)
	return status.Depth > 0
}

// sendPending tries each pending report. After one fails, it skips the rest for that address, to keep them in order.
func (r *reportRetrier) sendPending(ctx context.Context) {
	stuck := make(map[route.Address]bool)
	addressOf := func(report *message.Message) route.Address {
		return route.Address{Queue: report.Transmission.Queue, QMgr: report.Transmission.QMgr}
	}
	in, err := r.manager.OpenInput(pendingReportQueue, InputOptions{Uncounted: true, Selector: func(report *message.Message) bool {
		return report.Transmission != nil && !stuck[addressOf(report)]
	}})
	if err != nil {
		return
	}
	defer in.Close()
	for unit := r.manager.BeginFor("a retry of pending reports"); ; {
		taken, _ := in.Take(ctx, TakeOptions{Want: queue.Want{Max: 256, MaxBytes: WorkerBatchBytes}, Unseen: true})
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

// deferredPass records the conditions at the start of a pass over deferredReportQueue. A pass may read large messages, so one
// that made no report is repeated only when there is more room or a new message, or after retryInterval.
type deferredPass struct {
	room  int64
	puts  uint64
	began time.Time
}

// makeDeferred replaces messages with their reports, as far as there is room.
func (r *reportRetrier) makeDeferred(ctx context.Context, lastFailed *deferredPass) {
	const leastRoom, batch = 4 << 10, 1024
	local, err := r.manager.Catalog.LocalQueue(deferredReportQueue)
	if err != nil {
		return
	}
	now := deferredPass{r.manager.journal.ReplacingRoom(), local.Queue.Status().Puts, time.Now()}
	if now.puts == lastFailed.puts && now.room <= lastFailed.room && time.Since(lastFailed.began) < retryInterval {
		return
	}
	unit, progress := r.manager.BeginFor("a deferred report"), false
	for after := queue.Key(0); ctx.Err() == nil && r.manager.journal.ReplacingRoom() >= leastRoom; {
		holds := local.Queue.ClaimAfter(after, batch)
		if len(holds) == 0 {
			break
		}
		after = holds[len(holds)-1].Key()
		left, err := unit.replaceEach(holds, unit.addDeferredReport)
		queue.ReleaseAll(left)
		progress = progress || len(left) < len(holds)
		if err != nil && !errors.Is(err, reason.SpaceNotAvailable) {
			r.manager.logger.Warn("a deferred report cannot be made", "queue", deferredReportQueue, "error", err)
		}
	}
	*lastFailed = now
	if progress {
		*lastFailed = deferredPass{}
	}
}

// addDeferredReport adds the report that a message on deferredReportQueue is waiting for.
func (u *Unit) addDeferredReport(hold queue.Hold) error {
	m, err := hold.Load()
	switch {
	case err != nil:
		return err
	case hold.ReportsDelivery():
		u.addReport(u.manager.tasks.Context(), m, message.ReportDelivery, message.FeedbackDelivery)
	case hold.ReportsExpiry():
		u.addReport(u.manager.tasks.Context(), m, message.ReportExpiry, message.FeedbackExpiry)
	default:
		return errors.New("the message asks for no report")
	}
	return nil
}
