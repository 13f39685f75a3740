package queue

import "math"

// DepthLimits are a queue's attributes for depth events.
type DepthLimits struct {
	High, Low int // QDEPTHHI and QDEPTHLO, as percentages of MAXDEPTH.
	Enabled   DepthEvents
}

// DepthEvents is a set of the events below.
type DepthEvents uint8

const (
	DepthHigh DepthEvents = 1 << iota
	DepthLow
	DepthFull
)

// Crossing is one depth event.
type Crossing struct {
	Queue           string
	Event           DepthEvents
	Depth, MaxDepth int
	Limit           int    // The depth that QDEPTHHI or QDEPTHLO stands for.
	FullAt          string // MAXDEPTH or MAXFSIZE.
}

// depthWatch decides which depth events are due. As in IBM MQ, an event disarms itself and arms others. IBM MQ does that by
// altering the definition. Here it lasts until a switch is altered or the queue manager restarts, and an event whose switch is
// off arms the others without being reported.
type depthWatch struct {
	// Only a depth below fallBelow, or above riseAbove, needs a closer look. Both are zero before the queue is configured.
	riseAbove, fallBelow int

	high, low int // The limits as depths. low is below high.
	armed     DepthEvents
	wasAbove  bool // The queue has been full, or above the low limit, since it was last at that limit.
}

func (w *depthWatch) setLimits(limits DepthLimits, maxDepth int) {
	w.high = max(int((int64(maxDepth)*int64(limits.High)+99)/100), 1)
	w.low = min(int(int64(maxDepth)*int64(limits.Low)/100), w.high-1)
}

// rise and fall return the event that a new depth calls for, or zero.
func (w *depthWatch) rise(depth int) DepthEvents {
	defer w.setBounds()
	w.wasAbove = w.wasAbove || depth > w.low
	if depth < w.high || w.armed&DepthHigh == 0 {
		return 0
	}
	w.armed = DepthLow | DepthFull
	return DepthHigh
}

func (w *depthWatch) fall(depth int) DepthEvents {
	defer w.setBounds()
	if depth > w.low || !w.wasAbove {
		return 0
	}
	w.wasAbove = false
	if w.armed&DepthLow == 0 {
		return 0
	}
	w.armed = DepthHigh | DepthFull
	return DepthLow
}

// refuse returns the event that a put which has found no room calls for, or zero.
func (w *depthWatch) refuse() DepthEvents {
	defer w.setBounds()
	if w.armed&DepthFull == 0 {
		return 0
	}
	w.armed, w.wasAbove = w.armed&^DepthFull|DepthLow, true
	return DepthFull
}

func (w *depthWatch) setBounds() {
	w.riseAbove, w.fallBelow = math.MaxInt, 0
	if w.armed&DepthHigh != 0 {
		w.riseAbove = w.high - 1
	}
	if w.wasAbove {
		w.fallBelow = w.low + 1
	} else if w.armed&DepthLow != 0 {
		w.riseAbove = w.low
	}
}

// WatchDepths has report called, under the queue's lock, for each depth event. nil ends that. Every queue starts again from its
// definition, so one that is high already is reported at once.
func (s *Store) WatchDepths(report func(Crossing)) {
	if report == nil {
		s.depthReport.Store(nil)
	} else {
		s.depthReport.Store(&report)
	}
	for _, q := range s.all() {
		q.locked(func() { q.configureDepthWatch(true) })
	}
}

// The callers of the methods below hold mu.

func (q *Queue) configureDepthWatch(rearm bool) {
	w := &q.depthWatch
	if rearm {
		*w = depthWatch{}
		if q.store.depthReport.Load() != nil {
			w.armed = q.settings.Depths.Enabled
		}
	}
	w.setLimits(q.settings.Depths, q.settings.MaxDepth)
	depth := q.index.length + q.reserved
	q.reportDepth(w.fall(depth))
	q.reportDepth(w.rise(depth))
}

func (q *Queue) checkRise() {
	if depth := q.index.length + q.reserved; depth > q.depthWatch.riseAbove {
		q.reportDepth(q.depthWatch.rise(depth))
	}
}

func (q *Queue) checkFall() {
	if depth := q.index.length + q.reserved; depth < q.depthWatch.fallBelow {
		q.reportDepth(q.depthWatch.fall(depth))
	}
}

func (q *Queue) reportDepth(event DepthEvents) {
	report := q.store.depthReport.Load()
	if event&q.settings.Depths.Enabled == 0 || report == nil || q.deleted {
		return
	}
	c := Crossing{Queue: q.settings.Name, Event: event, Depth: q.index.length + q.reserved, MaxDepth: q.settings.MaxDepth}
	switch event {
	case DepthHigh:
		c.Limit = q.depthWatch.high
	case DepthLow:
		c.Limit = q.depthWatch.low
	case DepthFull:
		c.FullAt = q.fullAt()
	}
	(*report)(c)
}
