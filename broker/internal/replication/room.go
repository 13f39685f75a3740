package replication

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// A message needs room on the active instance's disk, and on a majority of all. So the active instance admits only what
// a majority has room for, and gives way if a majority could go on without it. A standby that is left without room
// stays behind, and catches up once it has some. If what fills its disk is messages that have gone since, it cannot
// reach their removal, and gives up its journal for a copy.
const (
	// fullPatience lets the journal reclaim what it can before the lead is handed over.
	fullPatience = 2 * time.Second
	// roomPause is the time between two tries of an instance that has no room.
	roomPause = time.Second
	// ampleSegments is more than the room of equal disks differs by, so that the lead does not go round when all are full.
	ampleSegments = 4
)

// writtenMark is what a life had written to its log at some moment.
type writtenMark struct {
	life  *life
	bytes int64
}

func (l *life) written() writtenMark {
	if l.journal == nil {
		return writtenMark{}
	}
	return writtenMark{l, l.journal.Room().Written}
}

// otherVoters returns the reports of those that are up.
func (l *life) otherVoters() (all []report) {
	for _, p := range l.node.peers {
		if r := p.seen(); (r.Role == replstatus.InstanceStandby || r.Role == replstatus.InstanceActive) && l.votes(r.Voter) {
			all = append(all, r)
		}
	}
	return all
}

// limitRoom has the journal admit only what a majority has room for. What was written since a report counts against that.
func (l *life) limitRoom() {
	var limits []int64
	for _, r := range l.otherVoters() {
		switch {
		case r.Room == nil:
			limits = append(limits, journal.NoLimit)
		case r.written.life == l:
			limits = append(limits, r.written.bytes+*r.Room)
		default:
			limits = append(limits, *r.Room)
		}
	}
	l.journal.LimitWritten(majorityLimit(limits, len(l.voters())))
}

// majorityLimit gives the highest limit that enough of the others allow to make a majority with this instance.
func majorityLimit(others []int64, voters int) int64 {
	needed := voters / 2
	if needed == 0 || len(others) < needed {
		return journal.NoLimit
	}
	slices.Sort(others)
	return others[len(others)-needed]
}

func (l *life) countFullTicks() {
	if l.journal.Room().Full() {
		l.fullTicks.Add(1)
	} else {
		l.fullTicks.Store(0)
	}
}

// hasAmpleRoom reports whether another instance has room for what this one has refused, and a good deal more.
func (l *life) hasAmpleRoom(r report) bool {
	own := l.journal.Room()
	return r.Room == nil || *r.Room >= own.Wanted+ampleSegments*own.Segment
}

func (l *life) shouldYieldForRoom() bool {
	if !l.leads() || time.Duration(l.fullTicks.Load())*l.node.tick() < fullPatience {
		return false
	}
	ample := slices.DeleteFunc(l.otherVoters(), func(r report) bool { return !l.hasAmpleRoom(r) })
	return len(ample) > len(l.voters())/2
}

// declines reports that records must wait, because they do not fit and a majority can commit without this instance.
// It comes before Raft sees them: a store that fails halfway would leave Raft wrong about the end of the log.
func (l *life) declines(entries []*raft.Log) bool {
	var changes [][]byte
	for _, entry := range entries {
		if entry.Type == raft.LogCommand {
			changes = append(changes, entry.Data)
		}
	}
	if len(changes) == 0 || l.journal.Room().Fits(changes...) {
		return false
	}
	l.declined.Store(new(time.Now()))
	willing := slices.DeleteFunc(l.otherVoters(), func(r report) bool { return r.Declining })
	return len(willing) > len(l.voters())/2
}

func (l *life) isDeclining() bool {
	at := l.declined.Load()
	return at != nil && time.Since(*at) < 2*roomPause
}

// standstill times how long a standby has been full, and behind at one record.
type standstill struct {
	at    journal.Mark
	since time.Time
}

// observe reports whether that has lasted long enough for the standby to have reclaimed what it can.
func (s *standstill) observe(r report, applied uint64, now time.Time) bool {
	switch {
	case !r.Full || r.Last.Index >= applied:
		*s = standstill{}
		return false
	case s.since.IsZero() || s.at != r.Last:
		*s = standstill{r.Last, now}
	}
	return now.Sub(s.since) >= fullPatience
}

// wouldFitInPlace reports whether a copy of this journal, in place of a standby's own, would leave that ample room.
func (l *life) wouldFitInPlace(r report) bool {
	return r.Room != nil && *r.Room+r.Stored >= l.journal.Stats().DiskBytes+ampleSegments*l.journal.Room().Segment
}

// discardJournal follows the end of a life. If that lacks a committed record, a majority has the record without it, and
// so has all that it has ever helped to commit.
func (n *Node) discardJournal(ended *life, committed uint64) error {
	if ended.journal == nil || ended.journal.Progress().Last.Index >= committed {
		return errors.New("it is not behind, and keeps its journal")
	}
	n.logger.Warn("this instance's disk is full of messages that have gone since, so it deletes its journal and takes a copy")
	return n.files.discardJournal()
}

// awaitRoom follows a write that has failed on a full disk. The instance then recovers, as after a crash.
func (n *Node) awaitRoom(cause error) {
	if !n.outOfRoom.Swap(true) {
		n.logger.Error("this instance cannot take part until its disk has room; free some space", "error", cause)
	}
	sleep(n.working, roomPause)
}
