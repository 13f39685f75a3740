package repository

import "context"

// Standing is what a cluster's directory says of a queue manager.
type Standing struct{ Member, Full bool }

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
	for qmid, p := range snap.peers {
		s.Member = s.Member || p.Up && p.State.Name == name && !excluded.wasRemoved(qmid)
	}
	return s
}

// LatestStanding asks a full repository, so it knows of a change that has yet to reach this member.
func (r *Repository) LatestStanding(ctx context.Context, name string) (s Standing) {
	for _, p := range r.Roster(ctx) {
		if p.Name == name {
			s.Member, s.Full = true, s.Full || p.Full
		}
	}
	return s
}
