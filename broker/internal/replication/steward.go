package replication

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/transport/raftnet"
)

// tick is the pause between two steps of the steward.
func (s Settings) tick() time.Duration { return s.ElectionTimeout / 4 }

// steward keeps the records that the others need and, on the leader, makes the group what the replication block says.
func (l *life) steward() {
	var tending sync.WaitGroup
	defer tending.Wait()
	for _, p := range l.node.peers {
		tending.Go(func() { l.tend(p) })
	}
	for sleep(l.ctx, l.node.tick()) {
		l.agreeLevel()
		l.keepLevel()
		l.limitRoom()
		l.countFullTicks()
		wanted := uint64(math.MaxUint64)
		for _, p := range l.node.peers {
			if index := p.wants.Load(); index > 0 {
				wanted = min(wanted, index)
			}
		}
		l.journal.Want(wanted)
		if !l.leads() {
			continue
		}
		l.dismissStrangers()
		if l.node.damage.Load() != nil || l.shouldYieldForRoom() {
			l.node.nudge()
		}
	}
}

// tend brings one instance, step by step, to where it votes with a sound journal.
func (l *life) tend(p *peer) {
	const longestPause = 30 * time.Second
	tick := l.node.tick()
	var stuck standstill
	for pause, earlier := tick, uint64(math.MaxUint64); sleep(l.ctx, pause); {
		r, term := p.seen(), l.raft.CurrentTerm()
		if !l.leads() || r.Role == replstatus.InstanceDown || r.Role == replstatus.InstanceCopying || r.Group != "" && r.Group != l.voter.Group {
			pause = tick
			continue
		}
		id, f := raft.ServerID(r.Voter), l.transport.follower(r.Voter, term)
		o, applied := offer{Term: term, Voter: r.Voter, Renew: f.forgetful}, l.journal.Progress().Applied.Index
		if stuck.observe(r, applied, time.Now()) && l.wouldFitInPlace(r) && l.canSpare(r.Voter) {
			o.Renew, o.Lacking = true, applied
		}
		pause = min(2*pause, longestPause)
		switch {
		case r.Group == "" || o.Renew || r.Damage != "" && l.canSpare(r.Voter):
			if _, err := l.sendCopy(p, o); err != nil {
				continue
			}
			if fresh, err := p.ask(l.ctx); err == nil {
				p.last.Store(&fresh)
			}
		case !slices.ContainsFunc(l.servers(), func(s raft.Server) bool { return s.ID == id }):
			l.change("an instance is catching up", r.Voter, l.raft.AddNonvoter(id, raft.ServerAddress(id), 0, raftnet.RPCTimeout))
		case !l.votes(r.Voter) && f.match >= earlier:
			if l.dismiss(func(other voterID) bool { return other != r.Voter && other.instance() == p.name }) {
				l.change("an instance has caught up, and votes", r.Voter, l.raft.AddVoter(id, raft.ServerAddress(id), 0, raftnet.RPCTimeout))
			}
		}
		pause, earlier = tick, l.journal.Progress().Applied.Index
	}
}

// canSpare reports whether the other voters in reach are a quorum.
func (l *life) canSpare(id voterID) bool {
	voters, present := l.voters(), 1
	for _, p := range l.node.peers {
		if r := p.seen(); r.Role == replstatus.InstanceStandby && r.Voter != id && l.votes(r.Voter) {
			present++
		}
	}
	return present > len(voters)/2
}

// dismissStrangers removes the instances that the block no longer names, once all that it does name vote.
func (l *life) dismissStrangers() {
	for _, p := range l.node.peers {
		if r := p.seen(); r.Role != replstatus.InstanceStandby || !l.votes(r.Voter) {
			return
		}
	}
	l.dismiss(func(id voterID) bool { return l.node.Instances[id.instance()] == "" })
}

// dismiss reports whether all the servers that are unwanted have gone.
func (l *life) dismiss(unwanted func(voterID) bool) bool {
	for _, s := range l.servers() {
		if unwanted(voterID(s.ID)) && !l.change("a former voter has been removed", voterID(s.ID), l.raft.RemoveServer(s.ID, 0, raftnet.RPCTimeout)) {
			return false
		}
	}
	return true
}

// change logs what a change of the group has achieved. One that fails is tried again from the start.
func (l *life) change(outcome string, id voterID, future raft.Future) bool {
	err := l.await(future, raftnet.RPCTimeout)
	if err == nil {
		l.node.logger.Info(outcome, "voter", id)
	}
	return err == nil
}
