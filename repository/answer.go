package repository

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// answer serves another member's request.
func (r *Repository) answer(ctx context.Context, req request) (reply, error) {
	switch {
	case req.Hello:
		hello := greeting{QMID: r.config.QMID, Name: r.config.Name, Process: r.sentry.self}
		if p := r.world.Load().peers[req.From]; p.Up {
			hello.CallerAt = p.Address
		}
		r.sentry.greetedBy(req)
		if own := r.own.Load(); own != nil {
			for _, receiver := range own.Receivers {
				hello.Receivers = append(hello.Receivers, receiver.Channel)
			}
		}
		return reply{Greeting: hello}, nil
	case req.Roster:
		if w := r.world.Load(); w.replica != nil {
			return reply{Roster: rosterOf(w.replica)}, nil
		}
		return reply{}, fmt.Errorf("%s has no replica at present", r.config.Name)
	case req.Owned != nil && req.Owned.QMID != r.config.QMID:
		return reply{}, refusedError("this is " + r.config.QMID + ", not " + req.Owned.QMID)
	case req.Owned != nil:
		return reply{Owned: r.own.Load().records(req.Owned.Names)}, nil
	case req.Query != nil:
		found, err := r.find(ctx, req)
		return reply{Findings: found}, err
	}
	outcome, err := r.relay(ctx, req)
	return reply{Outcome: outcome}, err
}

// find answers a query from the replica, with or without a leader.
func (r *Repository) find(ctx context.Context, req request) (findings, error) {
	q := req.Query
	if max(len(q.Names), len(q.Inherited)) > maxNames {
		return findings{}, refusedError(fmt.Sprintf("a query of %d names is over the limit of %d", max(len(q.Names), len(q.Inherited)), maxNames))
	}
	r.steward.noteSeen(r.world.Load(), q.Seen)
	r.awaitFor(ctx, r.settings.ElectionTimeout, func(w *world) bool {
		return w.voter.Leader == "" || w.presence.At.Group != q.Seen.Group || w.presence.At.covers(q.Seen)
	})
	w := r.world.Load()
	if w.replica == nil {
		return findings{}, fmt.Errorf("%s has no replica at present", r.config.Name)
	}
	found := findings{
		At: w.presence.At, Sure: w.certain(), Fulls: fullsOf(w.replica), Disputes: w.disputes, Entries: map[string]entry{},
		Standing: w.replica.Standing(req.From), Withheld: w.replica.Bars(req.From, req.Incarnation),
	}
	if found.Withheld {
		return found, nil
	}
	found.Informed, found.Awaited = w.informed, w.awaited
	if unknown := q.Inherited.unknownTo(w.replica); len(unknown) > 0 {
		if w.voter.Leader != "" {
			_ = r.expect(ctx, w, unknown) // The asker names them again next time.
		}
		maps.Copy(unknown, w.awaited)
		found.Sure, found.Awaited = false, unknown
	}
	if !found.Sure {
		found.Unsure = r.config.Name + " " + w.whyUnsure()
	}
	committed := make(map[string][]listing, len(q.Names))
	var missing []string
	for name := range q.Names {
		committed[name] = listingsOf(w.replica, name)
		if len(committed[name]) == 0 {
			missing = append(missing, name)
		}
	}
	uncommitted := r.uncommitted(ctx, w, missing)
	for name, held := range q.Names {
		listings := slices.Concat(committed[name], uncommitted[name])
		sum := sha256.Sum256(encode(listings))
		if digest := hex.EncodeToString(sum[:12]); digest != held {
			found.Entries[name] = entry{Digest: digest, Listings: listings}
		}
	}
	return found, nil
}

func newListing(qmid string, owner *raftfsm.Owner) listing {
	return listing{QMID: qmid, Name: owner.Name, Full: owner.Full, Member: *owner.Member}
}

// listingsOf returns the members that have an object of that name, or bear it, in order of QMID.
func listingsOf(state *raftfsm.State, name string) []listing {
	var listings []listing
	for qmid, owner := range state.Owners {
		object, has := owner.Objects[name]
		if owner.Member == nil || !has && owner.Name != name {
			continue
		}
		l := newListing(qmid, owner)
		if has {
			l.Object = new(object)
		}
		listings = append(listings, l)
	}
	slices.SortFunc(listings, func(a, b listing) int { return cmp.Compare(a.QMID, b.QMID) })
	return listings
}

func fullsOf(state *raftfsm.State) []listing {
	var fulls []listing
	for qmid, owner := range state.Owners {
		if isFull(state, qmid) {
			fulls = append(fulls, newListing(qmid, owner))
		}
	}
	slices.SortFunc(fulls, func(a, b listing) int { return cmp.Compare(a.QMID, b.QMID) })
	return fulls
}

func isFull(state *raftfsm.State, qmid string) bool {
	owner := state.Owners[qmid]
	return owner != nil && owner.Member != nil && owner.Full
}

// submit takes a change to the newest group, through any of its replicas.
func (r *Repository) submit(ctx context.Context, w *world, req request) (raftfsm.Outcome, error) {
	req = r.signed(req)
	req.Group = w.newest.Group
	if w.replica == nil && len(w.sources) == 0 {
		return raftfsm.Outcome{}, r.nobodyToAsk(w)
	}
	var err error
	if w.replica != nil && (w.voter.Leader != "" || len(w.sources) == 0) {
		ctx, cancel := context.WithTimeout(ctx, r.settings.RequestTimeout)
		defer cancel()
		var outcome raftfsm.Outcome
		if outcome, err = r.relay(ctx, req); err == nil || isRefusal(err) {
			return outcome, err
		}
	}
	for _, source := range w.sources {
		var answer reply
		if answer, err = r.call(ctx, source.Address, req); err == nil || isRefusal(err) {
			return answer.Outcome, err
		}
	}
	return raftfsm.Outcome{}, fmt.Errorf("cluster %s: %w: %w", r.config.Cluster, ErrNoQuorum, err)
}

// relay gets a change to the leader. It sits out an election only if enough voters are running to hold one.
func (r *Repository) relay(ctx context.Context, req request) (raftfsm.Outcome, error) {
	giveUp := time.Now().Add(4 * r.settings.ElectionTimeout)
	for {
		w := r.world.Load()
		var answer reply
		err := fmt.Errorf("%s knows of no leader", r.config.Name)
		switch {
		case w.node == nil || w.voter.Group != req.Group:
			return raftfsm.Outcome{}, fmt.Errorf("%s is not in Raft group %s", r.config.Name, req.Group)
		case r.config.DiskHung():
			return raftfsm.Outcome{}, fmt.Errorf("the disk of %s does not answer", r.config.Name)
		case w.voter.Leading():
			answer.Outcome, err = r.lead(ctx, w, req)
		case w.voter.Leader != "" && !req.Forwarded:
			forwarded := req
			forwarded.Forwarded = true
			answer, err = r.call(ctx, w.addressOf(w.voter.Leader), forwarded)
		}
		if err == nil || isRefusal(err) || req.Forwarded || !w.majority("", w.running) ||
			time.Now().After(giveUp) || !sleep(ctx, r.settings.ElectionTimeout/20) {
			return answer.Outcome, err
		}
	}
}

// lead makes a change on the leader.
func (r *Repository) lead(ctx context.Context, w *world, req request) (raftfsm.Outcome, error) {
	if req.Publish != nil {
		if req.Publish.QMID != req.From || req.Publish.Digest == "" {
			return raftfsm.Outcome{}, refusedError("a member publishes only its own records, with their digest")
		}
		return w.node.Apply(ctx, raftfsm.Command{Publish: req.Publish})
	}
	// The rest depend on the directory, and a new leader's replica may be behind its log.
	if err := w.node.Barrier(ctx); err != nil {
		return raftfsm.Outcome{}, err
	}
	fresh := *w
	fresh.voter, fresh.replica = w.node.Status(), w.node.State()
	unchanged := raftfsm.Outcome{From: fresh.replica.Index, Index: fresh.replica.Index}
	switch {
	case req.Leave != "":
		return unchanged, dismiss(ctx, &fresh, req.Leave)
	case fresh.replica.Bars(req.From, req.Incarnation):
		return unchanged, refusedError(req.From + " was removed from the cluster by force")
	case req.Join != nil:
		return unchanged, admit(ctx, &fresh, *req.Join)
	case req.Remove != nil:
		return w.node.Apply(ctx, raftfsm.Command{Remove: req.Remove})
	case req.Merge != nil:
		merge := raftfsm.Merge{Owners: req.Merge.Owners, Bans: maps.Clone(req.Merge.Bans)}
		for _, server := range fresh.voter.Servers {
			delete(merge.Bans, server.ID.QMID())
		}
		return w.node.Apply(ctx, raftfsm.Command{Merge: &merge})
	}
	return unchanged, refusedError(r.config.Name + " does not know that request; upgrade it")
}

// admit adds a server to the group, in place of any earlier stores of the same queue manager and instance.
func admit(ctx context.Context, w *world, j join) error {
	qmid := j.Voter.QMID()
	if !isFull(w.replica, qmid) {
		return refusedError(qmid + " is not a full repository in the directory")
	}
	if qmid == w.qmid && j.Voter != w.voter.ID && j.Voter.Instance() == w.voter.ID.Instance() {
		return refusedError("another queue manager with QMID " + qmid + " leads the group; stop the copy")
	}
	if server, listed := w.voter.Server(j.Voter); listed && (server.Voting || !j.Voting) {
		return nil
	}
	for _, server := range w.voter.Servers {
		if server.ID != j.Voter && server.ID.QMID() == qmid && server.ID.Instance() == j.Voter.Instance() {
			if err := w.node.Remove(ctx, server.ID); err != nil {
				return err
			}
		}
	}
	return w.node.Add(ctx, raftfsm.Server{ID: j.Voter, Voting: j.Voting})
}

var errNeeded = errors.New("the other full repositories would have no quorum without this voter")

// dismiss takes a server out of the group, unless that would cost the group its quorum.
func dismiss(ctx context.Context, w *world, id raftfsm.VoterID) error {
	if _, listed := w.voter.Server(id); !listed {
		return nil
	}
	if !w.majority(id, w.running) {
		return errNeeded
	}
	return w.node.Remove(ctx, id)
}
