package queue

// Unheld is a message that nobody holds. Two are equal only if no failure was counted against the message in between.
type Unheld struct {
	Key      Key
	Backouts int
}

// Unheld lists the first messages that nobody holds, in order. It reads none, and disturbs no consumer.
func (q *Queue) Unheld(limit int) (found []Unheld) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, e := range q.index.from(0, anyChunk) {
		if len(found) == limit {
			break
		}
		if !e.state.has(held) {
			found = append(found, Unheld{e.key, e.state.backouts()})
		}
	}
	return found
}

// RestoreLosses makes a held message the suspect that it was before it left this queue manager. The next take finds it so.
func (h Hold) RestoreLosses(losses int) {
	h.queue.locked(func() { setKey(&h.queue.losses, h.key, uint8(losses)) })
}
