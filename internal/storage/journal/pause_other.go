//go:build !linux

package journal

import "time"

// pause does not wait where the shortest sleep would outlast a sync.
func pause(time.Duration) {}
