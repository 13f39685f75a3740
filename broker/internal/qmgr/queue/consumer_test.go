package queue

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// await starts a take that waits. The channel gets the bodies that it took, or its error's reason code.
func (f *fixture) await(c *Consumer, wait time.Duration) chan string {
	result := make(chan string, 1)
	go func() {
		if taken, err := c.Take(f.t.Context(), Want{Wait: wait}); err != nil {
			result <- fmt.Sprint(int(reason.Of(err)))
		} else {
			result <- takenBodies(taken)
		}
	}()
	synctest.Wait()
	return result
}

func TestTheConsumerThatHasWaitedLongestIsServedFirst(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		impatient := f.await(f.consumer(ConsumerOptions{}), time.Second)
		first := f.await(f.consumer(ConsumerOptions{}), Forever)
		second := f.await(f.consumer(ConsumerOptions{}), Forever)
		equal(t, "a wait that ran out", <-impatient, "")
		f.put(text("a"))
		synctest.Wait()
		equal(t, "results of the second", len(second), 0)
		equal(t, "the first", <-first, "a")
		f.put(text("b", nonPersistent))
		equal(t, "the second", <-second, "b")
	})
}

func TestWhatEndsAWait(t *testing.T) {
	for name, c := range map[string]struct {
		event func(*fixture, Hold)
		want  string
	}{
		"a put":         {func(f *fixture, _ Hold) { f.put(text("new")) }, "new"},
		"a release":     {func(_ *fixture, h Hold) { h.Release() }, "held"},
		"GET(DISABLED)": {func(f *fixture, _ Hold) { f.configure(func(s *Settings) { s.GetInhibited = true }) }, "2016"},
		"a deletion":    {func(f *fixture, _ Hold) { f.ForceDelete(func() {}) }, "2052"},
	} {
		for kind, selector := range map[string]Selector{"in line": nil, "filtered": func(*message.Message) bool { return true }} {
			t.Run(name+", "+kind, func(t *testing.T) {
				run(t, func(t *testing.T, f *fixture) {
					f.put(text("held"))
					held, began := f.take(Want{})[0].Hold, time.Now()
					result := f.await(f.consumer(ConsumerOptions{Selector: selector}), time.Minute)
					c.event(f, held)
					equal(t, "the result", <-result, c.want)
					equal(t, "the wait", time.Since(began), 0)
				})
			})
		}
	}
}

func TestWhichOpensExcludeEachOther(t *testing.T) {
	shared, exclusive, uncounted := ConsumerOptions{}, ConsumerOptions{Exclusive: true}, ConsumerOptions{Exclusive: true, Uncounted: true}
	run(t, func(t *testing.T, f *fixture) {
		for i, c := range []struct {
			first, second ConsumerOptions
			admitted      bool
		}{{shared, shared, true}, {shared, exclusive, false}, {exclusive, shared, false}, {exclusive, uncounted, true}, {uncounted, exclusive, true}} {
			first := f.consumer(c.first)
			second, err := f.OpenConsumer(c.second)
			equal(t, fmt.Sprint("case ", i, " is admitted"), err == nil, c.admitted)
			first.Close()
			if err == nil {
				second.Close()
			}
		}
	})
}

func TestAnExcludedMessageGoesOnlyToOtherConsumers(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		f.put(text("a"), text("b"))
		consumer, held := f.consumer(ConsumerOptions{}), f.take(Want{})[0].Hold
		consumer.Exclude(held)
		held.Release()
		equal(t, "the consumer's take", <-f.await(consumer, 0), "b")
		f.shows("a")
	})
}

// collidingIDs returns two ids with the same hash.
func collidingIDs() (a, b message.ID) {
	random, byHash := rand.New(rand.NewPCG(1, 1)), make(map[uint32]message.ID)
	for {
		binary.BigEndian.PutUint64(b[:], random.Uint64())
		if a, found := byHash[hashID(&b)]; found {
			return a, b
		}
		byHash[hashID(&b)] = b
	}
}

func TestSelectionByID(t *testing.T) {
	x, y := collidingIDs()
	run(t, func(t *testing.T, f *fixture) {
		check := func(match Match, want string) {
			t.Helper()
			equal(t, "selected", bodies(f.browse(match)...), want)
		}
		f.put(text("a", correlationID(x)), text("b", correlationID(y), messageID(x)), text("c", correlationID(x), messageID(x)), text("d"))
		check(Match{CorrelationID: x}, "a c")
		check(Match{CorrelationID: y}, "b")
		check(Match{MessageID: x}, "b c")
		check(Match{MessageID: x, CorrelationID: x}, "c")
		check(Match{MessageID: y}, "")

		// The indexes exist from here on, and have to follow each change.
		f.put(text("urgent", correlationID(x), priority(9)))
		check(Match{CorrelationID: x}, "urgent a c")
		taken := f.take(Want{Max: 2, Match: Match{CorrelationID: x}})
		check(Match{CorrelationID: x}, "c")
		f.discard(taken[0].Hold)
		taken[1].Release()
		check(Match{CorrelationID: x}, "a c")
	})
}

func TestAFilteredConsumerFindsEveryReleasedMessageAgain(t *testing.T) {
	for _, count := range []int{3, maxRevisits + 10} {
		run(t, func(t *testing.T, f *fixture) {
			f.put(numbered(count)...)
			consumer := f.consumer(ConsumerOptions{Selector: func(*message.Message) bool { return true }})
			for range 2 {
				taken, err := consumer.Take(t.Context(), Want{Max: count})
				must(t, err)
				equal(t, "all are taken, in order", takenBodies(taken) == bodies(numbered(count)...), true)
				for _, each := range taken {
					each.Release()
				}
			}
		})
	}
}

func numbered(count int) (messages []*message.Message) {
	for i := range count {
		messages = append(messages, text(fmt.Sprint(i)))
	}
	return messages
}

func TestAScannerGoesBackForAHigherPriorityAndABrowserDoesNot(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		browser, scanner := f.NewBrowser(0, Match{}, nil), f.NewScanner()
		defer scanner.Close()
		for i, m := range []*message.Message{text("low"), text("high", priority(9))} {
			f.put(m)
			scanned, err := scanner.NextWhere(t.Context(), nil)
			must(t, err)
			equal(t, "scanned", bodies(scanned.Message), bodies(m))
			browsed, err := browser.Next(t.Context(), Want{})
			must(t, err)
			equal(t, "messages browsed", len(browsed), 1-i)
		}
	})
}
