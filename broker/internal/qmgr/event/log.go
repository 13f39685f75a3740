package event

import (
	"crypto/rand"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
)

// The history keeps the latest events within both bounds.
const (
	maxEvents = 10_000
	maxBytes  = 8 << 20
)

// Log numbers the events of one run of a queue manager, and keeps the latest. It calls nothing while it holds its lock, and
// waits for nothing else. A nil Log discards what is emitted.
type Log struct {
	// Written is notified after each event.
	Written wake.Broadcast
	// Undelivered counts the copies that subscriptions did not get.
	Undelivered atomic.Uint64

	run  string
	qmgr func() object.Definition

	mu         sync.Mutex
	history    []kept // In order, and without a gap.
	bytes      int
	last       uint64 // The latest sequence number.
	limiter    limiter
	periodEnd  *time.Timer
	suppressed uint64
}

type kept struct {
	*Event
	size int
}

// NewLog takes a function that returns the queue manager's present definition without taking a lock.
func NewLog(qmgr func() object.Definition) *Log {
	return &Log{run: strings.ToLower(rand.Text()[:10]), qmgr: qmgr}
}

// IsOn reports whether events of a kind are wanted, which saves describing one that is not.
func (l *Log) IsOn(kind string) bool { return l != nil && IsOn(l.qmgr(), kind) }

// Emit writes an event, if its kind is on. It fills in the time, the numbers and IBM's reason, and keeps the event's maps.
func (l *Log) Emit(e Event) {
	if l != nil {
		l.emitUnder(l.qmgr(), e)
	}
}

func (l *Log) emitUnder(qmgr object.Definition, e Event) {
	if !isOn(qmgr, e.Kind, e.Qualifier) {
		return
	}
	k := kinds[e.Kind]
	if e.Reason == 0 {
		e.Reason, e.ReasonName = k.reason, k.reasonName
	}
	e.QMgr, e.Run = qmgr.Name(), l.run
	size := e.trim()

	defer l.Written.Notify()
	l.mu.Lock()
	defer l.mu.Unlock()
	e.Time = time.Now().UTC()
	if k.limit != nil && l.limiter.isIdle() {
		l.periodEnd = time.AfterFunc(limitPeriod, l.Flush)
	}
	if k.limit == nil || l.limiter.admit(&e, k.limit) {
		l.write(&e, size)
	} else {
		l.suppressed++
	}
}

// write is called with mu held.
func (l *Log) write(e *Event, size int) {
	l.last++
	e.Sequence = l.last
	l.history, l.bytes = append(l.history, kept{e, size}), l.bytes+size
	for len(l.history) > maxEvents || l.bytes > maxBytes {
		l.bytes -= l.history[0].size
		l.history[0] = kept{}
		l.history = l.history[1:]
	}
}

// Flush ends the period of the limits, and writes the last event of each subject that was over its limit.
func (l *Log) Flush() {
	defer l.Written.Notify()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.periodEnd != nil {
		l.periodEnd.Stop()
	}
	for _, e := range l.limiter.endPeriod() {
		l.write(e, e.trim())
	}
}

// Counts returns the numbers of this run's events that were written, and that were over a limit.
func (l *Log) Counts() (written, suppressed uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last, l.suppressed
}

// Cursor is a place in the events of a run. The zero Cursor comes before all of them, in any run.
type Cursor struct {
	Run      string
	Sequence uint64 // Of the last event that has been read.
}

const oldest = "oldest"

func (c Cursor) String() string { return c.Run + "-" + strconv.FormatUint(c.Sequence, 10) }

// ParseCursor reads what String has written, or the word "oldest".
func ParseCursor(text string) (_ Cursor, valid bool) {
	if text == oldest {
		return Cursor{}, true
	}
	run, number, _ := strings.Cut(text, "-")
	sequence, err := strconv.ParseUint(number, 10, 64)
	return Cursor{run, sequence}, run != "" && err == nil
}

// Page is part of the history. Its events share their maps with other pages.
type Page struct {
	Events []Event
	Next   Cursor
	More   bool // There are further events after Next.
	// Missed counts the events after the cursor that have left the history, whether or not the filter selects them.
	Missed uint64
	// Restarted says that the cursor is from another run, whose later events are unknown.
	Restarted bool
	// Suppressed counts the events of this run that were over a limit. The last of each flood is written late, and the others never.
	Suppressed uint64
}

// After returns the first events after a cursor.
func (l *Log) After(c Cursor, filter Filter, most int) Page {
	filter = filter.compact()
	l.mu.Lock()
	defer l.mu.Unlock()
	page := Page{Next: Cursor{l.run, l.last}, Suppressed: l.suppressed, Restarted: c.Run != "" && c.Run != l.run}
	read, forgotten := min(c.Sequence, l.last), l.last-uint64(len(l.history))
	if c.Run != l.run {
		read = 0
	}
	if read < forgotten {
		page.Missed, read = forgotten-read, forgotten
	}
	for _, e := range l.history[read-forgotten:] {
		if !filter.selects(e.Event) {
			continue
		}
		if len(page.Events) == most {
			page.Next.Sequence, page.More = e.Sequence-1, true
			break
		}
		page.Events = append(page.Events, *e.Event)
	}
	return page
}

// Latest returns the last events, in order.
func (l *Log) Latest(filter Filter, most int) Page {
	filter = filter.compact()
	l.mu.Lock()
	defer l.mu.Unlock()
	page := Page{Next: Cursor{l.run, l.last}, Suppressed: l.suppressed}
	for _, e := range slices.Backward(l.history) {
		if len(page.Events) == most {
			break
		}
		if filter.selects(e.Event) {
			page.Events = append(page.Events, *e.Event)
		}
	}
	slices.Reverse(page.Events)
	return page
}
