package deadletter

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

type fakeQueue struct {
	messages map[queue.Key]*message.Message
	held     queue.Key
	reads    map[queue.Key]int
	readTime time.Duration
}

func newFakeQueue() *fakeQueue {
	return &fakeQueue{messages: map[queue.Key]*message.Message{}, reads: map[queue.Key]int{}}
}

func (q *fakeQueue) Keys() iter.Seq2[queue.Key, bool] {
	return func(yield func(queue.Key, bool) bool) {
		for _, key := range slices.Sorted(maps.Keys(q.messages)) {
			if !yield(key, key == q.held) {
				return
			}
		}
	}
}

func (q *fakeQueue) Head(_ context.Context, key queue.Key) (*message.Message, error) {
	time.Sleep(q.readTime)
	q.reads[key]++
	return q.messages[key], nil
}

// put adds a dead letter that was given up at the second that its key says.
func (q *fakeQueue) put(key queue.Key, destination, by string) {
	q.messages[key] = &message.Message{DeadLetter: &message.DeadLetter{
		Reason: reason.QueueFull, Queue: destination, PutApplName: by, PutTime: time.Unix(int64(key), 0),
	}}
}

func count(t *testing.T, c *Counter, q *fakeQueue, selection Selection) Counts {
	t.Helper()
	counts, err := c.Count(t.Context(), "DLQ", q, selection)
	if err != nil {
		t.Fatal(err)
	}
	return counts
}

func TestCountsFollowTheQueueAndReadEachHeaderOnce(t *testing.T) {
	c, q := new(Counter), newFakeQueue()
	for i, by := range []string{"a", "b", "a", "c", "d"} {
		q.put(queue.Key(i+1), "A", by)
	}
	q.put(6, "B", "a")
	q.messages[7], q.held = &message.Message{}, 6
	counts := count(t, c, q, Selection{})
	a := counts.Groups[0]
	first, last := a.Times()
	if got := fmt.Sprint(a.Count, a.By, a.ByOthers, first.Unix(), last.Unix()); got != "5 [a b c] true 1 5" {
		t.Errorf("the largest group is %s", got)
	}
	if len(counts.Groups) != 3 || !counts.Groups[1].NoHeader || counts.Reasons[0].Count != 6 || counts.Total != 7 || counts.Held != 1 {
		t.Errorf("the counts are %+v", counts)
	}
	if again := count(t, c, q, Selection{NoHeader: true}); again.ID != counts.ID || again.Selected != 1 || again.Held != 0 || q.reads[5] != 1 {
		t.Errorf("after %d reads of one message, the counts are %+v", q.reads[5], again)
	}

	delete(q.messages, 1)
	delete(q.messages, 6)
	delete(q.messages, 7)
	later := count(t, c, q, Selection{})
	if first, _ := later.Groups[0].Times(); later.ID == counts.ID || later.Total != 4 || len(later.Groups) != 1 || len(later.Reasons) != 1 || first.Unix() != 2 {
		t.Errorf("after the removals, the counts are %+v", later)
	}
}

func TestACountCoversNoMessageThatAppearedLater(t *testing.T) {
	c, q := new(Counter), newFakeQueue()
	q.put(2, "A", "")
	q.put(4, "B", "")
	q.put(6, "A", "")
	counts := count(t, c, q, Selection{})
	q.put(3, "A", "") // It had its place before the count, and was committed after it.
	q.put(7, "A", "")
	q.held = 2
	count(t, c, q, Selection{})
	keys, err := c.Keys(t.Context(), "DLQ", counts.ID, Selection{Queue: func(name string) bool { return name == "A" }})
	if err != nil || !slices.Equal(keys, []queue.Key{2, 6}) {
		t.Errorf("the count covers %v: %v", keys, err)
	}
}

func TestAForgottenCountIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, q := new(Counter), newFakeQueue()
		q.put(1, "A", "")
		for name, forget := range map[string]func(){
			"a restart": func() { c = new(Counter) },
			"a pause":   func() { time.Sleep(keepFor + time.Second) },
			"other queues": func() {
				for i := range maxIndexes {
					_, _ = c.Count(t.Context(), fmt.Sprint(i), q, Selection{})
				}
			},
		} {
			id := count(t, c, q, Selection{}).ID
			forget()
			count(t, c, q, Selection{})
			if _, err := c.Keys(t.Context(), "DLQ", id, Selection{}); err == nil || !strings.Contains(err.Error(), "count again") {
				t.Errorf("after %s, the error is %v", name, err)
			}
		}
	})
}

func TestASlowCountGoesOnWhereItStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, q := new(Counter), newFakeQueue()
		q.readTime = readFor * 2 / 5
		for key := range queue.Key(5) {
			q.put(key+1, "A", "")
		}
		first, second := count(t, c, q, Selection{}), count(t, c, q, Selection{})
		if first.Total != 3 || first.Uncounted != 2 || second.Total != 5 || second.Uncounted != 0 {
			t.Errorf("the counts are %+v and %+v", first, second)
		}
		if keys, _ := c.Keys(t.Context(), "DLQ", first.ID, Selection{}); len(keys) != 3 {
			t.Errorf("the first count covers %v", keys)
		}
	})
}

func TestAFullIndexGoesOnOnceMessagesHaveLeft(t *testing.T) {
	x, q := index{labels: map[label]*sharedLabel{}}, newFakeQueue()
	for key := range queue.Key(300) {
		q.put(key+1, fmt.Sprintf("Q%03d", key), "")
	}
	update := func() Counts {
		if err := x.update(t.Context(), q, time.Now().Add(time.Hour), 200*(letterBytes+labelBytes+4)); err != nil {
			t.Fatal(err)
		}
		return x.count(Selection{})
	}
	if counts := update(); counts.Total != 200 || counts.Uncounted != 100 || len(counts.Groups) != maxGroups {
		t.Errorf("%d are counted in %d groups, and %d are not", counts.Total, len(counts.Groups), counts.Uncounted)
	}
	maps.DeleteFunc(q.messages, func(key queue.Key, _ *message.Message) bool { return key <= 150 })
	if counts := update(); counts.Total != 150 || counts.Uncounted != 0 || len(x.labels) != 150 {
		t.Errorf("%d are counted with %d labels, and %d are not", counts.Total, len(x.labels), counts.Uncounted)
	}
}
