package queue

import "time"

// ConsumerLinger is how long a queue counts as served after its last consumer has gone. An HTTP get opens and closes its queue,
// and an application may only be reconnecting.
const ConsumerLinger = 5 * time.Second

// serving tracks the consumers that take any message of a queue. The queue's lock guards it.
type serving struct {
	consumers int
	lastLeft  time.Time
	lingering bool // A timer is set for the end of the linger.
	served    bool
}

// Served reports whether a new message can expect to be consumed: the queue is triggered, or it has or just had a consumer
// without a filter. One that stays open (KeepsGroups) counts from the start, and a single get only if it may wait.
func (q *Queue) Served() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.serving.served
}

// WatchServed has changed called, under the queue's lock, whenever the result of a queue's Served changes.
func (s *Store) WatchServed(changed func(queue string)) { s.servedChanged.Store(&changed) }

// startServing counts a consumer until it closes. The caller holds mu.
func (c *Consumer) startServing() {
	if c.serves || c.closed {
		return
	}
	c.serves = true
	c.queue.serving.consumers++
	c.queue.updateServed()
}

// takesAnything reports whether the options are those of an application that takes whatever comes.
func (o *ConsumerOptions) takesAnything() bool {
	return o.Match == (Match{}) && o.SelectorText == "" && (o.ForGroup || o.Selector == nil && !o.Uncounted)
}

func (q *Queue) stopServing() {
	q.serving.consumers--
	q.serving.lastLeft = time.Now()
	q.updateServed()
}

// updateServed is called, with mu held, after a change to anything that Served depends on.
func (q *Queue) updateServed() {
	s := &q.serving
	if left := ConsumerLinger - time.Since(s.lastLeft); s.consumers == 0 && left > 0 && !s.lingering {
		s.lingering = true
		time.AfterFunc(left, func() {
			q.mu.Lock()
			defer q.mu.Unlock()
			s.lingering = false
			q.updateServed()
		})
	}
	served := !q.settings.GetInhibited && (s.consumers > 0 || s.lingering || q.settings.Triggered)
	if served == s.served {
		return
	}
	s.served = served
	q.hooks.consumersChanged()
	if changed := q.store.servedChanged.Load(); changed != nil {
		(*changed)(q.settings.Name)
	}
}
