package demand

import (
	"context"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
)

// The backlog is looked at soon after a batch has entered it, and less often while that stays.
const firstLook, slowestLook = time.Millisecond, 250 * time.Millisecond

func nextLook(entered time.Time) time.Duration {
	return min(max(time.Since(entered)/4, firstLook), slowestLook)
}

// transit follows the batches of one demand through the backlog. It tells the asker when they have left it, and takes back what
// is still there when the demand ends. It has a goroutine only while there are such batches.
//
// After a restart nobody follows them. The channel then delivers them or, if its member is away, routes them again.
type transit struct {
	demand *hosted
	ended  <-chan struct{}

	mu      sync.Mutex
	batches []batch
}

type batch struct {
	*qmgr.HandedOver
	count int
}

// add does not wait, since it runs on the journal's goroutine.
func (t *transit) add(handed *qmgr.HandedOver, count int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.batches = append(t.batches, batch{handed, count})
	if len(t.batches) == 1 {
		first := t.batches[0]
		t.demand.manager.tasks.Go(func(ctx context.Context) {
			for next, more := first, true; more; next, more = t.pop() {
				t.follow(ctx, next)
			}
		})
	}
}

// pop drops the first batch, and returns the next.
func (t *transit) pop() (next batch, more bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.batches = t.batches[1:]; len(t.batches) == 0 {
		t.batches = nil
		return batch{}, false
	}
	return t.batches[0], true
}

func (t *transit) follow(ctx context.Context, b batch) {
	h := t.demand
	for began := time.Now(); b.Waiting(); {
		select {
		case <-time.After(nextLook(began)):
		case <-ctx.Done():
			return
		case <-t.ended:
			if err := b.TakeBack(ctx, h.base); err != nil {
				h.manager.config.Logger.Warn("cannot take back messages that another member has ceased to ask for", "queue", h.base, "error", err)
			}
			return
		}
	}
	_ = h.call.Send(answer{Settled: b.count}) // The demand's goroutine learns of the end of the call.
}
