package repository

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/raftfsm"
)

// This file is how a full repository answers another member's look-up from its replica.

func (s *server) answerQuery(ctx context.Context, req request) (queryResult, error) {
	q := req.Query
	if size := max(len(q.Names), len(q.Inherited), len(q.Blocked)); size > maxNames {
		return queryResult{}, refusedError(fmt.Sprintf("a query of %d names is over the limit of %d", size, maxNames))
	}
	s.detectStaleStores(q.Seen)
	s.tracker.waitAtMost(ctx, s.settings.ElectionTimeout, func(snap *snapshot) bool {
		return snap.raft.Leader == "" || snap.self.ReplicaAt.Group != q.Seen.Group || snap.self.ReplicaAt.covers(q.Seen)
	})
	snap := s.tracker.current()
	if snap.replica == nil {
		return queryResult{}, fmt.Errorf("%s has no replica at present", s.config.Name)
	}
	result := queryResult{
		At: snap.self.ReplicaAt, Authoritative: snap.authoritative(), Fulls: fullsOf(snap.replica), Exclusions: snap.exclusions,
		Entries: map[string]entry{}, Asker: snap.replica.OwnerStatus(req.From), Withheld: snap.replica.IsBanned(req.From, req.Incarnation),
	}
	if result.Withheld {
		return result, nil
	}
	result.Established, result.Awaited = snap.established, snap.awaited
	if unknown := q.Inherited.unknownTo(snap.replica); len(unknown) > 0 {
		if snap.raft.Leader != "" {
			// After a failure, the asker names them again in its next query.
			_, _ = s.client.submit(ctx, snap, request{Merge: placeholdersFor(unknown)})
		}
		maps.Copy(unknown, snap.awaited)
		result.Authoritative, result.Awaited = false, unknown
	}
	if !result.Authoritative {
		result.WhyNotAuthoritative = s.config.Name + " " + snap.whyNotAuthoritative()
	}
	committed := make(map[string][]listing, len(q.Names))
	var missing []string
	for name := range q.Names {
		committed[name] = listingsOf(snap.replica, name)
		if len(committed[name]) == 0 {
			missing = append(missing, name)
		}
	}
	uncommitted := s.client.askOwners(ctx, snap, missing)
	for name, cachedDigest := range q.Names {
		listings := result.withhold(snap, q, slices.Concat(committed[name], uncommitted[name]))
		sum := sha256.Sum256(encode(listings))
		if digest := hex.EncodeToString(sum[:12]); digest != cachedDigest {
			result.Entries[name] = entry{Digest: digest, Listings: listings}
		}
	}
	result.Fulls = slices.DeleteFunc(result.Fulls, func(l listing) bool { return snap.admissions.blocks(l.QMID) && !slices.Contains(q.Blocked, l.QMID) })
	return result, nil
}

// withhold drops the listings of blocked members, unless the asker knows of the block and so will not use them. A result
// that lacks any is not authoritative: the asker takes no name as unknown, and keeps asking until the block ends.
func (result *queryResult) withhold(snap *snapshot, q *query, listings []listing) []listing {
	return slices.DeleteFunc(listings, func(l listing) bool {
		block := snap.admissions.blockOf(l.QMID)
		if block == nil || slices.Contains(q.Blocked, l.QMID) {
			return false
		}
		if block.Unchecked {
			result.Awaited = with(result.Awaited, l.QMID, l.Name)
		}
		result.Authoritative, result.WhyNotAuthoritative = false, block.String()
		return true
	})
}

// detectStaleStores marks a lone voter's stores as an old copy if a member has seen more of the log than they hold.
func (s *server) detectStaleStores(seen position) {
	snap := s.tracker.current()
	leadsAlone := len(snap.raft.Servers) == 1 && snap.raft.Leading()
	askerIsAhead := seen.Group == snap.raft.Group && !snap.self.ReplicaAt.covers(seen)
	if !leadsAlone || !askerIsAhead {
		return
	}
	if _, last, _ := snap.raftNode.Progress(); seen.Index > last {
		s.tracker.inputs.staleNode.Store(snap.raftNode)
		s.tracker.refresh()
	}
}

// askOwners looks for names that the replica lacks by asking the members whose changes are not committed yet, as
// when there is no quorum. Only members that the replica lists are asked, so bans and clashes still apply.
func (c *client) askOwners(ctx context.Context, snap *snapshot, names []string) map[string][]listing {
	if len(names) == 0 || len(snap.pendingOwners) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.settings.RequestTimeout/6)
	defer cancel()
	var calls sync.WaitGroup
	records := make([]map[string]raftfsm.Record, len(snap.pendingOwners))
	for i, qmid := range snap.pendingOwners {
		switch owner := snap.replica.Owners[qmid]; {
		case owner == nil || owner.Member == nil:
		case qmid == snap.qmid:
			records[i] = snap.declared.objectRecords(names)
		default:
			calls.Go(func() {
				// Without an answer the name stays in doubt.
				answer, _ := c.call(ctx, snap.peers[qmid].Address, c.fromSelf(request{Owned: &ownedQuery{qmid, names}}))
				records[i] = answer.Owned
			})
		}
	}
	calls.Wait()
	found := map[string][]listing{}
	for i, qmid := range snap.pendingOwners {
		for name, record := range records[i] {
			l := newListing(qmid, snap.replica.Owners[qmid])
			l.Object = &record
			found[name] = append(found[name], l)
		}
	}
	return found
}

func newListing(qmid string, owner *raftfsm.Owner) listing {
	return listing{QMID: qmid, Name: owner.Name, Full: owner.Full, Member: *owner.Member}
}

// membersWhere lists the members that match, in order of QMID.
func membersWhere(state *raftfsm.State, match func(*raftfsm.Owner) bool) (listings []listing) {
	for qmid, owner := range state.Owners {
		if owner.Member != nil && match(owner) {
			listings = append(listings, newListing(qmid, owner))
		}
	}
	slices.SortFunc(listings, func(a, b listing) int { return cmp.Compare(a.QMID, b.QMID) })
	return listings
}

func membersOf(state *raftfsm.State) []listing {
	return membersWhere(state, func(*raftfsm.Owner) bool { return true })
}

func fullsOf(state *raftfsm.State) []listing {
	return membersWhere(state, func(owner *raftfsm.Owner) bool { return owner.Full })
}

// listingsOf lists the members that have an object of that name, each with its object, and those that have the name themselves.
func listingsOf(state *raftfsm.State, name string) []listing {
	listings := membersWhere(state, func(owner *raftfsm.Owner) bool {
		_, has := owner.Objects[name]
		return has || owner.Name == name
	})
	for i, l := range listings {
		if object, has := state.Owners[l.QMID].Objects[name]; has {
			listings[i].Object = &object
		}
	}
	return listings
}

func isFull(state *raftfsm.State, qmid string) bool {
	owner := state.Owners[qmid]
	return owner != nil && owner.Member != nil && owner.Full
}
