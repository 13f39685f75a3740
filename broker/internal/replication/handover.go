package replication

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/wake"
)

// SwitchOver makes another instance take over: the one named, if any. It returns that instance's name without waiting, since
// the queue manager must first finish its calls, this one among them.
func (n *Node) SwitchOver(to string) (string, error) {
	l := n.replica.Load()
	next, known := n.peers[to]
	switch {
	case to == n.Instance:
		return to, nil
	case to == "":
		next = l.successor()
		if next == nil {
			return "", refuse("no standby is up to date and sound: see ferry replication")
		}
	case !known:
		return "", reason.Errorf(reason.UnknownObjectName, "there is no instance %s: name %s", object.Quote(to), object.OneOf(slices.Sorted(maps.Keys(n.Instances))))
	case !l.awaitMayLead(next):
		return "", refuse("instance %s is not a standby that is up to date and sound: see ferry replication", to)
	}
	if next.lastReport().Full && !l.journal.Room().Full() {
		return "", refuse("the disk of instance %s is full: free some space there first", next.name)
	}
	go func() {
		_ = n.submit(n.watchers.Context(), func() error { // The caller sees whether another has become active.
			if n.replica.Load() != l {
				return nil
			}
			return n.handOver(l, next)
		})
	}()
	return next.name, nil
}

// awaitMayLead waits a little, because an instance that has just started shows as a standby before it has confirmed a record.
func (l *localReplica) awaitMayLead(p *peer) bool {
	ctx, cancel := context.WithTimeout(l.ctx, 2*l.node.ElectionTimeout)
	defer cancel()
	for l.leads() {
		if l.candidate(p).mayLead() {
			return true
		} else if !wake.Sleep(ctx, l.node.ElectionTimeout/20) {
			break
		}
	}
	return false
}

// candidate is what the leader knows of another instance when it considers handing over.
type candidate struct {
	report
	peer           *peer
	votes, hasRoom bool
	match, applied uint64 // The last record that it has confirmed, and the last that the leader has applied.
}

func (l *localReplica) candidate(p *peer) candidate {
	r := p.lastReport()
	return candidate{
		report: r, peer: p, votes: l.votes(r.Voter), hasRoom: r.hasAmpleRoom(l.journal.Room()),
		match: l.transport.follower(r.Voter, l.raft.CurrentTerm()).match, applied: l.journal.Progress().Applied.Index,
	}
}

// mayLead reports whether the instance is a voting standby that is undamaged, accepts records, and is nearly up to date.
// One that has confirmed nothing to this leader may need a copy of the journal, however few records it lacks.
func (c candidate) mayLead() bool {
	const maxLag = 1000 // Records.
	upToDate := c.match > 0 && c.match+maxLag >= c.applied
	return c.Role == replstatus.InstanceStandby && c.Damage == "" && !c.Declining && c.votes && upToDate
}

// betterThan prefers disk space first, and then the longer log.
func (c candidate) betterThan(other candidate) bool {
	if c.hasRoom != other.hasRoom {
		return c.hasRoom
	}
	return c.match > other.match
}

// successor returns the standby that is best placed to take over. It is nil if none may, or if this instance does not lead.
func (l *localReplica) successor() *peer {
	if !l.leads() {
		return nil
	}
	var best candidate
	for _, p := range l.node.peers {
		if c := l.candidate(p); c.mayLead() && (best.peer == nil || c.betterThan(best)) {
			best = c
		}
	}
	return best.peer
}

// handOver stops the queue manager while it can still commit, and transfers the lead to next, unless that is nil. The
// replica stops either way, since a transfer that fails can leave Raft stuck (hashicorp/raft#696).
func (n *Node) handOver(l *localReplica, next *peer) (err error) {
	defer l.stop()
	if stop := l.stopServing; stop != nil {
		l.serving.Store(false)
		l.stopServing, err = nil, unlessFull(stop())
		if errors.Is(l.journal.Err(), journal.ErrDeposed) {
			return nil
		}
	}
	if next == nil {
		return err
	}
	id := next.lastReport().Voter
	n.logger.Info("handing the lead over", "to", next.name)
	done := make(chan struct{})
	go func() {
		_ = l.raft.LeadershipTransferToServer(raft.ServerID(id), raft.ServerAddress(id)).Error()
		close(done)
	}()
	select {
	case <-done:
		time.Sleep(n.ElectionTimeout / 20) // The successor may need this instance's vote, which is on its way.
	case <-time.After(2 * n.ElectionTimeout):
	}
	return err
}

// stepDown hands over the lead, if this instance has it, and waits a little for the successor to serve.
func (n *Node) stepDown() error {
	const elections = 3
	l := n.replica.Load()
	if !l.leads() {
		return nil
	}
	next := l.successor()
	err := n.handOver(l, next)
	if next != nil {
		ctx, cancel := context.WithTimeout(n.watchers.Context(), elections*n.ElectionTimeout)
		defer cancel()
		_, _, _ = n.AwaitActive(ctx) // Clients that are left waiting try the other instances.
	}
	return err
}
