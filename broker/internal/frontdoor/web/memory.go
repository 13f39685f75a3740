package web

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// memoryBudget bounds the bodies of all requests together. The messages in all answers have a second budget of this size.
	memoryBudget = 256 << 20
	// smallBody is not counted, so that large transfers hold up neither small ones nor administration.
	// It is about what a connection costs anyway.
	smallBody = 64 << 10
	// memoryWait is how long a request waits for its share.
	memoryWait = 5 * time.Second
	// maxLongSearches is how many requests may hold a share while they wait for a search, which may take long.
	maxLongSearches = 8
)

// Memory is one request's share of a budget. A request waits only while it holds none, so no two wait for each other.
type Memory struct {
	budget *semaphore.Weighted
	held   int64
}

// weightOf caps a size at the whole budget, so that a larger message can still go alone.
func weightOf(bytes int) int64 {
	if bytes <= smallBody {
		return 0
	}
	return min(int64(bytes), memoryBudget)
}

// Resize does not wait, and reports whether the budget had room. Shrinking always succeeds.
func (m *Memory) Resize(bytes int) bool {
	wanted := weightOf(bytes)
	if wanted > m.held && !m.budget.TryAcquire(wanted-m.held) {
		return false
	}
	if wanted < m.held {
		m.budget.Release(m.held - wanted)
	}
	m.held = wanted
	return true
}

// AwaitLongSearch waits for a turn to search while holding memory. The turns leave most of the budget to other requests.
func (x *Exchange) AwaitLongSearch() (done func(), err error) {
	turns := x.router.longSearches
	return func() { turns.Release(1) }, turns.Acquire(x.Context(), 1)
}

// Await is Resize, but gives up its share and waits if need be. The request must have nothing large in memory.
func (m *Memory) Await(ctx context.Context, bytes int) error {
	if m.Resize(bytes) {
		return nil
	}
	m.Resize(0)
	limited, cancel := context.WithTimeout(ctx, memoryWait)
	defer cancel()
	if m.budget.Acquire(limited, weightOf(bytes)) == nil {
		m.held = weightOf(bytes)
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return Refuse(http.StatusServiceUnavailable,
		"other large transfers fill the %d MiB that may be in flight, and nothing was done: try again, with fewer at once", memoryBudget>>20)
}
