package demand

import "time"

const (
	// paceWindow is the period over which a consumer's speed is measured. It is asked ahead for two of them.
	paceWindow = 100 * time.Millisecond
	// maxAhead and maxOutstandingBytes bound what is on its way to one consumer, or has arrived for it and is not taken.
	maxAhead, maxOutstandingBytes = 8192, 32 << 20
	// After freeMisses, each further miss in a row doubles a pause in the asking, up to lastRetry.
	freeMisses, firstMissPause = 3, 10 * time.Millisecond
)

// credit decides for how many messages a consumer may ask. It reads no clock and takes no lock.
//
// Consumers share the local queue, so a message that was accepted for one may be taken by another. It may also expire on the
// way. credit therefore does not match arrivals with offers. It counts what was accepted and not taken, and forgets the
// settled part of that whenever the consumer finds the local queue empty.
type credit struct {
	need      int // What the consumer is waiting for.
	maxBytes  int // A limit that is lower than maxOutstandingBytes, if not zero.
	readAhead bool
	ceiling   int // A limit on need and reading ahead together, if not zero.

	accepted, settled int // Since the consumer was opened.
	outstanding       int
	messageSize       int // The average in the last offer.

	misses      int // How often in a row messages were accepted and then not found.
	pausedUntil time.Time

	window time.Time // When the current paceWindow began.
	taken  [3]int    // In that window, and the two before.
}

func (c *credit) inFlight() int { return c.accepted - c.settled }

// target is how many messages should be outstanding.
func (c *credit) target(now time.Time) int {
	target := c.need
	if c.readAhead {
		c.advance(now)
		// One burst, such as the filling of a client's own buffer, is no reason to read ahead.
		target += min(2*min(c.taken[1], c.taken[2]), maxAhead)
	}
	if c.ceiling > 0 {
		target = min(target, c.ceiling)
	}
	if c.messageSize > 0 {
		budget := maxOutstandingBytes
		if c.maxBytes > 0 {
			budget = c.maxBytes
		}
		target = min(target, (budget+c.messageSize-1)/c.messageSize)
	}
	return target
}

// available is how many more may be accepted. Those that are stalled on their way do not count against it.
func (c *credit) available(now time.Time, stalled int) int {
	if now.Before(c.pausedUntil) {
		return 0
	}
	return max(c.target(now)-max(c.outstanding-stalled, 0), 0)
}

// accept returns how many messages of an offer to accept, and counts them.
func (c *credit) accept(now time.Time, offer answer, stalled int) int {
	c.messageSize = offer.Bytes / offer.Offer
	count := min(offer.Offer, c.available(now, stalled))
	if offer.Whole && count > 0 {
		count = offer.Offer
	}
	c.accepted += count
	c.outstanding += count
	return count
}

func (c *credit) took(now time.Time, count int) {
	c.advance(now)
	c.taken[0] += count
	c.outstanding, c.misses = max(c.outstanding-count, 0), 0
}

// foundEmpty records that the local queue had nothing for the consumer when so many were settled. It returns a pause, if
// the consumer keeps missing what it has asked for. Otherwise it could draw a host's whole queue.
func (c *credit) foundEmpty(now time.Time, settled int) (pause time.Duration) {
	if c.outstanding <= c.accepted-settled {
		return 0
	}
	c.outstanding = c.accepted - settled
	c.misses++
	if c.misses > freeMisses {
		pause = min(firstMissPause<<min(c.misses-freeMisses-1, 16), lastRetry)
		c.pausedUntil = now.Add(pause)
	}
	return pause
}

func (c *credit) advance(now time.Time) {
	for range c.taken {
		if now.Sub(c.window) < paceWindow {
			return
		}
		c.window, c.taken = c.window.Add(paceWindow), [3]int{0, c.taken[0], c.taken[1]}
	}
	c.window = now
}
