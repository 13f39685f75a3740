//go:build multinode

package replication

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/test/ferrytest"
	"github.com/ferrymq/ferry/test/testwait"
)

const loadQueues = "DEF QL(IN) MAXDEPTH(9999999)\nDEF QL(OUT) MAXDEPTH(9999999)\n"

// load puts numbered messages, and moves each from IN to OUT in a unit of work.
type load struct {
	t       *testing.T
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	puts    []*atomic.Int64 // Acknowledged, by each producer.
	moves   atomic.Int64
	// fullSpeedUntil is the time, in Unix nanoseconds, after which pace slows the clients down.
	fullSpeedUntil atomic.Int64
}

// pace leaves the processors to other tests, except around awaitProgress. The tests cause their faults just after that
// call, so a fault finds puts and commits in flight.
func (l *load) pace() {
	if time.Now().UnixNano() > l.fullSpeedUntil.Load() {
		time.Sleep(20 * time.Millisecond)
	}
}

func startLoad(t *testing.T, g *ferrytest.Group) *load {
	l := &load{t: t}
	l.ctx, l.stop = context.WithCancel(context.Background())
	t.Cleanup(l.end)
	l.produce(g.Client(), "IN")
	l.produce(g.Client(), "IN")
	c, committed := g.Client(), map[string]bool{}
	l.running.Go(func() {
		for l.ctx.Err() == nil {
			l.move(c, committed)
			l.pace()
		}
	})
	return l
}

func (l *load) produce(c *client.Client, queue string) {
	producer, count := len(l.puts), new(atomic.Int64)
	l.puts = append(l.puts, count)
	l.running.Go(func() {
		for inDoubt := false; (l.ctx.Err() == nil || inDoubt) && !l.t.Failed(); {
			text := fmt.Sprint(producer, " ", count.Load())
			_, err := c.Put(context.Background(), queue, client.PutOptions{IdempotencyKey: text}, client.Text(text))
			inDoubt = err != nil && (inDoubt || errors.Is(err, client.ErrOutcomeUnknown))
			if err == nil {
				count.Add(1)
			}
			l.pace()
		}
	})
}

func (l *load) move(c *client.Client, committed map[string]bool) {
	ctx := context.Background()
	unit, err := c.Begin(ctx, 5*time.Second)
	if err != nil {
		return
	}
	got, err := unit.Get(ctx, "IN", client.GetOptions{Max: 20, Wait: 50 * time.Millisecond})
	var copies []client.Message
	for _, m := range got {
		copies = append(copies, client.Text(string(m.Body)))
		if committed[string(m.Body)] {
			l.t.Errorf("%q has returned after its commit", m.Body)
		}
	}
	if len(got) > 0 {
		_, err = unit.Put(ctx, "OUT", client.PutOptions{}, copies...)
	}
	if err != nil {
		_ = unit.Backout(ctx)
	} else if unit.Commit(ctx) == nil {
		for _, m := range got {
			committed[string(m.Body)] = true
		}
		l.moves.Add(int64(len(got)))
	}
}

// awaitProgress waits until the group has acknowledged more puts and moves than can have been under way.
func (l *load) awaitProgress() {
	l.t.Helper()
	puts, moves := l.puts[0].Load(), l.moves.Load()
	testwait.Until(l.t, func() error {
		l.fullSpeedUntil.Store(time.Now().Add(250 * time.Millisecond).UnixNano())
		if l.puts[0].Load() < puts+10 || l.moves.Load() < moves+40 {
			return errors.New("the load is stuck")
		}
		return nil
	})
}

func (l *load) end() {
	l.stop()
	l.running.Wait()
}

// verify finds each acknowledged message once, on one of the queues, and no other.
func (l *load) verify(queues map[string]*client.Client) {
	l.t.Helper()
	l.end()
	seen, want := map[string]int{}, 0
	for _, count := range l.puts {
		want += int(count.Load())
	}
	take := func() (total int) {
		for queue, c := range queues {
			for {
				got, err := c.Get(l.t.Context(), queue, client.GetOptions{Max: client.MaxBatch})
				must(l.t, err)
				if len(got) == 0 {
					break
				}
				for _, m := range got {
					seen[string(m.Body)]++
				}
			}
		}
		return len(seen)
	}
	testwait.Until(l.t, func() error {
		if found := take(); found < want {
			return fmt.Errorf("%d of %d messages have arrived", found, want)
		}
		return nil
	})
	for producer, count := range l.puts {
		for i := range count.Load() {
			if text := fmt.Sprint(producer, " ", i); seen[text] != 1 {
				l.t.Fatalf("%q has arrived %d times", text, seen[text])
			}
		}
	}
	if len(seen) != want {
		l.t.Errorf("%d messages have arrived, and %d were acknowledged", len(seen), want)
	}
	l.t.Logf("%d messages", want)
}

func (l *load) verifyIn(g *ferrytest.Group) {
	l.t.Helper()
	l.verify(map[string]*client.Client{"IN": g.Client(), "OUT": g.Client()})
}
