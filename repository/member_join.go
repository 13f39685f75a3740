package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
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
		if !l.seeds.result(seed).connected(snap) {
			calls.Go(func() { l.trySeed(snap, seed) })
		}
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
	for _, p := range l.tracker.current().processes {
		wasUp := slices.ContainsFunc(snap.processes, func(before peer) bool { return before.Up && before.Run == p.Run })
		if p.Up && !wasUp {
			l.tasks.Go(func(ctx context.Context) { snap.gossipPool.Push(ctx, nil) })
			break
		}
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
				fulls = slices.AppendSeq(fulls, maps.Values(record.Instances))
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
	fulls = slices.DeleteFunc(fulls, func(address string) bool { return inUse[address] })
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

func (l *contactLoop) trySeed(snap *snapshot, seed Seed) {
	result := seedResult{gossipPool: snap.gossipPool, err: errors.New("it has no address; set CONNAME")}
	var failures []string
	for _, address := range seed.Addresses {
		result.helloReply, result.err = l.joinSeed(snap, seed.Channel, address)
		if result.err == nil {
			break
		}
		failures = append(failures, result.err.Error())
		result.err = errors.New(strings.Join(failures, "; "))
	}
	if l.tasks.Context().Err() != nil {
		return
	}
	before := l.seeds.swapResult(seed, result)
	if result.err == nil {
		l.tracker.refresh()
	} else if before.err == nil {
		l.log.Warn("cannot reach a seed, and will keep trying", "channel", seed.Channel, "error", result.err)
	}
}

// joinSeed checks that the right member is at address, and joins its gossip.
func (l *contactLoop) joinSeed(snap *snapshot, channel, address string) (helloReply, error) {
	hello, err := l.client.hello(l.tasks.Context(), address)
	switch now := l.tracker.current().admissions; {
	case err != nil:
		return helloReply{}, err
	case now.blocks(hello.QMID):
		return helloReply{}, errors.New(now.blockOf(hello.QMID).String())
	case len(hello.Receivers) == 0:
		return helloReply{}, fmt.Errorf("%s at %s has no CLUSRCVR channel in cluster %s yet, or has left: define one there, or point this CLUSSDR or seed at another member",
			hello.Name, address, l.config.Cluster)
	case channel != "" && !slices.Contains(hello.Receivers, channel):
		return helloReply{}, fmt.Errorf("%s at %s has no CLUSRCVR channel named %s; it has %s. A CLUSSDR must bear the name of its partner's CLUSRCVR",
			hello.Name, address, channel, strings.Join(hello.Receivers, ", "))
	case hello.QMID != snap.qmid && snap.gossipPool != nil:
		if err := snap.gossipPool.Join(address); err != nil {
			l.log.Debug("cannot join a seed's gossip", "error", err) // memberlist's message runs to several lines.
			return helloReply{}, fmt.Errorf("%s at %s answers, but does not gossip yet", hello.Name, address)
		}
	}
	return hello, nil
}

// checkAddress calls this member at the address that it gives to the others.
func (l *contactLoop) checkAddress(snap *snapshot) {
	hello, err := l.client.hello(l.tasks.Context(), snap.address)
	if l.guard.isDuplicate(hello) {
		l.guard.yieldTo(hello, snap.address)
		return
	}
	if err == nil && hello.QMID != snap.qmid {
		err = fmt.Errorf("%s is the address of %s", snap.address, cmp.Or(hello.Name, "something else"))
	}
	message := fmt.Sprintf("this queue manager listens on %s and cannot reach itself at the CONNAME of its CLUSRCVR, so others may not either", l.config.Mux.Addr())
	l.addressError.set(l.log, message, err)
	if err == nil {
		l.checkedPool = snap.gossipPool
	}
}
