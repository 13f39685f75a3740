package httpapi

import (
	"math"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// ending says what the end of a session tells about the messages that it gives back.
type ending struct {
	failed bool // The application has backed them out.
	lost   bool // The application has vanished.
	// If partlySeen, the application has looked at only so many messages, from the first of the hold.
	partlySeen bool
	seen       int
}

// endingOf reads how a request gives messages back. Unless it says otherwise, the application has failed on them all.
func endingOf(q *query) ending {
	return ending{
		failed:     q.word("failed", "true", "false") != "false",
		partlySeen: q.values.Has("seen"), seen: q.number("seen", 0, 0, math.MaxInt32),
	}
}

// giveBack undoes the gets of a unit or a hold.
func (s *session) giveBack(how ending) {
	how.lost = how.lost && !s.unit.Unheard()
	switch {
	case how.failed:
		s.unit.MarkFailed()
	case how.lost:
		s.unit.MarkLost()
	}
	s.unit.Backout()
	if how.partlySeen {
		for i := max(how.seen-s.acknowledged, 0); i < len(s.held); i++ {
			s.held[i] = s.held[i].Unseen()
		}
	}
	switch {
	case how.failed:
		queue.ReleaseFailed(s.held)
	case how.lost:
		queue.ReleaseLost(s.held)
	default:
		queue.ReleaseAll(s.held)
	}
}
