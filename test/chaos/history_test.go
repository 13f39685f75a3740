//go:build chaos && linux

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const timeFormat = "15:04:05.000"

// faultRecord is a fault's line in the history.
type faultRecord struct {
	number         int
	kind           string
	delaysFailover bool // It may keep the replicated queue manager from a majority.

	mu           sync.Mutex
	details      []string
	began, ended time.Time
}

func (r *faultRecord) describe(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.details = append(r.details, fmt.Sprintf(format, args...))
}

func (r *faultRecord) String() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return fmt.Sprintf("%s to %s  %d %s: %s", r.began.Format(timeFormat), r.ended.Format(timeFormat), r.number, r.kind, strings.Join(r.details, "; "))
}

// history is the faults so far, in the order of their starts. Its lock guards their times.
type history struct {
	mu      sync.Mutex
	records []*faultRecord
}

func (h *history) begin(r *faultRecord) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r.began, h.records = time.Now(), append(h.records, r)
}

func (h *history) end(r *faultRecord, skipped bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r.ended = time.Now()
	if skipped {
		h.records = slices.DeleteFunc(h.records, func(other *faultRecord) bool { return other == r })
	}
}

// between lists the faults that were under way at some time between from and to.
func (h *history) between(from, to time.Time) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var lines strings.Builder
	for _, r := range h.records {
		if r.began.Before(to) && (r.ended.IsZero() || r.ended.After(from)) {
			fmt.Fprintln(&lines, r)
		}
	}
	return lines.String()
}

// undisturbed returns how long a fault has lasted with no other fault that could delay a failover.
func (h *history) undisturbed(r *faultRecord) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	since := r.began
	for _, other := range h.records {
		switch {
		case other == r || !other.delaysFailover:
		case other.ended.IsZero():
			return 0
		case other.ended.After(since):
			since = other.ended
		}
	}
	return time.Since(since)
}
