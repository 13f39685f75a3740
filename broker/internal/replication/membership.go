package replication

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/transport/raftnet"
	"github.com/ferrymq/ferry/internal/wake"
)

// tick is the pause between two rounds of maintain.
func (s Settings) tick() time.Duration { return s.ElectionTimeout / 4 }

// maintain is a replica's periodic work. It updates the journal's level and room limit, and keeps the records that the peers
// still need. On the leader it also makes the group's members match the replication block.
func (l *localReplica) maintain() {
	var enrolling sync.WaitGroup
	defer enrolling.Wait()
	for _, p := range l.node.peers {
		enrolling.Go(func() { l.enrol(p) })
	}
	for wake.Sleep(l.ctx, l.node.tick()) {
		l.agreeLevel()
		l.storeLevel()
		l.limitRoom()
		l.countFullTicks()
		wanted := uint64(math.MaxUint64)
		for _, p := range l.node.peers {
			if index := p.keepAfter.Load(); index > 0 {
				wanted = min(wanted, index)
			}
		}
		l.journal.KeepRecordsFrom(wanted)
		if !l.leads() {
			continue
		}
		l.removeUnlisted()
		if l.node.damage.Load() != nil || l.shouldYieldForRoom() {
			l.node.changed.Notify()
		}
	}
}

// enrol runs on the leader, and brings one peer step by step to voting: a copy of the journal if it needs one, then
// membership without a vote, and the vote once it has caught up.
func (l *localReplica) enrol(p *peer) {
	const longestPause = 30 * time.Second
	tick := l.node.tick()
	var stuck standstill
	for pause, appliedLastTick := tick, uint64(math.MaxUint64); wake.Sleep(l.ctx, pause); {
		r, term := p.lastReport(), l.raft.CurrentTerm()
		if !l.leads() || r.Role == replstatus.InstanceDown || r.Role == replstatus.InstanceCopying || r.Group != "" && r.Group != l.voter.Group {
			pause = tick
			continue
		}
		id, f := raft.ServerID(r.Voter), l.transport.follower(r.Voter, term)
		o := offer{Term: term, Voter: r.Voter, Renew: f.lostRecords}
		applied := l.journal.Progress().Applied.Index
		if stuck.observe(r, applied, time.Now()) && l.wouldFitInPlace(r) && l.canSpare(r.Voter) {
			o.Renew, o.Lacking = true, applied
		}
		pause = min(2*pause, longestPause)
		switch {
		case r.Group == "" || o.Renew || r.Damage != "" && l.canSpare(r.Voter):
			if _, err := l.sendCopy(p, o); err != nil {
				continue
			}
			if fresh, err := p.pollOnce(l.ctx); err == nil {
				p.last.Store(&fresh)
			}
		case !slices.ContainsFunc(l.servers(), func(s raft.Server) bool { return s.ID == id }):
			l.awaitChange("an instance is catching up", r.Voter, l.raft.AddNonvoter(id, raft.ServerAddress(id), 0, raftnet.RPCTimeout))
		case !l.votes(r.Voter) && f.match >= appliedLastTick: // It has caught up.
			if l.removeServers(func(other voterID) bool { return other != r.Voter && other.instance() == p.name }) {
				l.awaitChange("an instance has caught up, and votes", r.Voter, l.raft.AddVoter(id, raft.ServerAddress(id), 0, raftnet.RPCTimeout))
			}
		}
		pause, appliedLastTick = tick, l.journal.Progress().Applied.Index
	}
}

// canSpare reports whether the voters in reach are a quorum without the one with that id.
func (l *localReplica) canSpare(id voterID) bool {
	standbys := slices.DeleteFunc(l.otherVoters(), func(r report) bool { return r.Role != replstatus.InstanceStandby || r.Voter == id })
	return 1+len(standbys) > len(l.voters())/2
}

// removeUnlisted removes the instances that the block no longer names, once all those that it does name are voting.
func (l *localReplica) removeUnlisted() {
	for _, p := range l.node.peers {
		if r := p.lastReport(); r.Role != replstatus.InstanceStandby || !l.votes(r.Voter) {
			return
		}
	}
	l.removeServers(func(id voterID) bool { return l.node.Instances[id.instance()] == "" })
}

// removeServers reports whether all the unwanted servers have been removed.
func (l *localReplica) removeServers(unwanted func(voterID) bool) bool {
	for _, s := range l.servers() {
		if unwanted(voterID(s.ID)) && !l.awaitChange("a former voter has been removed", voterID(s.ID), l.raft.RemoveServer(s.ID, 0, raftnet.RPCTimeout)) {
			return false
		}
	}
	return true
}

// awaitChange waits for a change of membership, and logs it if it succeeds. One that fails is tried again on a later tick.
func (l *localReplica) awaitChange(outcome string, id voterID, future raft.Future) bool {
	err := l.await(future, raftnet.RPCTimeout)
	if err == nil {
		l.node.logger.Info(outcome, "voter", id)
	}
	return err == nil
}
