//go:build !linux

package journal

import "time"

// pause does nothing on systems where the shortest sleep takes longer than a sync.
func pause(time.Duration) {}
