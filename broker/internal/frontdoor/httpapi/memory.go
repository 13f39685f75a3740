package httpapi

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// bytesInFlight bounds the bodies of all requests together, and apart from those the messages in all answers.
	bytesInFlight = 256 << 20
	// smallBody is not counted, so that large transfers hold up neither small ones nor administration.
	// It is of the order of what a connection costs anyway.
	smallBody = 64 << 10
	// roomPatience is how long a request waits for room.
	roomPatience = 5 * time.Second
)

// budget is memory that requests share.
type budget struct {
	free     *semaphore.Weighted
	size     int64
	patience time.Duration
}

func newBudget() *budget {
	return &budget{semaphore.NewWeighted(bytesInFlight), bytesInFlight, roomPatience}
}

// share is one request's part of a budget. A request waits only while it has none, so no two wait for each other.
type share struct {
	*budget
	held int64
}

// weigh lets what is larger than the whole budget go alone.
func (s *share) weigh(bytes int) int64 {
	if bytes <= smallBody {
		return 0
	}
	return min(int64(bytes), s.size)
}

// resize does not wait, and reports whether there was room. There always is for less.
func (s *share) resize(bytes int) bool {
	wanted := s.weigh(bytes)
	if wanted > s.held && !s.free.TryAcquire(wanted-s.held) {
		return false
	}
	if wanted < s.held {
		s.free.Release(s.held - wanted)
	}
	s.held = wanted
	return true
}

// await is resize for a request that has nothing large in memory.
func (s *share) await(ctx context.Context, bytes int) error {
	if s.resize(bytes) {
		return nil
	}
	s.resize(0)
	patient, cancel := context.WithTimeout(ctx, s.patience)
	defer cancel()
	if s.free.Acquire(patient, s.weigh(bytes)) == nil {
		s.held = s.weigh(bytes)
		return nil
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return refuse(http.StatusServiceUnavailable,
		"other large transfers fill the %d MiB that may be in flight, and nothing was done: try again, with fewer at once", s.size>>20)
}
