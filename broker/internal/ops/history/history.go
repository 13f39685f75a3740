// Package history keeps the last hour of each queue's and channel's figures, and of the queue manager's, in memory.
//
// A round of sampling ends every two seconds. It visits only the queues that have changed, and only an object that has changed
// within the hour has a series. timeline.go gives the rounds their times, series.go encodes the samples, and read.go answers questions.
package history

import (
	"context"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

const (
	// Period is how far back the history goes.
	Period = time.Hour
	// memoryLimit bounds the series of the queues and channels, in bytes. Their histories are shortened to stay within it.
	memoryLimit = 48 << 20

	roundLength = 2 * time.Second
	rateRounds  = 5  // A rate is the average of so many.
	sweepRounds = 30 // Old samples are dropped after so many.
)

// key names a queue, a channel or, with a partner, an instance of a receiving channel. A queue that is defined again has a new id.
type key struct {
	queue            queue.ID
	channel, partner string
}

// Recorder is safe for concurrent use.
type Recorder struct {
	qm          *qmgr.Manager
	takeTraffic func() []channel.Traffic
	started     time.Time
	limit       int

	// mu is held while the queues are read, since a queue's last level stands in for a series that it does not have.
	mu        sync.RWMutex
	timeline  timeline
	total     *series
	objects   map[key]*series
	used      int              // The size of objects.
	forgotten int64            // The last round that objects no longer has.
	backlogs  map[string]int64 // Of each sender, at the end of the last round.
}

// New begins the first round. takeTraffic is that of the channel manager.
func New(qm *qmgr.Manager, takeTraffic func() []channel.Traffic) *Recorder {
	now := time.Now()
	return &Recorder{
		qm: qm, takeTraffic: takeTraffic, started: now, limit: memoryLimit, timeline: timeline{origin: now.Round(0)},
		total: newSeries(queue.Level{Depth: qm.WatchActivity()}), objects: map[key]*series{},
	}
}

// Run takes samples until ctx ends.
func (r *Recorder) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(roundLength): // After a late tick, a ticker would make a round too short for its rate to mean much.
			r.endRound(instant{time.Now().Round(0), time.Since(r.started)})
		}
	}
}

func (r *Recorder) endRound(now instant) {
	traffic := r.takeTraffic()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timeline.endRound(now)
	round := r.timeline.latest.number
	r.recordQueues(round)
	r.recordChannels(round, traffic)
	if round%sweepRounds == 0 {
		expired := round
		if len(r.timeline.rounds) > 0 {
			expired = r.timeline.rounds[0].number - 1
		}
		r.total.forget(expired)
		r.forget(expired)
	}
	for r.used > r.limit {
		r.forget(r.forgotten + (round-r.forgotten)/8 + 1)
	}
}

func (r *Recorder) recordQueues(round int64) {
	total := sample{round: round, Level: r.total.last.Level}
	r.qm.TakeActivity(round, func(a queue.Activity) {
		total.puts, total.gets, total.Depth = total.puts+a.Puts, total.gets+a.Gets, total.Depth+a.After.Depth-a.Before.Depth
		if a.Deleted {
			r.remove(key{queue: a.ID})
		} else {
			r.add(key{queue: a.ID}, a.Before, sample{round, a.Puts, a.Gets, a.After})
		}
	})
	r.total.add(total)
}

func (r *Recorder) recordChannels(round int64, traffic []channel.Traffic) {
	carried, backlogs := map[string]int64{}, map[string]int64{}
	for name := range r.backlogs {
		carried[name] = 0 // The backlog of a sender that has gone falls to zero.
	}
	for _, t := range traffic {
		carried[t.Channel] += t.Messages
		if t.Sends {
			backlogs[t.Channel] = t.Waiting
		} else {
			r.add(key{channel: t.Channel, partner: t.Partner}, queue.Level{}, sample{round: round, puts: t.Messages})
		}
	}
	if round == 1 {
		r.backlogs = backlogs
	}
	for name, messages := range carried {
		r.add(key{channel: name}, queue.Level{Depth: r.backlogs[name]}, sample{round: round, puts: messages, Level: queue.Level{Depth: backlogs[name]}})
	}
	r.backlogs = backlogs
}

func (r *Recorder) add(k key, before queue.Level, next sample) {
	if next == (sample{round: next.round, Level: before}) {
		return
	}
	s := r.objects[k]
	if s == nil {
		s = newSeries(before)
		r.objects[k] = s
	} else {
		r.used -= s.size()
	}
	s.add(next)
	r.used += s.size()
}

func (r *Recorder) remove(k key) {
	if s := r.objects[k]; s != nil {
		r.used -= s.size()
		delete(r.objects, k)
	}
}

// forget drops the objects' samples up to and including a round. It makes a new map, since a map never shrinks.
func (r *Recorder) forget(round int64) {
	if round <= r.forgotten {
		return
	}
	kept := map[key]*series{}
	r.forgotten, r.used = round, 0
	for k, s := range r.objects {
		if s.last.round > round {
			s.forget(round)
			kept[k] = s
			r.used += s.size()
		}
	}
	r.objects = kept
}
