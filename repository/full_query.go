package repository

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/raftfsm"
)

// This file is how a full repository answers another member's look-up from its replica.

func (s *server) answerQuery(ctx context.Context, req request) (queryResult, error) {
	q := req.Query
	if size := max(len(q.Names), len(q.Inherited), len(q.Blocked), len(q.Ahead)); size > maxNames {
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
	result := s.summaryFor(snap, req)
	if result.Withheld {
		return result, nil
	}
	if unknown := q.Inherited.unknownTo(snap.replica); len(unknown) > 0 {
		if snap.raft.Leader != "" {
			// After a failure, the asker names them again in its next query.
			_, _ = s.client.submit(ctx, snap, request{Merge: placeholdersFor(unknown)})
		}
		maps.Copy(unknown, snap.awaited)
		result.Authoritative, result.Awaited = false, unknown
		result.WhyNotAuthoritative = s.config.Name + " " + snap.whyNotAuthoritative()
	}
	for name, cachedDigest := range q.Names {
		if e := entryOf(result.withhold(snap, q, listingsOf(snap.replica, name))); e.Digest != cachedDigest {
			result.Entries[name] = e
		}
	}
	return result, nil
}

// summaryFor returns the result of a query without its entries. The snapshot must have a replica.
func (e *env) summaryFor(snap *snapshot, req request) queryResult {
	result := queryResult{
		At: snap.self.ReplicaAt, Authoritative: snap.authoritative(), Fulls: fullsOf(snap.replica), Exclusions: snap.exclusions,
		Entries: map[string]entry{}, Asker: snap.replica.OwnerStatus(req.From), Withheld: snap.replica.IsBanned(req.From, req.Incarnation),
	}
	if result.Withheld {
		return result
	}
	result.Established, result.Awaited = snap.established, snap.awaited
	result.Uncommitted, result.Committed = snap.uncommitted, snap.committedVersions(req.Query.Ahead)
	if !result.Authoritative {
		result.WhyNotAuthoritative = e.config.Name + " " + snap.whyNotAuthoritative()
	}
	result.Fulls = slices.DeleteFunc(result.Fulls, func(l listing) bool {
		return snap.admissions.blocks(l.QMID) && !slices.Contains(req.Query.Blocked, l.QMID)
	})
	return result
}

func entryOf(listings []listing) entry {
	sum := sha256.Sum256(encode(listings))
	return entry{Digest: hex.EncodeToString(sum[:12]), Listings: listings}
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
