package queue

import (
	"sync/atomic"
	"time"
)

// Statistics are what RESET QSTATS reports, since the last reset or the start. As in IBM MQ, a put or get counts when it is
// made, and a backout does not take it off.
type Statistics struct {
	Since     time.Time
	PeakDepth int
	In, Out   uint64
}

// statistics is guarded by the queue's lock.
type statistics struct {
	since time.Time
	peak  int
	in    uint64
	// ended counts the gets that have been committed or backed out, and reported those that resets have reported.
	ended, reported uint64
	waits           WaitTimes
}

func (q *Queue) statistics() Statistics {
	s := &q.stats
	// A held message may be one that nobody gets after all, so the sum can fall below what was reported.
	return Statistics{Since: s.since, PeakDepth: s.peak, In: s.in, Out: max(s.ended+uint64(q.held), s.reported) - s.reported}
}

// ResetStatistics returns the statistics, and starts them again from the present depth. Status's Puts and Gets go on.
func (q *Queue) ResetStatistics() Statistics {
	q.mu.Lock()
	defer q.mu.Unlock()
	before, s := q.statistics(), &q.stats
	s.since, s.peak, s.in, s.reported = time.Now(), q.index.length+q.reserved, 0, s.reported+before.Out
	return before
}

// WaitTimes are QTIME: averages of the time from a message's commit until a consumer takes it.
type WaitTimes struct {
	Short, Long time.Duration
	Known       bool // A message has been taken since the start.
}

// The averages are exponential, and follow about this many of the latest messages.
const shortTerm, longTerm = 8, 128

func (w *WaitTimes) add(wait time.Duration) {
	if !w.Known {
		*w = WaitTimes{wait, wait, true}
	}
	w.Short += (wait - w.Short) / shortTerm
	w.Long += (wait - w.Long) / longTerm
}

// arrivals has the exact times of a store's latest puts, for which an index entry has no room. A slot is chosen by the low bits
// of a message's serial number. It holds the next 32 bits of that, above the low 32 bits of the time in microseconds.
type arrivals [1 << arrivalBits]atomic.Uint64

const arrivalBits = 16

func (a *arrivals) note(serial uint64, now time.Time) {
	a[serial%uint64(len(a))].Store(serial>>arrivalBits<<32 | uint64(uint32(now.UnixMicro())))
}

// age is exact for a recent message. For any other it is right within half a second, and on average.
func (a *arrivals) age(key Key, putSecond uint32, now time.Time) time.Duration {
	const wraps = time.Hour // The microseconds do so a little later.
	rough := max(now.Sub(time.Unix(int64(putSecond), int64(time.Second/2))), 0)
	serial := key.serial()
	slot := a[serial%uint64(len(a))].Load()
	if slot == 0 || uint32(slot>>32) != uint32(serial>>arrivalBits) || rough > wraps {
		return rough
	}
	// If the clock has been set back, the difference wraps.
	return min(time.Duration(uint32(now.UnixMicro())-uint32(slot))*time.Microsecond, rough+time.Second)
}

// noteWaits adds the messages of one take to the averages. The caller holds mu.
func (c *Consumer) noteWaits(holds ...Hold) {
	if c.options.Uncounted && !c.options.ForGroup {
		return
	}
	q, now := c.queue, time.Now()
	for i := range holds {
		q.stats.waits.add(q.store.arrivals.age(holds[i].key, holds[i].putSecond, now))
	}
}
