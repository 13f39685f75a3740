package channel

import (
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
)

const (
	firstRetry = 200 * time.Millisecond
	// extraRetry is the longest wait after a failure whose end nobody will announce, such as a partition or a full queue.
	extraRetry = 2 * time.Second
)

// retries is a sender's place in its schedule. The zero value is the start.
type retries struct {
	quick       time.Duration // The last of the waits that lead up to SHORTTMR. They are free of the counts.
	short, long int
	due         time.Time // Of the schedule's next try. Extra tries before it are free of the counts too.
}

// isExtra reports whether a try that ends now has come before its time.
func (r *retries) isExtra(now time.Time) bool { return now.Before(r.due) }

// after returns the time of the try that follows a failure, or false if none is left.
func (r *retries) after(def object.Definition, now time.Time, wantExtra bool) (time.Time, bool) {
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
func (r *retries) next(def object.Definition) (time.Duration, bool) {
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

func (r *retries) left(def object.Definition) (short, long int) {
	return max(object.ShortRetryCount.Of(def)-r.short, 0), max(object.LongRetryCount.Of(def)-r.long, 0)
}
