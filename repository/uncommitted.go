package repository

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/raftfsm"
)

// ownedQuery asks a member for its own objects of these names, published or not.
type ownedQuery struct {
	QMID  string   `json:"qmid"`
	Names []string `json:"names"`
}

func (o *ownSet) records(names []string) map[string]raftfsm.Record {
	records := map[string]raftfsm.Record{}
	for _, name := range names {
		if object, has := cmp.Or(o, &ownSet{}).objects[name]; has {
			records[name] = raftfsm.Record{Data: object.data, Updated: object.updated}
		}
	}
	return records
}

// uncommitted finds names that the replica lacks among the changes that wait at their owners, since an owner's
// journal is the truth. Only members that the replica lists are asked, so bans and clashes hold.
func (r *Repository) uncommitted(ctx context.Context, w *world, names []string) map[string][]listing {
	if len(names) == 0 || len(w.waiting) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, r.settings.RequestTimeout/6)
	defer cancel()
	var calls sync.WaitGroup
	records := make([]map[string]raftfsm.Record, len(w.waiting))
	for i, qmid := range w.waiting {
		switch owner := w.replica.Owners[qmid]; {
		case owner == nil || owner.Member == nil:
		case qmid == w.qmid:
			records[i] = w.own.records(names)
		default:
			calls.Go(func() {
				// Without an answer the name stays in doubt.
				answer, _ := r.call(ctx, w.peers[qmid].Address, r.signed(request{Owned: &ownedQuery{qmid, names}}))
				records[i] = answer.Owned
			})
		}
	}
	calls.Wait()
	found := map[string][]listing{}
	for i, qmid := range w.waiting {
		for name, record := range records[i] {
			l := newListing(qmid, w.replica.Owners[qmid])
			l.Object = &record
			found[name] = append(found[name], l)
		}
	}
	return found
}

// waitingMembers returns, in order, the running members whose changes the group has yet to take.
func (w *world) waitingMembers() (qmids []string) {
	if w.presence.Held {
		qmids = append(qmids, w.qmid)
	}
	for qmid, p := range w.peers {
		if p.Up && p.State.Held && !w.disowns(qmid) {
			qmids = append(qmids, qmid)
		}
	}
	slices.Sort(qmids)
	return qmids
}

// askOwners is a full repository's own way to a name that waits at its owner. It reports whether it has cached any.
func (r *Repository) askOwners(w *world, name string) bool {
	if w.replica == nil {
		return false
	}
	listings := r.uncommitted(r.tasks.ctx, w, []string{name})[name]
	if len(listings) == 0 {
		return false
	}
	v := r.view
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cache.put(name, &cached{entry: entry{Listings: listings}, Origin: w.voter.Group, Confirmed: v.clock.now(), at: w.presence.At, provisional: true})
	return true
}
