package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/raftfsm"
)

// maxNameLength bounds a name that is looked up. Nothing longer can have been defined.
const maxNameLength = 1024

// Cached answers from the replica or the cache, with no network or disk. It reports false where Lookup would have to ask.
func (r *Repository) Cached(name string) (Answer, bool) { return r.view.answer(name) }

// CachedComplete is Cached for an answer from an authoritative replica. Any other may lack the queue instances of
// members whose records were lost.
func (r *Repository) CachedComplete(name string) (Answer, bool) { return r.view.completeAnswer(name) }

// Lookup returns what the cluster has under a name. An empty answer with nothing withheld means that there is no such
// name; where nobody can say so, the error wraps [ErrNoRepository]. With nobody to ask, this member's own instance is
// still returned.
func (r *Repository) Lookup(ctx context.Context, name string) (Answer, error) {
	answer, err := r.lookUp(ctx, name)
	if len(answer.Withheld) > 0 && r.checks.awaitCheck(ctx, answer.Withheld) {
		return r.lookUp(ctx, name)
	}
	if errors.Is(err, ErrNoRepository) && r.tracker.current().noDirectory() {
		if refusals := r.admitter.refusalsMet(); len(refusals) > 0 {
			err = r.cannotAnswerError(slices.Min(slices.Collect(maps.Values(refusals))))
		}
	}
	return answer, err
}

func (r *Repository) lookUp(ctx context.Context, name string) (Answer, error) {
	if answer, ok := r.view.answer(name); ok {
		return answer, nil
	}
	if len(name) > maxNameLength {
		return Answer{}, nil
	}
	select {
	case <-ctx.Done():
		return Answer{}, fmt.Errorf("cluster %s: %w", r.config.Cluster, ctx.Err())
	case result := <-r.fetcher.inFlight.DoChan(name, func() (any, error) { return r.fetcher.fetch(name) }):
		if result.Err == nil {
			return result.Val.(Answer), nil
		}
		if own := r.view.ownAnswer(name); !own.Empty() {
			return own, nil
		}
		return Answer{}, result.Err
	}
}

// Members returns the admitted members known here, in order of name and QMID. A full repository knows them all; a partial one
// knows itself, the full repositories, and those that it has cached something of.
func (r *Repository) Members() []*Member { return r.view.listMembers() }

// Objects returns the queue instances and other objects known here, in order of name and member. Those kept after
// their member's removal have a Member that is down and has no receivers.
func (r *Repository) Objects() []Instance { return r.view.listObjects() }

// Roster lists every member that is not blocked, in order of name and QMID, without adding them to the cache. If no full repository
// answers, it lists those that this member knows of, and those that are up.
func (r *Repository) Roster(ctx context.Context) []Peer {
	peers, _ := r.CheckedRoster(ctx)
	return peers
}

// CheckedRoster is Roster, and also reports whether the list is that of a full repository that knows every member.
func (r *Repository) CheckedRoster(ctx context.Context) (_ []Peer, complete bool) {
	snap := r.tracker.current()
	listed, complete := r.listedPeers(ctx, snap)
	all := map[string]Peer{}
	for _, p := range listed {
		if !snap.admissions.blocks(p.QMID) {
			all[p.QMID] = p
		}
	}
	excluded := r.view.exclusions()
	for qmid, p := range snap.peers {
		if p.Up && !excluded.wasRemoved(qmid) {
			all[qmid] = Peer{QMID: qmid, Name: p.State.Name, Address: p.Address, Full: all[qmid].Full, Suspended: p.State.Suspended, Draining: p.State.Draining}
		}
	}
	if own := snap.declared; own.isMember() {
		all[snap.qmid] = Peer{QMID: snap.qmid, Name: r.config.Name, Address: snap.address, Full: own.full, Suspended: own.Suspended, Draining: own.Draining}
	}
	peers := slices.SortedFunc(maps.Values(all), func(a, b Peer) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.QMID, b.QMID)) })
	for i := range peers {
		peers[i].Liveness = snap.liveness(peers[i].QMID)
	}
	return peers, complete
}

func (r *Repository) listedPeers(ctx context.Context, snap *snapshot) (peers []Peer, complete bool) {
	if snap.replica == nil {
		for _, full := range snap.replicaPeers {
			if answer, err := r.client.call(ctx, full.Address, r.client.fromSelf(request{Roster: true})); err == nil {
				return answer.Roster, !answer.RosterMayLack
			}
		}
	}
	for _, l := range r.view.allMembers() {
		peers = append(peers, l.peer())
	}
	return peers, snap.listsEveryMember()
}

// listsEveryMember is false for the replica of a new full repository that stands alone, and for one that has lost records. Unlike
// authoritative, it does not depend on an election.
func (s *snapshot) listsEveryMember() bool { return s.established && len(s.awaited) == 0 }

func (l listing) peer() Peer {
	record := decode[memberRecord](l.Member.Data)
	return Peer{QMID: l.QMID, Name: l.Name, Address: record.address(), Full: l.Full, Suspended: record.Suspended, Draining: record.Draining}
}

// noRepositoryError returns an ErrNoRepository that says why this member has nobody to ask.
func (e *env) noRepositoryError(snap *snapshot) error {
	switch {
	case snap.ban != nil:
		return fmt.Errorf("%w: %w", ErrNoRepository, e.banError(snap.ban))
	case !snap.declared.isMember():
		return e.cannotAnswerError("this queue manager has no CLUSRCVR channel in the cluster; define one")
	case snap.replica != nil:
		return e.cannotAnswerError("this full repository " + snap.whyNotAuthoritative())
	case len(snap.declared.seeds) == 0 && len(snap.peers) == 0:
		return e.cannotAnswerError("this queue manager has no CLUSSDR channel in the cluster; define one that leads to a full repository")
	}
	return unreachableError{e.config.Cluster}
}

type unreachableError struct{ cluster string }

func (e unreachableError) Error() string {
	return "no full repository of " + e.cluster + " is reachable"
}
func (unreachableError) Unwrap() error { return ErrNoRepository }

func (e *env) cannotAnswerError(why string) error {
	return fmt.Errorf("%w for cluster %s: %s", ErrNoRepository, e.config.Cluster, why)
}

func (e *env) banError(ban *raftfsm.Ban) error {
	return fmt.Errorf("%s was removed from cluster %s by force, by %s at %s; run REFRESH CLUSTER(%s) on it to rejoin",
		e.config.Name, e.config.Cluster, ban.By, ban.At.Format("2006-01-02 15:04:05 MST"), quoteForMQSC(e.config.Cluster))
}
