package portmux

import (
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
)

const quietPeriod = time.Minute

// throttledLog writes each message at most once in quietPeriod. Messages come from a fixed set, which bounds the map.
type throttledLog struct {
	logger hclog.Logger
	mu     sync.Mutex
	last   map[string]time.Time
}

func (q *throttledLog) warn(message string, args ...any) {
	q.mu.Lock()
	last, seen := q.last[message]
	due := !seen || time.Since(last) >= quietPeriod
	if due {
		q.last[message] = time.Now()
	}
	q.mu.Unlock()
	if due {
		q.logger.Warn(message, args...)
	}
}
