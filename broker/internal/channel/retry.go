package channel

import (
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

const (
	firstRetry = 200 * time.Millisecond
	// extraRetry is the longest wait after a failure that can clear without notice, such as a partition or a full queue.
	extraRetry = 2 * time.Second
)

// retrySchedule is a channel's position in its retries: quick ones first, then SHORTRTY, then LONGRTY. The zero value is the
// start.
type retrySchedule struct {
	quick       time.Duration // The last of the waits that lead up to SHORTTMR. These tries are not counted.
	short, long int           // The retries used.
	due         time.Time     // When the next scheduled try is due. Extra tries before that are not counted either.
}

// isExtra reports whether a try that ends now came before the schedule's next one was due.
func (r *retrySchedule) isExtra(now time.Time) bool { return now.Before(r.due) }

// after returns the time of the try that follows a failure, or false if none is left.
func (r *retrySchedule) after(def object.Definition, now time.Time, wantExtra bool) (time.Time, bool) {
	if !r.isExtra(now) {
		wait, more := r.next(def)
		if !more {
			return time.Time{}, false
		}
		r.due = now.Add(wait)
	}
	if soon := now.Add(extraRetry); wantExtra && soon.Before(r.due) {
		return soon, true
	}
	return r.due, true
}

// next returns the wait before another try, or false if none is left.
func (r *retrySchedule) next(def object.Definition) (time.Duration, bool) {
	shortTimer := max(time.Duration(object.ShortRetryInterval.Of(def))*time.Second, firstRetry)
	shortLeft, longLeft := r.left(def)
	switch quick := max(r.quick*3/2, firstRetry); {
	case shortLeft > 0 && quick < shortTimer:
		r.quick = quick
		return quick, true
	case shortLeft > 0:
		r.short++
		return shortTimer, true
	case longLeft > 0:
		r.long++
		return max(time.Duration(object.LongRetryInterval.Of(def))*time.Second, firstRetry), true
	}
	return 0, false
}

func (r *retrySchedule) left(def object.Definition) (short, long int) {
	return max(object.ShortRetryCount.Of(def)-r.short, 0), max(object.LongRetryCount.Of(def)-r.long, 0)
}
