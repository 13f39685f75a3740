//go:build chaos && linux

package chaos

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	deadLetters = "SYSTEM.DEAD.LETTER.QUEUE"
	// The defaults of MAXDEPTH, and of MRRTY times MRTMR.
	maxDepth      = 5000
	fullQueueWait = 10 * time.Second
)

// startAuditors has each member's dead-letter and backout queues emptied and judged as the run goes on.
func (w *world) startAuditors() {
	for _, m := range w.members {
		w.consumers.Go(func() { w.auditQueue(m, deadLetters, w.judgeDeadLetter) })
		w.consumers.Go(func() { w.auditQueue(m, backouts, w.judgeBackout) })
	}
}

func (w *world) auditQueue(m *member, queue string, judge func(*member, client.Message) (sighting, bool)) {
	for rest(w.consuming, 200*time.Millisecond) {
		hold, err := m.Hold(w.verdict, queue, unitTimeout, client.GetOptions{Max: client.MaxBatch, Wait: 2 * time.Second})
		if err != nil || len(hold.Messages) == 0 || w.learn(func() error { return hold.Ack(w.verdict) }) != done {
			continue
		}
		for _, message := range hold.Messages {
			if s, ok := judge(m, message); ok {
				s.noteAside(queue == deadLetters)
			}
		}
	}
}

// identifyAside is identify for a message that a member has set aside. Only a publication has several destinations, and it
// is then the subscriber's.
func (w *world) identifyAside(m *member, queue string, message client.Message) (sighting, bool) {
	destination := "NEWS@" + m.name
	if message.DeadLetter != nil && queue == deadLetters && message.DeadLetter.QMgr != "" {
		destination = "NEWS@" + message.DeadLetter.QMgr
	}
	if body := message.Body; len(body) > 0 && int(body[0]) < len(w.flows) && len(w.flows[body[0]].places) == 1 {
		for destination = range w.flows[body[0]].places {
		}
	}
	return w.identify(fromMessage(message), destination, queue+"@"+m.name)
}

// judgeBackout accepts a message only if its consumers can have failed on it BOTHRESH times.
func (w *world) judgeBackout(m *member, message client.Message) (sighting, bool) {
	s, ok := w.identifyAside(m, backouts, message)
	switch {
	case !ok:
	case s.failures() < backoutThreshold:
		w.verdict.fail("needless backout: %v (poison: %t) has failed at most %d times", s, s.poison, s.failures())
	case s.poison:
		w.verdict.count("poison messages on backout queues")
	default:
		w.verdict.count("healthy messages that consumers failed on BOTHRESH times")
	}
	return s, ok
}

func (w *world) judgeDeadLetter(m *member, letter client.Message) (sighting, bool) {
	if err := w.checkEvidence(m, letter); err != nil {
		w.verdict.fail("needless dead letter: %s has one, and %v: %+v", m.name, err, letter.DeadLetter)
	} else {
		w.verdict.count("dead letters with " + letter.DeadLetter.ReasonName)
	}
	if _, ours := letter.Properties[labelProperty]; !ours {
		return sighting{}, false
	}
	return w.identifyAside(m, deadLetters, letter)
}

// checkEvidence accepts two causes: an operator had removed the member, or the queue stayed full for the whole wait.
func (w *world) checkEvidence(m *member, letter client.Message) error {
	why := letter.DeadLetter
	if _, ours := letter.Properties[labelProperty]; !ours || why == nil {
		return errors.New("no application sent it, or it has no header")
	}
	switch reason.Code(why.Reason) {
	case reason.UnknownRemoteQMgr:
		if why.QMgr != "P2" || why.Queue != "LINE" || !w.removals.include(why.PutTime) {
			return errors.New("nobody had removed its member")
		}
		return nil
	case reason.QueueFull:
		return w.checkStayedFull(m, letter.PutTime, why)
	}
	return errors.New("its reason is no evidence")
}

func (w *world) checkStayedFull(m *member, put time.Time, why *client.DeadLetter) error {
	const margin = time.Second
	if waited := why.PutTime.Sub(put); waited < fullQueueWait-margin {
		return fmt.Errorf("it was put only %v before", waited)
	}
	i := slices.IndexFunc(w.readers, func(c *consumer) bool { return c.member == m && c.queue == why.Queue })
	if i < 0 {
		return nil // A transmission queue, which no consumer of ours reads.
	}
	allowed := 0
	if why.Queue == "WORK" { // Other channels may have taken the room first.
		allowed = maxDepth
	}
	if removed := w.readers[i].removedBetween(why.PutTime.Add(margin-fullQueueWait), why.PutTime.Add(-margin)); removed > allowed {
		return fmt.Errorf("%d messages were taken from its queue while it should have waited", removed)
	}
	return nil
}

// spans are periods that do not overlap.
type spans struct {
	mu    sync.Mutex
	times []time.Time // Starts and ends, in turn.
}

func (s *spans) begin() (end func()) {
	mark := func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.times = append(s.times, time.Now())
	}
	mark()
	return mark
}

func (s *spans) include(at time.Time) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, _ := slices.BinarySearchFunc(s.times, at, time.Time.Compare)
	return before%2 == 1
}
