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
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/test/ferrytest"
)

const (
	deadLetters = ferrytest.DeadLetterQueue
	// The defaults of MAXDEPTH, and of MRRTY times MRTMR.
	maxDepth      = 5000
	fullQueueWait = 10 * time.Second
)

// startAuditors empties each member's dead-letter and backout queues during the run, and checks each message.
func (h *harness) startAuditors() {
	for _, m := range h.members {
		h.consumers.Go(func() { h.auditQueue(m, deadLetters, h.judgeDeadLetter) })
		h.consumers.Go(func() { h.auditQueue(m, backouts, h.judgeBackout) })
	}
}

func (h *harness) auditQueue(m *member, queue string, judge func(*member, client.Message) (messageRef, bool)) {
	for wake.Sleep(h.consuming, 200*time.Millisecond) {
		hold, err := m.Hold(h.checker, queue, unitTimeout, client.GetOptions{Max: client.MaxBatch, Wait: 2 * time.Second})
		if err != nil || len(hold.Messages) == 0 || h.retryUntilKnown(func() error { return hold.Ack(h.checker) }) != committed {
			continue
		}
		for _, message := range hold.Messages {
			if s, ok := judge(m, message); ok {
				s.noteMoved(queue == deadLetters)
			}
		}
	}
}

// identifyMoved is identify for a message on a dead-letter or backout queue. Only a publication has several destinations,
// and such a copy belongs to the subscriber's member.
func (h *harness) identifyMoved(m *member, queue string, message client.Message) (messageRef, bool) {
	destination := "NEWS@" + m.name
	if message.DeadLetter != nil && queue == deadLetters && message.DeadLetter.QMgr != "" {
		destination = "NEWS@" + message.DeadLetter.QMgr
	}
	if body := message.Body; len(body) > 0 && int(body[0]) < len(h.flows) && len(h.flows[body[0]].targets) == 1 {
		for destination = range h.flows[body[0]].targets {
		}
	}
	return h.identify(fromMessage(message), destination, queue+"@"+m.name)
}

// judgeBackout accepts a message only if its consumers can have failed on it BOTHRESH times.
func (h *harness) judgeBackout(m *member, message client.Message) (messageRef, bool) {
	s, ok := h.identifyMoved(m, backouts, message)
	switch {
	case !ok:
	case s.failures() < backoutThreshold:
		h.checker.fail("needless backout: %v (poison: %t) has failed at most %d times", s, s.poison, s.failures())
	case s.poison:
		h.checker.count("poison messages on backout queues")
	default:
		h.checker.count("healthy messages that consumers failed on BOTHRESH times")
	}
	return s, ok
}

func (h *harness) judgeDeadLetter(m *member, letter client.Message) (messageRef, bool) {
	if err := h.checkEvidence(m, letter); err != nil {
		h.checker.fail("needless dead letter: %s has one, and %v: %+v", m.name, err, letter.DeadLetter)
	} else {
		h.checker.count("dead letters with " + letter.DeadLetter.ReasonName)
	}
	if _, ours := letter.Properties[labelProperty]; !ours {
		return messageRef{}, false
	}
	return h.identifyMoved(m, deadLetters, letter)
}

// checkEvidence accepts two causes: an operator had removed the member, or the queue stayed full for the whole wait.
func (h *harness) checkEvidence(m *member, letter client.Message) error {
	why := letter.DeadLetter
	if _, ours := letter.Properties[labelProperty]; !ours || why == nil {
		return errors.New("no application sent it, or it has no header")
	}
	switch reason.Code(why.Reason) {
	case reason.UnknownRemoteQMgr:
		if why.QMgr != "P2" || why.Queue != "LINE" || !h.removals.include(why.PutTime) {
			return errors.New("nobody had removed its member")
		}
		return nil
	case reason.QueueFull:
		return h.checkStayedFull(m, letter.PutTime, why)
	}
	return errors.New("its reason is no evidence")
}

func (h *harness) checkStayedFull(m *member, put time.Time, why *client.DeadLetter) error {
	const margin = time.Second
	if waited := why.PutTime.Sub(put); waited < fullQueueWait-margin {
		return fmt.Errorf("it was put only %v before", waited)
	}
	i := slices.IndexFunc(h.queueConsumers, func(c *consumer) bool { return c.member == m && c.queue == why.Queue })
	if i < 0 {
		return nil // A transmission queue, which no consumer of ours reads.
	}
	allowed := 0
	if hasManyConsumers(why.Queue) { // Other channels may have taken the room first.
		allowed = maxDepth
	}
	if removed := h.queueConsumers[i].removedBetween(why.PutTime.Add(margin-fullQueueWait), why.PutTime.Add(-margin)); removed > allowed {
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
