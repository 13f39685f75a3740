package repository

import "context"

// Standing is what a cluster's directory says of a queue manager.
type Standing struct {
	Member, Full bool
	Block        *Block // Nil unless a rule keeps it out.
}

// Standing answers from memory. Only the directory, and not gossip, can make a member a full repository.
func (r *Repository) Standing(name string) (s Standing) {
	snap, excluded := r.tracker.current(), r.view.exclusions()
	if name == r.config.Name {
		return Standing{Member: snap.joined(), Full: snap.shouldVote()}
	}
	for qmid, l := range r.view.knownMembers() {
		if l.Name == name && !excluded.wasRemoved(qmid) {
			s.Member, s.Full = true, s.Full || l.Full
		}
	}
	for _, block := range r.blockedMembers(snap) {
		if block.Name == name && block.Unchecked { // The caller has a connection from it, and applies the rules to that.
			s.Member = true
		} else if block.Name == name {
			s.Block = &block
		}
	}
	for qmid, p := range snap.peers {
		s.Member = s.Member || p.Up && p.State.Name == name && !excluded.wasRemoved(qmid)
	}
	if !s.Member && s.Block == nil { // A partial repository lists only the members that it has looked up.
		s.Block = r.ReportedBlock(name)
	}
	return s
}

// LatestStanding asks a full repository, so it knows of a change that has yet to reach this member.
func (r *Repository) LatestStanding(ctx context.Context, name string) Standing {
	s := r.Standing(name)
	for _, p := range r.Roster(ctx) {
		if p.Name == name {
			s.Member, s.Full = true, s.Full || p.Full
		}
	}
	return s
}
