package history

import (
	"math"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// Question is about the queue manager as a whole, unless it names queues or channels.
type Question struct {
	Queues, Channels []string
	Period           time.Duration
	After            Cursor // It is ignored unless it is from this timeline.
}

// Read answers a question. It leaves out the objects that cannot have a history: all but local queues, and channels between queue managers.
func (r *Recorder) Read(q Question) client.History {
	r.mu.RLock()
	defer r.mu.RUnlock()
	t := &r.timeline
	rounds, cursor := t.within(q.Period), t.cursor()
	answer := client.History{
		Time: t.origin.Add(t.latest.end).Truncate(time.Millisecond).UTC(), Cursor: cursor.String(),
		Continues: q.After.origin == cursor.origin && q.After.round <= cursor.round,
		Intervals: []client.Interval{}, Queues: []client.Series{}, Channels: []client.Series{},
	}
	if answer.Continues {
		rounds = after(rounds, q.After.round)
	}
	for _, round := range rounds {
		start, end := t.origin.Add(round.start).Truncate(time.Millisecond), t.origin.Add(round.end).Truncate(time.Millisecond)
		answer.Intervals = append(answer.Intervals, client.Interval{End: end.UTC(), Millis: end.Sub(start).Milliseconds()})
	}
	for _, name := range q.Queues {
		if local := r.findQueue(name); local != nil {
			answer.Queues = append(answer.Queues, r.readQueue(name, local, rounds))
		}
	}
	for _, name := range q.Channels {
		if r.isChannel(name) {
			answer.Channels = append(answer.Channels, r.readChannel(name, rounds))
		}
	}
	if len(q.Queues)+len(q.Channels) == 0 {
		all := columnsOf(r.total, rounds)
		answer.QMgr = &client.Series{Name: r.qm.Name(), Depth: all.depth, Puts: all.puts, Gets: all.gets}
	}
	return answer
}

func (r *Recorder) findQueue(name string) *queue.Queue {
	if found := r.qm.Catalog.Find(object.Queues, name); found != nil {
		return found.Queue
	}
	return nil
}

// isChannel allows for an automatic cluster sender, which has no definition.
func (r *Recorder) isChannel(name string) bool {
	if def, isDefined := r.qm.Catalog.Definition(object.Channels, name); isDefined {
		return !def.ServesClients()
	}
	_, sends := r.backlogs[name]
	return sends
}

func (r *Recorder) readQueue(name string, local *queue.Queue, rounds []round) client.Series {
	level, created := local.LastActivity()
	known := after(rounds, max(created, r.forgotten))
	c := columnsOf(r.seriesOf(key{queue: local.ID()}, level), known)
	return client.Series{Name: name, First: len(rounds) - len(known), Depth: c.depth, Puts: c.puts, Gets: c.gets, OldestAgeSeconds: c.age}
}

func (r *Recorder) readChannel(name string, rounds []round) client.Series {
	backlog, sends := r.backlogs[name]
	known := after(rounds, r.forgotten)
	c := columnsOf(r.seriesOf(key{channel: name}, queue.Level{Depth: backlog}), known)
	described := client.Series{Name: name, First: len(rounds) - len(known), Messages: c.puts}
	if sends {
		described.Waiting = c.depth
	}
	return described
}

// seriesOf takes the object's present level. If it has no series, that has been its level in every round that is remembered.
func (r *Recorder) seriesOf(k key, level queue.Level) *series {
	if s := r.objects[k]; s != nil {
		return s
	}
	return newSeries(level)
}

type columns struct{ depth, puts, gets, age []int64 }

func columnsOf(s *series, rounds []round) columns {
	column := func() []int64 { return make([]int64, len(rounds)) }
	c, samples := columns{column(), column(), column(), column()}, s.reader()
	for i, round := range rounds {
		at := samples.advance(round.number)
		c.depth[i], c.puts[i], c.gets[i] = at.Depth, at.puts, at.gets
		if at.Oldest != 0 {
			c.age[i] = max(round.wallSecond-at.Oldest, 0)
		}
	}
	return c
}

// QueueRates returns a local queue's puts and gets a second, or nil if they are not known.
func (r *Recorder) QueueRates(name string) (puts, gets *float64) {
	if local := r.findQueue(name); local != nil {
		return r.rates(key{queue: local.ID()})
	}
	return nil, nil
}

// ChannelRate returns the messages a second of a receiving channel's instance or, if partnerQMID is blank, of a whole channel.
func (r *Recorder) ChannelRate(name, partnerQMID string) *float64 {
	messages, _ := r.rates(key{channel: name, partner: partnerQMID})
	return messages
}

func (r *Recorder) rates(k key) (puts, gets *float64) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	before, length := r.timeline.forRates(r.forgotten)
	switch s := r.objects[k]; {
	case length == 0 && r.timeline.latest.number > 0:
		return nil, nil
	case s == nil:
		return new(0.0), new(0.0)
	default:
		perSecond := func(count int64) *float64 { return new(math.Round(float64(count)/length.Seconds()*100) / 100) }
		in, out := s.countsAfter(before)
		return perSecond(in), perSecond(out)
	}
}
