package qmgr_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
)

// modelled is a message in the plain slice that stands for the queue.
type modelled struct {
	body         string
	priority     message.Priority
	persistent   bool
	correlation  message.ID
	failures     int
	marked, seen bool
	held         *qmgr.Delivery
}

type simulation struct {
	*qmgrtest.Rig
	t        *testing.T
	random   *rand.Rand
	plain    *qmgr.Input
	filtered *qmgr.Input
	messages []*modelled
	count    int
}

func chosen(body string) bool { return body[len(body)-1] == '7' }

func (s *simulation) open(fs *fakefs.FS, t *testing.T) {
	c := qmgrtest.Config("QM1", fs)
	c.MemoryLimit = 4 << 10
	s.Rig, s.t = qmgrtest.Open(t, c), t
	s.Set("QLOCAL Q MAXDEPTH=100000")
	s.plain = s.Input("Q")
	var err error
	s.filtered, err = s.OpenInput("Q", qmgr.InputOptions{Selector: func(m *message.Message) bool { return chosen(bodyOf(m)) }})
	must(t, err)
}

func (s *simulation) putSome() {
	var batch []*message.Message
	kinds := s.random.IntN(3)
	for range 1 + s.random.IntN(120) {
		s.count++
		next := &modelled{body: fmt.Sprint(s.count), priority: message.Priority(s.random.IntN(3) * 4),
			persistent: s.random.IntN(2) < kinds, correlation: message.ID{byte(s.random.IntN(20))}}
		m := text(next.body, priority(next.priority))
		m.CorrelationID = next.correlation
		if !next.persistent {
			volatile(m)
		}
		batch, s.messages = append(batch, m), append(s.messages, next)
	}
	s.Put("Q", batch...)
	slices.SortStableFunc(s.messages, func(a, b *modelled) int { return cmp.Compare(b.priority, a.priority) })
}

func (s *simulation) takeSome() {
	in, want := s.plain, queue.Want{Max: 1 + s.random.IntN(150)}
	if s.random.IntN(3) == 0 {
		in = s.filtered
	}
	if s.random.IntN(3) == 0 {
		want.CorrelationID = message.ID{byte(1 + s.random.IntN(19))}
	}
	got, err := in.Take(context.Background(), qmgr.TakeOptions{Want: want})
	must(s.t, err)
	n := 0
	for _, m := range s.messages {
		if n == want.Max || m.held != nil || in == s.filtered && !chosen(m.body) || !want.CorrelationID.IsZero() && m.correlation != want.CorrelationID {
			continue
		}
		if n == len(got) || bodyOf(got[n].Message) != m.body || got[n].Message.BackoutCount != m.failures || got[n].Message.Redelivered != m.seen {
			s.t.Fatalf("delivery %d of %d is not %+v", n, len(got), m)
		}
		m.held, m.marked = &got[n], true
		n++
	}
	if n != len(got) {
		s.t.Fatalf("got %d messages, want %d", len(got), n)
	}
}

func (s *simulation) settleSome() {
	unit := s.Begin()
	s.messages = slices.DeleteFunc(s.messages, func(m *modelled) bool {
		outcome := s.random.IntN(8)
		switch {
		case m.held == nil || outcome == 0:
			return false
		case outcome == 1:
			s.giveBack(m)
			return false
		}
		must(s.t, unit.Consume(*m.held))
		return true
	})
	must(s.t, unit.Commit())
}

func (s *simulation) giveBack(m *modelled) {
	switch s.random.IntN(3) {
	case 0:
		m.held.Release()
		m.seen = true
	case 1:
		m.held.Failed().Release()
		m.seen, m.failures = true, m.failures+1
	default:
		m.held.Unseen().Release()
	}
	m.held = nil
}

func (s *simulation) crash() {
	s.SaveFailures()
	after := s.FS.AfterPowerLoss(s.random.Uint64())
	must(s.t, s.Close())
	s.open(after, s.t)
	s.messages = slices.DeleteFunc(s.messages, func(m *modelled) bool {
		m.held, m.seen = nil, m.marked
		return !m.persistent
	})
}

func TestAQueueBehavesAsAPlainSliceThroughPowerLosses(t *testing.T) {
	t.Parallel()
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { simulate(t, seed) })
		})
	}
}

func simulate(t *testing.T, seed uint64) {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0))}
	s.open(fakefs.New(), t)
	checkpoints := int64(0)
	for range 400 {
		switch n := s.random.IntN(40); {
		case n == 0:
			if checkpoints == 0 {
				synctest.Wait() // On a busy machine, the first checkpoint could otherwise be behind every crash.
			}
			checkpoints += s.JournalStats().Checkpoints
			s.crash()
		case n < 13:
			s.putSome()
		case n < 30:
			s.takeSome()
		default:
			s.settleSome()
		}
		if s.Depth("Q") != len(s.messages) {
			t.Fatalf("the depth is %d, want %d", s.Depth("Q"), len(s.messages))
		}
	}
	if checkpoints == 0 {
		t.Fatal("no crash came after a checkpoint, so restoring went untested")
	}
}
