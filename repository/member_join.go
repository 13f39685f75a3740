package repository

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

// partialsPerRound is how many absent partial repositories are tried in a round. Any one leads to all that it knows.
const partialsPerRound = 2

// contactLoop is how a member joins the cluster, and rejoins it after a network failure. In each round it calls its
// seeds and the members that it has lost, and joins their gossip pool.
type contactLoop struct {
	*env
	tracker *tracker
	seeds   *seedTable
	view    *view
	client  *client
	guard   *duplicateGuard
	moveTo  func(address string)

	backoff      backoff
	addressError lastError   // set while the advertised address does not lead here
	checkedPool  *gossipPool // the gossip pool whose address has passed that check
}

func (l *contactLoop) step(snap *snapshot) time.Duration {
	if snap.declared == nil {
		return idle
	}
	thisRound := round{snap.gossipPool, snap.declared.seedsKey, l.seeds.requests.Load()}
	lastEnded := l.backoff.next.Add(-l.backoff.pause)
	if wait := l.backoff.remaining(thisRound); wait > 0 {
		return wait
	}
	// However often a round is requested, there is a pause between two.
	if !wake.Sleep(l.tasks.Context(), time.Until(lastEnded.Add(firstRetry))) {
		return idle
	}
	l.contactAll(snap)
	if l.seeds.endRound(thisRound, snap.declared.seeds) {
		l.tracker.refresh()
	}
	return l.backoff.attempted(l.settings.RetryInterval)
}

func (l *contactLoop) contactAll(snap *snapshot) {
	var calls sync.WaitGroup
	for _, seed := range snap.declared.seeds {
		calls.Go(func() { l.trySeed(snap, seed) })
	}
	if snap.gossipPool == nil {
		calls.Wait()
		return
	}
	if l.checkedPool != snap.gossipPool && snap.declared.isMember() {
		calls.Go(func() { l.checkAddress(snap) })
	}
	for _, address := range absentAddresses(snap, l.view.allMembers()) {
		calls.Go(func() { _ = snap.gossipPool.Join(address) }) // An absent member is expected not to answer.
	}
	calls.Wait()
	// Without a push, members that this one has learnt of through another would learn of it only by datagram.
	wasUp := make(map[string]bool, len(snap.processes))
	for _, p := range snap.processes {
		wasUp[p.Run] = p.Up
	}
	met := slices.DeleteFunc(slices.Clone(l.tracker.current().processes), func(p peer) bool { return !p.Up || wasUp[p.Run] })
	if len(met) > 0 {
		l.tasks.Go(func(ctx context.Context) { snap.gossipPool.PushTo(ctx, met, nil) })
	}
}

// absentAddresses returns the addresses of the full repositories that are not up, and of a few other such members.
func absentAddresses(snap *snapshot, members map[string]listing) []string {
	addresses := map[string]string{} // of the absent members, by QMID
	var fulls, partials []string
	if snap.declared.full {
		fulls = slices.Collect(maps.Values(snap.declared.Instances))
	}
	for qmid, l := range members {
		if snap.liveness(qmid) != Up {
			record := decode[memberRecord](l.Member.Data)
			addresses[qmid] = record.address()
			if l.Full && !snap.admissions.blocks(qmid) {
				fulls = append(fulls, record.addresses()...) // It may have returned at any of them.
			}
		}
	}
	for qmid, p := range snap.peers {
		if p.Left && !members[qmid].Full { // After a clean stop, a partial repository comes back by itself.
			delete(addresses, qmid)
		} else if !p.Up {
			addresses[qmid] = p.Address
		}
	}
	inUse := map[string]bool{snap.address: true, "": true}
	for _, p := range snap.processes {
		inUse[p.Address] = inUse[p.Address] || p.Up
	}
	slices.Sort(fulls)
	fulls = slices.DeleteFunc(slices.Compact(fulls), func(address string) bool { return inUse[address] })
	for qmid, address := range addresses {
		switch {
		case snap.admissions.blocks(qmid):
		case inUse[address] || slices.Contains(fulls, address):
		case members[qmid].Full:
			fulls = append(fulls, address)
		default:
			partials = append(partials, address)
		}
	}
	rand.Shuffle(len(partials), func(i, j int) { partials[i], partials[j] = partials[j], partials[i] })
	return append(fulls, partials[:min(len(partials), partialsPerRound)]...)
}
