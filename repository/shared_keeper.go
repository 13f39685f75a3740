package repository

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// sharedKeeper keeps this member's set of shared records, durably. A full repository takes records from its replica, and
// every member from the full repositories whose sets differ, as gossip shows. A record leaves the set only for one that
// supersedes it. What the group lacks, as after a merge or a restore, the keeper gives back to it.
type sharedKeeper struct {
	*env
	tracker   *tracker
	view      *view
	client    *client
	lastError lastError

	storing sync.Mutex // held while the set is replaced

	// Only step uses these.
	agreed   sharedPair        // the replica and the set that last had the same records
	compared map[string]string // by QMID: the digests of that full repository and of this member, when they last compared
	backoff  backoff
}

type sharedPair struct {
	node  *raftfsm.Node
	index uint64
	set   *SharedSet
}

// sharedQuery asks a full repository for its records in the buckets that differ from the asker's.
type sharedQuery struct {
	Sums bucketSums `json:"sums"`
}

type sharedResult struct {
	Sums    bucketSums      `json:"sums"`
	Records []*SharedRecord `json:"records,omitempty"`
}

// keep adds records to the set, once they are stored.
func (k *sharedKeeper) keep(records iter.Seq[*SharedRecord]) error {
	k.storing.Lock()
	defer k.storing.Unlock()
	set := k.tracker.inputs.shared.Load()
	news := set.news(records)
	if len(news) == 0 || !k.tracker.current().joined() {
		return nil
	}
	if store := k.config.StoreShared; store != nil {
		if err := store(news); err != nil {
			return fmt.Errorf("store the shared definitions: %w", err)
		}
	}
	k.publish(set.with(news))
	return nil
}

func (k *sharedKeeper) publish(set *SharedSet) {
	k.tracker.inputs.shared.Store(set)
	k.tracker.refresh()
	if k.config.OnShared != nil {
		k.config.OnShared()
	}
}

// ForgetShared empties the set of a queue manager that has left the cluster. erase removes what StoreShared has stored.
func (r *Repository) ForgetShared(erase func() error) error {
	r.shared.storing.Lock()
	defer r.shared.storing.Unlock()
	err := erase()
	if err == nil {
		r.shared.publish(new(SharedSet).with(nil))
	}
	return err
}

func (k *sharedKeeper) step(snap *snapshot) time.Duration {
	if !snap.joined() {
		k.lastError.set(k.log, "", nil)
		return idle
	}
	source, differs := k.nextSource(snap)
	replicaDiffers := snap.replica != nil && k.agreed != sharedPair{snap.raftNode, snap.replica.SharedIndex, snap.shared}
	if !differs && !replicaDiffers {
		if len(k.compared) == 0 {
			k.lastError.set(k.log, "", nil)
		}
		return idle
	}
	var index uint64
	if snap.replica != nil {
		index = snap.replica.SharedIndex
	}
	if wait := k.backoff.remaining(snap.shared, index, snap.raft.Leader, snap.newest.Group, digestsOf(snap.replicaPeers)); wait > 0 {
		return wait
	}
	var err error
	if replicaDiffers {
		err = k.compareWithReplica(snap)
	}
	if differs && (err != nil || !replicaDiffers) {
		err = errors.Join(err, k.compareWith(snap, source))
	}
	if !errors.Is(err, errNotListedAsFull) { // A member that has just joined learns that in a moment.
		k.lastError.set(k.log, "cannot agree with the full repositories on the shared definitions", err)
	}
	if err != nil {
		return k.backoff.attempted(k.settings.RetryInterval)
	}
	return 0
}

func digestsOf(peers []peer) string {
	var digests []string
	for _, p := range peers {
		digests = append(digests, p.State.Shared)
	}
	slices.Sort(digests)
	return fmt.Sprint(digests)
}

// nextSource picks a full repository whose set differs, unless nothing has changed since the two were compared.
func (k *sharedKeeper) nextSource(snap *snapshot) (source peer, found bool) {
	compared := map[string]string{}
	for _, p := range snap.replicaPeers {
		switch pair := p.State.Shared + snap.shared.digest; {
		case p.State.Standby || p.State.Shared == "" || p.State.Shared == snap.shared.digest:
		case k.compared[p.Member] == pair:
			compared[p.Member] = pair
		case !found:
			source, found = p, true
		}
	}
	k.compared = compared
	return source, found
}

func (k *sharedKeeper) compareWithReplica(snap *snapshot) error {
	held := snap.replica.Shared
	if err := k.keep(slices.Values(newerIn(held, snap.shared.records))); err != nil {
		return err
	}
	// ChangeShared keeps a record when the leader has it, which may be before this replica does. Giving that back does no harm.
	set := k.tracker.inputs.shared.Load()
	lacking := newerIn(set.records, held)
	if len(lacking) > 0 {
		caughtUp := func(now *snapshot) bool {
			return now.replica == nil || now.raftNode != snap.raftNode || now.replica.SharedIndex != snap.replica.SharedIndex
		}
		if k.tracker.waitAtMost(k.tasks.Context(), k.settings.ElectionTimeout, caughtUp) {
			return nil
		}
		_, err := k.client.submit(k.tasks.Context(), snap, request{Share: &sharedWrite{Records: lacking}})
		return err
	}
	k.agreed = sharedPair{snap.raftNode, snap.replica.SharedIndex, set}
	return nil
}

// compareWith takes a full repository's newer records and, on a partial repository, gives back those that it lacks.
func (k *sharedKeeper) compareWith(snap *snapshot, full peer) error {
	theirs, err := k.fetch(k.tasks.Context(), full)
	if err != nil {
		return err
	}
	set := k.tracker.inputs.shared.Load()
	lacking := new(SharedSet).with(theirs.Records).news(slices.Values(set.differing(&theirs.Sums)))
	if len(lacking) > 0 && snap.replica == nil {
		_, err = k.client.call(k.tasks.Context(), full.Address, k.client.fromSelf(request{SharedOffer: set.withSigners(lacking)}))
	}
	if err == nil || isRefusal(err) {
		k.compared[full.Member] = full.State.Shared + set.digest
	}
	return err
}

var errNotListedAsFull = errors.New("the directory does not list the sender as a full repository")

// fetch keeps a full repository's newer records. As for relayed administration, both its certificate and the directory must
// say that it is one.
func (k *sharedKeeper) fetch(ctx context.Context, full peer) (sharedResult, error) {
	if !k.view.knownMembers()[full.Member].Full {
		return sharedResult{}, errNotListedAsFull
	}
	answer, err := k.client.call(ctx, full.Address, k.client.fromSelf(request{SharedQuery: &sharedQuery{k.tracker.inputs.shared.Load().sums}}))
	if err != nil {
		return sharedResult{}, err
	}
	if answer.Shared == nil || slices.ContainsFunc(answer.Shared.Records, func(r *SharedRecord) bool { return checkShared(r) != nil }) {
		return sharedResult{}, fmt.Errorf("%s has given a malformed answer", full.State.Name)
	}
	return *answer.Shared, k.keep(slices.Values(answer.Shared.Records))
}

// answer serves a sharedQuery.
func (k *sharedKeeper) answer(snap *snapshot, req request) (*sharedResult, error) {
	if snap.replica == nil || snap.replica.IsBanned(req.From, req.Incarnation) {
		return nil, fmt.Errorf("%s has no shared definitions to give to %s", k.config.Name, req.From)
	}
	set := k.tracker.inputs.shared.Load()
	return &sharedResult{set.sums, set.differing(&req.SharedQuery.Sums)}, nil
}

// takeOffer commits the records that a member has kept and this full repository lacks, if a full repository has signed them.
func (k *sharedKeeper) takeOffer(ctx context.Context, snap *snapshot, req request) error {
	if snap.replica == nil || snap.replica.IsBanned(req.From, req.Incarnation) || snap.replica.Owners[req.From] == nil {
		return fmt.Errorf("%s does not list %s as a member", k.config.Name, req.From)
	}
	records := req.SharedOffer
	if len(records) > 2*MaxSharedNames || slices.Contains(records, nil) {
		return refusedError("the offer of shared records is malformed")
	}
	var unproven error
	if k.config.Mux.Certificates() != nil {
		records, unproven = k.proven(records)
	}
	if records = snap.shared.news(slices.Values(records)); len(records) > 0 {
		if _, err := k.client.submit(ctx, snap, request{Share: &sharedWrite{Records: records}}); err != nil {
			return err
		}
		k.log.Info("took back shared definitions that a member had kept", "member", req.From, "records", len(records))
	}
	if unproven != nil {
		return refusedError(fmt.Sprintf("%s has lost what this member has, and cannot take it back, since %v; define it again", k.config.Name, unproven))
	}
	return nil
}
