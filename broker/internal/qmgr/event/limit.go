package event

import (
	"net"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/topic"
)

// limitPeriod begins with the first event that has a limit.
const limitPeriod = time.Minute

// limit is how many events are written in a period: about one subject, and in all of a class.
type limit struct {
	perSubject, perClass int
	classify             func(*Event) subject
}

type subject struct{ class, name string }

var (
	// states are the events that say what state an object is in. Those of a group count together, so that the last one
	// to be written for an object always gives its present state.
	states = &limit{120, 10_000, func(e *Event) subject {
		other, _ := e.Details["partner"].(string)
		return subject{topic.Parent(e.Kind), e.Object + " " + other}
	}}
	// requests are the events that a caller can cause at will.
	requests = &limit{10, 100, func(e *Event) subject {
		host, _, err := net.SplitHostPort(e.From)
		if err != nil {
			host = e.From
		}
		return subject{e.Kind, host + " " + e.User + " " + e.Object}
	}}
)

// limiter counts the events of one period. Its zero value is the start of one.
type limiter struct {
	byClass   map[string]int
	bySubject map[subject]*tally
	over      []*tally // Those that have a last, in the order in which they reached a limit.
}

type tally struct {
	written, suppressed int
	last                *Event // The latest that was suppressed.
}

func (l *limiter) isIdle() bool { return l.bySubject == nil }

// admit reports whether to write an event at once.
func (l *limiter) admit(e *Event, rule *limit) bool {
	if l.isIdle() {
		l.byClass, l.bySubject = map[string]int{}, map[subject]*tally{}
	}
	s := rule.classify(e)
	classIsFull := l.byClass[s.class] >= rule.perClass
	if classIsFull && l.bySubject[s] == nil {
		s.name = "" // All further subjects count as one, which bounds the map.
	}
	t := l.bySubject[s]
	if t == nil {
		t = new(tally)
		l.bySubject[s] = t
	}
	if !classIsFull && t.written < rule.perSubject {
		t.written++
		l.byClass[s.class]++
		return true
	}
	if t.last == nil {
		l.over = append(l.over, t)
	}
	t.suppressed, t.last = t.suppressed+1, e
	return false
}

// endPeriod returns the last suppressed event of each subject, with the count of those before it.
func (l *limiter) endPeriod() (late []*Event) {
	for _, t := range l.over {
		t.last.Suppressed = t.suppressed - 1
		late = append(late, t.last)
	}
	*l = limiter{}
	slices.SortStableFunc(late, func(a, b *Event) int { return a.Time.Compare(b.Time) })
	return late
}
