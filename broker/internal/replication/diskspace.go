package replication

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/wake"
)

// A message needs room on the active instance's disk, and on a majority of all disks. So the active instance accepts only
// what a majority has room for, and hands over if it is full and a majority is not. A standby without room falls behind,
// and catches up once it has some. If its disk is full of messages that have been removed since, it can never apply the
// records that remove them, so it deletes its journal and takes a copy.
const (
	// reclaimTime is how long a full journal gets to reclaim space before anything is done about it.
	reclaimTime = 2 * time.Second
	// fullRetryPause is the time between two tries of an instance that has no room.
	fullRetryPause = time.Second
	// ampleSegments is more than the free space of equal disks differs by, so that the lead does not circle when all are full.
	ampleSegments = 4
)

// writtenMark is how many bytes a replica had written to its log at some moment.
type writtenMark struct {
	replica *localReplica
	bytes   int64
}

func (l *localReplica) written() writtenMark {
	if l.journal == nil {
		return writtenMark{}
	}
	return writtenMark{l, l.journal.Room().Written}
}

// otherVoters returns the reports of the other voters that are up.
func (l *localReplica) otherVoters() (all []report) {
	for _, p := range l.node.peers {
		if r := p.lastReport(); (r.Role == replstatus.InstanceStandby || r.Role == replstatus.InstanceActive) && l.votes(r.Voter) {
			all = append(all, r)
		}
	}
	return all
}

// limitRoom makes the journal accept only what a majority has room for. Bytes written since a report count against its room.
func (l *localReplica) limitRoom() {
	var limits []int64
	for _, r := range l.otherVoters() {
		switch {
		case r.Room == nil:
			limits = append(limits, journal.NoLimit)
		case r.written.replica == l:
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

func (l *localReplica) countFullTicks() {
	if l.journal.Room().Full() {
		l.fullTicks.Add(1)
	} else {
		l.fullTicks.Store(0)
	}
}

// hasAmpleRoom reports whether another instance has room for what this one has refused, and a good deal more.
func (r report) hasAmpleRoom(own journal.Room) bool {
	return r.Room == nil || *r.Room >= own.Wanted+ampleSegments*own.Segment
}

func (l *localReplica) shouldYieldForRoom() bool {
	fullFor := time.Duration(l.fullTicks.Load()) * l.node.tick()
	return l.leads() && fullFor >= reclaimTime && majorityHasRoom(l.otherVoters(), len(l.voters()), l.journal.Room())
}

// majorityHasRoom reports whether enough of the others have ample room to be a majority without this instance.
func majorityHasRoom(others []report, voters int, own journal.Room) bool {
	ample := slices.DeleteFunc(others, func(r report) bool { return !r.hasAmpleRoom(own) })
	return len(ample) > voters/2
}

// declines reports whether to refuse records because they do not fit, and a majority can commit without this instance. It
// runs before Raft sees them: a store that fails halfway would leave Raft wrong about the end of the log.
func (l *localReplica) declines(entries []*raft.Log) bool {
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

func (l *localReplica) isDeclining() bool {
	at := l.declined.Load()
	return at != nil && time.Since(*at) < 2*fullRetryPause
}

// standstill measures how long a standby has been full, and stuck at the same record behind the leader.
type standstill struct {
	at    journal.Mark
	since time.Time
}

// observe reports whether the standstill has lasted long enough for the standby to have reclaimed what it can.
func (s *standstill) observe(r report, applied uint64, now time.Time) bool {
	switch {
	case !r.Full || r.Last.Index >= applied:
		*s = standstill{}
		return false
	case s.since.IsZero() || s.at != r.Last:
		*s = standstill{r.Last, now}
	}
	return now.Sub(s.since) >= reclaimTime
}

// wouldFitInPlace reports whether a standby would have ample room if a copy of this journal replaced its own.
func (l *localReplica) wouldFitInPlace(r report) bool {
	return r.Room != nil && *r.Room+r.Stored >= l.journal.Stats().DiskBytes+ampleSegments*l.journal.Room().Segment
}

// discardJournal deletes a closed replica's journal, but only if that lacks a committed record. A majority then has the
// record without this instance, and so has every record that this instance has helped to commit.
func (n *Node) discardJournal(ended *localReplica, committed uint64) error {
	if ended.journal == nil || ended.journal.Progress().Last.Index >= committed {
		return errors.New("it is not behind, and keeps its journal")
	}
	n.logger.Warn("this instance's disk is full of messages that have gone since, so it deletes its journal and takes a copy")
	return n.dir.discardJournal()
}

// awaitRoom pauses after a write has failed on a full disk. The instance then recovers, as after a crash.
func (n *Node) awaitRoom(cause error) {
	if !n.outOfRoom.Swap(true) {
		n.logger.Error("this instance cannot take part until its disk has room; free some space", "error", cause)
	}
	wake.Sleep(n.worker.Context(), fullRetryPause)
}
