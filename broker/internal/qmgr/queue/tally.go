package queue

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// Uncommitted counts a unit of work's puts and gets on one queue.
type Uncommitted struct {
	Queue      string
	Puts, Gets int
}

// Tally is a summary of Changes that others can read while the owner goes on using them.
type Tally struct {
	mu             sync.Mutex
	puts, removals int // How many of each it has counted.
	byQueue        map[*Queue]Uncommitted
}

// Update counts what the changes have gained since the last call. Only their owner calls it, between its operations.
func (t *Tally) Update(c *Changes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(c.puts) < t.puts || len(c.removals) < t.removals {
		t.puts, t.removals, t.byQueue = 0, 0, nil
	}
	for ; t.puts < len(c.puts); t.puts++ {
		t.add(c.puts[t.puts].queue, 1, 0)
	}
	for ; t.removals < len(c.removals); t.removals++ {
		t.add(c.removals[t.removals].queue, 0, 1)
	}
}

func (t *Tally) add(q *Queue, puts, gets int) {
	before := t.byQueue[q]
	setKey(&t.byQueue, q, Uncommitted{Puts: before.Puts + puts, Gets: before.Gets + gets})
}

// Counts lists the queues by name.
func (t *Tally) Counts() (all []Uncommitted) {
	t.mu.Lock()
	byQueue := maps.Clone(t.byQueue)
	t.mu.Unlock()
	for q, count := range byQueue {
		count.Queue = q.name()
		all = append(all, count)
	}
	slices.SortFunc(all, func(a, b Uncommitted) int { return cmp.Compare(a.Queue, b.Queue) })
	return all
}
