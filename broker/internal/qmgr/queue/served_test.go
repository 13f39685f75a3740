package queue

import (
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/mq/message"
)

func TestWhoCountsAsAConsumer(t *testing.T) {
	byID := Match{CorrelationID: message.ID{1}}
	for name, c := range map[string]struct {
		options ConsumerOptions
		want    Want
		serves  bool
	}{
		"a get that waits":           {want: Want{Wait: time.Second}, serves: true},
		"a get of a whole group":     {ConsumerOptions{Uncounted: true, ForGroup: true, Selector: anything}, Want{Wait: time.Second}, true},
		"a get that does not wait":   {},
		"a consumer that stays open": {options: ConsumerOptions{KeepsGroups: true}, serves: true},
		"a get by id":                {want: Want{Match: byID, Wait: time.Second}},
		"a selector":                 {options: ConsumerOptions{Selector: anything}, want: Want{Wait: time.Second}},
		"the queue manager":          {options: ConsumerOptions{Uncounted: true}, want: Want{Wait: time.Second}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				consumer := f.consumer(c.options)
				_, err := consumer.Take(t.Context(), c.want)
				must(t, err)
				equal(t, "served while it is open", f.Served(), c.serves)
				consumer.Close()
				equal(t, "served just after", f.Served(), c.serves)
			})
		})
	}
}

func TestAQueueIsServedThroughShortGapsAndWhileItIsTriggered(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		changes := 0
		f.store.WatchServed(func(string) { changes++ })
		for range 5 {
			f.take(Want{Wait: time.Second})
			advance(ConsumerLinger - time.Millisecond)
			equal(t, "served in a gap", f.Served(), true)
		}
		f.take(Want{})
		f.browse(Match{})
		advance(time.Millisecond)
		equal(t, "served after the linger", f.Served(), false)
		equal(t, "the changes", changes, 2)
		f.configure(func(s *Settings) { s.Triggered = true })
		equal(t, "served by a trigger", f.Served(), true)
		f.configure(func(s *Settings) { s.GetInhibited = true })
		equal(t, "served while gets are disabled", f.Served(), false)
	})
}
