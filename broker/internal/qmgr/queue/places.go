package queue

import "time"

// Places returns where the messages with these keys, which must ascend, are in the order of delivery, from 1. Messages that are
// held or not yet due are not counted, and have the place 0, as do those that have gone.
func (q *Queue) Places(keys []Key) []int {
	q.mu.Lock()
	defer q.mu.Unlock()
	places := make([]int, len(keys))
	counted, ahead := 0, 0 // The chunks counted so far, and their available messages.
	for i, key := range keys {
		p, found := q.index.find(key)
		if !found || !q.index.at(p).state.available() {
			continue
		}
		for ; counted < p.chunk; counted++ {
			ahead += q.index.chunks[counted].available
		}
		places[i] = ahead
		for _, e := range q.index.chunks[p.chunk].entries[:p.offset+1] {
			if e.state.available() {
				places[i]++
			}
		}
	}
	return places
}

// NextDue returns when the first delivery delay ends, or zero if no message has one. It is not part of Status, since it searches.
func (q *Queue) NextDue() time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	next := int64(never)
	mayBeEarlier := func(c *chunk) bool { return c.available < len(c.entries) && c.due < next }
	for _, e := range q.index.from(0, mayBeEarlier) {
		if e.state.has(delayed) {
			next = min(next, q.notBefore[e.key])
		}
	}
	if next == never {
		return time.Time{}
	}
	return time.UnixMilli(next)
}
