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

func (l *throttledLog) warn(message string, args ...any) {
	l.mu.Lock()
	last, seen := l.last[message]
	due := !seen || time.Since(last) >= quietPeriod
	if due {
		l.last[message] = time.Now()
	}
	l.mu.Unlock()
	if due {
		l.logger.Warn(message, args...)
	}
}
