// Package tcpinfo asks the kernel when a TCP peer was last active. That shows whether the peer was already gone when
// something was sent to it, or failed only afterwards.
//
// A machine that restarts or is cut off leaves its connections looking open, but acknowledges nothing that is sent on
// them. If a program fails on what it has read, its kernel has acknowledged the data.
package tcpinfo

import "time"

// margin covers the kernel's coarse clock.
const margin = 100 * time.Millisecond

// Activity is when a peer's TCP last sent data or an acknowledgement. A reset does not count. The zero value means
// unknown.
type Activity struct{ at time.Time }

// Missed reports whether the peer has been silent since before the time sent, and so has not acknowledged what was sent
// then.
func (a Activity) Missed(sent time.Time) bool { return !a.at.IsZero() && sent.Sub(a.at) > margin }
