package repository

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	checksAtOnce = 16
	// strangerRetries is for how many retry intervals the sighting of a queue manager that is no member is kept.
	strangerRetries = 150
)

// checkLoop gets the sightings that the rules need. It asks the members that it has only heard of to call it, and the
// full repositories for what they have seen of those that are down. It also finds out when a refusal has ended.
type checkLoop struct {
	*env
	tracker  *tracker
	seeds    *seedTable
	view     *view
	client   *client
	admitter *admitter

	backoff backoff
	pruned  time.Time
	tried   sync.Map // the QMIDs that a finished round has covered
	asked   sync.Map // by QMID, the gossip run of the member when it was last asked to call
}

func (l *checkLoop) step(snap *snapshot) time.Duration {
	l.pruneSightings(snap)
	addresses, refusals := l.membersToCheck(snap), l.admitter.refusalsMet()
	qmids := slices.Sorted(maps.Keys(addresses))
	var conditions []any
	for _, qmid := range qmids {
		conditions = append(conditions, qmid, snap.peers[qmid].Run)
	}
	if wait := l.backoff.remaining(conditions...); len(qmids)+len(refusals) == 0 {
		return strangerRetries * l.settings.RetryInterval
	} else if wait > 0 {
		return wait
	}
	var calls errgroup.Group
	calls.SetLimit(checksAtOnce)
	unchecked := slices.DeleteFunc(slices.Clone(qmids), func(qmid string) bool { return snap.admissions.blockOf(qmid) == nil })
	for _, full := range snap.replicaPeers {
		if len(unchecked) > 0 {
			calls.Go(func() error { l.askFull(full, unchecked); return nil })
		}
	}
	for qmid, address := range addresses {
		calls.Go(func() error { l.askToCall(snap, qmid, address); return nil })
	}
	for address := range refusals {
		calls.Go(func() error { l.retryRefuser(address); return nil })
	}
	_ = calls.Wait() // Whatever has failed is tried in the next round.
	for _, qmid := range qmids {
		l.tried.Store(qmid, true)
	}
	l.tracker.changed.Notify()
	return l.backoff.attempted(l.settings.RetryInterval)
}

// membersToCheck returns their addresses by QMID. A member that weaker evidence admits is asked only once in each run,
// since an older version does not call back.
func (l *checkLoop) membersToCheck(snap *snapshot) map[string]string {
	if snap.admissions.gate == nil {
		return nil
	}
	addresses := map[string]string{}
	for qmid, member := range l.view.allMembers() {
		if snap.admissions.blockOf(qmid) != nil {
			addresses[qmid] = member.address()
		}
	}
	for qmid, p := range snap.peers {
		if run, _ := l.asked.Load(qmid); p.Up && (run != p.Run || snap.admissions.blockOf(qmid) != nil) {
			addresses[qmid] = p.Address
		}
	}
	maps.DeleteFunc(addresses, func(qmid, _ string) bool { return !snap.admissions.wantsCallFrom(qmid) })
	return addresses
}

func (l *checkLoop) askToCall(snap *snapshot, qmid, address string) {
	req := request{Hello: true, Process: l.client.self, CallBack: snap.address}
	if _, err := l.client.call(l.tasks.Context(), address, l.client.fromSelf(req)); err == nil {
		l.asked.Store(qmid, snap.peers[qmid].Run)
	}
}

func (l *checkLoop) askFull(full peer, qmids []string) {
	answer, _ := l.client.call(l.tasks.Context(), full.Address, l.client.fromSelf(request{Hello: true, Process: l.client.self, Unseen: qmids}))
	for _, qmid := range qmids {
		// Of two full repositories that have seen a member differently, the one whose sighting admits it is believed.
		if s, seen := answer.Sightings[qmid]; seen && l.admitter.current().blockOf(qmid) != nil {
			s.Source = fromFull
			l.admitter.sight(qmid, s)
		}
	}
}

func (l *checkLoop) retryRefuser(address string) {
	if _, err := l.client.hello(l.tasks.Context(), address); !isBlockedError(err) {
		l.admitter.forgetRefusal(address)
		l.seeds.requestRound()
	}
}

// awaitCheck gives the loop a moment for the unchecked members of an answer, if it has not tried them yet.
func (l *checkLoop) awaitCheck(ctx context.Context, withheld []Block) (waited bool) {
	pending := func(snap *snapshot) bool {
		return slices.ContainsFunc(withheld, func(was Block) bool {
			_, tried := l.tried.Load(was.QMID)
			now := snap.admissions.blockOf(was.QMID)
			return was.Unchecked && !tried && now != nil && now.Unchecked
		})
	}
	if !slices.ContainsFunc(withheld, func(b Block) bool { return b.Unchecked }) {
		return false
	}
	l.tracker.changed.Notify()
	l.tracker.waitAtMost(ctx, 2*l.settings.ElectionTimeout, func(snap *snapshot) bool { return !pending(snap) })
	return true
}

// pruneSightings forgets the queue managers that are not known as members, and have not been seen for a long time.
func (l *checkLoop) pruneSightings(snap *snapshot) {
	age := strangerRetries * l.settings.RetryInterval
	if time.Since(l.pruned) < age || snap.noDirectory() {
		return
	}
	l.pruned = time.Now()
	known := l.view.allMembers()
	l.admitter.update(func(facts *admissionFacts) bool {
		before := len(facts.Sightings)
		facts.Sightings = maps.Clone(facts.Sightings)
		for qmid := range facts.Sightings {
			if _, listed := known[qmid]; !listed && !snap.peers[qmid].Up && time.Since(l.admitter.lastSeen[qmid]) > age {
				delete(facts.Sightings, qmid)
				delete(l.admitter.lastSeen, qmid)
			}
		}
		return len(facts.Sightings) < before
	})
}

// answerChecks adds to the reply to a Hello what the loops of the other member have asked for.
func (s *server) answerChecks(snap *snapshot, req request, answer *reply) {
	if req.CallBack != "" {
		s.tasks.Go(func(ctx context.Context) { _, _ = s.client.hello(ctx, req.CallBack) }) // The caller asks again if it must.
	}
	if req.Report {
		answer.Report = snap.report
	}
	if len(req.Unseen) == 0 {
		return
	}
	answer.Sightings = map[string]sighting{}
	for _, qmid := range req.Unseen {
		if seen := snap.admissions.Sightings[qmid]; seen.Source == calledIn {
			answer.Sightings[qmid] = seen
		}
	}
}
