// Package peerlog keeps a client that is refused again and again, such as one whose certificate is revoked, from filling
// the log.
package peerlog

import (
	"hash/maphash"
	"regexp"
	"sync"
	"time"
)

const (
	period = time.Minute
	// maxEntries bounds the different entries in one period.
	maxEntries = 1024
)

// varying matches what differs between one client's attempts: its port, and the minutes and seconds of a time.
var varying = regexp.MustCompile(`:\d+`)

var seed = maphash.MakeSeed()

// Throttle lets each entry through once in a period. Its zero value is ready, and it is safe for concurrent use.
type Throttle struct {
	mu    sync.Mutex
	began time.Time
	seen  map[uint64]bool
}

// Due reports whether to log an entry, which has the client's address and the cause.
func (t *Throttle) Due(entry string) bool {
	key := maphash.String(seed, varying.ReplaceAllString(entry, "")) // A client can make an entry long.
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.began) >= period {
		t.began, t.seen = time.Now(), map[uint64]bool{}
	}
	if t.seen[key] || len(t.seen) == maxEntries {
		return false
	}
	t.seen[key] = true
	return true
}
