package balance

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// roundInterval is the time between rounds. A large cluster takes timePerMember for each member instead.
	roundInterval = time.Second
	timePerMember = 20 * time.Millisecond
	// minInterval, and up to as much again, parts two rounds however much changes.
	minInterval = 100 * time.Millisecond
	// settleTime is how long a new connection has to open its queues before it may be moved.
	settleTime = time.Second
	// refusalTime is how long a member that cannot serve a connection is not asked again.
	refusalTime = 10 * time.Second
	// silenceTime is how long a member that is up may fail to answer before a drain stops waiting for it to take connections.
	silenceTime = 15 * time.Second
)

// departure is a move from this member. It is announced until the client has connected somewhere.
type departure struct {
	move
	cluster string
	left    time.Time // Zero while the connection is still here.
}

// run does nothing between changes unless this member has a connection that may be moved.
func (b *Balancer) run(ctx context.Context) {
	for {
		clustersChanged, settingChanged := b.Clusters.Changes.Next(), b.Shared.NextChange()
		again, interval := b.updateMembers(ctx), b.interval()
		for cluster, members := range *b.members.Load() {
			again = b.round(ctx, cluster, members) || again
		}
		b.rounds.Notify()
		var due <-chan time.Time
		if again {
			due = time.After(interval)
		}
		if !wake.Sleep(ctx, interval/roundInterval*minInterval+rand.N(minInterval)) {
			return
		}
		select {
		case <-clustersChanged:
		case <-settingChanged:
		case <-b.wake:
		case <-due:
		case <-ctx.Done():
			return
		}
	}
}

func (b *Balancer) interval() time.Duration {
	interval := roundInterval
	for _, members := range *b.members.Load() {
		interval = max(interval, time.Duration(len(members))*timePerMember)
	}
	return interval
}

// observed is a connection with its state.
type observed struct {
	*tracked
	state   State
	cluster string // The one that lists its application, if any.
}

// observe returns the connections, oldest first, and notes which of them consume.
func (b *Balancer) observe() []observed {
	b.mu.Lock()
	connections := slices.SortedFunc(maps.Keys(b.connections), func(x, y *tracked) int { return x.since.Compare(y.since) })
	b.mu.Unlock()
	all := make([]observed, len(connections))
	for i, t := range connections {
		all[i] = observed{t, t.State(), b.clusterOf(t.Application)}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range all {
		c.tracked.cluster, c.consumer = c.cluster, c.consumer || c.state.Consumes
	}
	return all
}

// round is one attempt to even out a cluster's connections, as far as that is for this member to do.
type round struct {
	*Balancer
	cluster  string
	members  []member
	pressure pressure
	reports  map[string]report
}

// choice is a connection and where it is to go. The move is zero if it is only to be brought to rest.
type choice struct {
	observed
	move move
}

// round reports whether there is need for another.
func (b *Balancer) round(ctx context.Context, cluster string, members []member) (again bool) {
	r := round{Balancer: b, cluster: cluster, members: members, pressure: b.pressureIn(cluster)}
	connections := slices.DeleteFunc(b.observe(), func(c observed) bool { return c.cluster != cluster })
	if len(connections) == 0 && len(r.moves()) == 0 {
		return false
	}
	r.exchange(ctx)
	chosen, toStart := r.choose(ctx, connections)
	if taken := r.offer(ctx, chosen); len(taken) > 0 {
		r.exchange(ctx) // Every member must know of a move before the client can come to it.
		toStart = append(toStart, taken...)
	}
	for _, c := range toStart {
		r.start(c)
	}
	return true
}

func (b *Balancer) pressureIn(cluster string) pressure {
	switch {
	case b.stopping.Load():
		return stopping
	case cluster == "":
	case b.Clusters.Draining(cluster):
		return draining
	case b.Clusters.Suspended(cluster):
		return suspended
	}
	return evenOut
}

// moves returns those to announce, which this member heeds as the others do.
func (r *round) moves() (moves []move) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for client, d := range r.departures {
		if !d.left.IsZero() && time.Since(d.left) > travelTime {
			delete(r.departures, client)
		} else if d.cluster == r.cluster {
			moves = append(moves, d.move)
		}
	}
	r.announce(r.QMgr.QMID(), r.cluster, moves)
	return moves
}

// exchange announces this member's moves, and gets the others' reports.
func (r *round) exchange(ctx context.Context) {
	announced := request{Moves: r.moves()}
	r.reports = r.ask(ctx, r.members, func(member) request { return announced })
	r.mu.Lock()
	defer r.mu.Unlock()
	ended := r.announce(r.QMgr.QMID(), r.cluster, announced.Moves).ended()
	for _, reply := range r.reports {
		ended = append(ended, reply.Ended...)
	}
	for _, client := range ended {
		if d := r.departures[client]; d != nil && !d.left.IsZero() {
			delete(r.departures, client)
		}
	}
}

// choose returns the connections to offer to other members and, in a stop, those that are only to be brought to rest.
func (r *round) choose(ctx context.Context, connections []observed) (chosen, unplaced []choice) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	tied, anchors := make([]bool, len(connections)), make([][]string, len(connections))
	slices.Reverse(connections) // The newest leave first.
	for i, c := range connections {
		tied[i], anchors[i] = r.obstacle(ctx, r.cluster, c.state) != nil, r.anchors(c.state)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	self, now := r.QMgr.QMID(), time.Now()
	counts := map[string][]count{self: r.report(r.cluster, false).Counts}
	for qmid, reply := range r.reports {
		if !reply.Closed {
			counts[qmid] = reply.Counts
		}
	}
	candidates := make([]candidate, len(connections))
	seen := make(map[string]bool) // A move names its client, so a client's connections move one at a time.
	for i, c := range connections {
		candidates[i] = candidate{class: c.class()}
		if !c.moving {
			candidates[i].anchors = anchors[i]
		}
		if !r.isDue(c.tracked, now) {
			continue
		}
		var targets []string
		targets, c.unplaced = r.targetsFor(c.tracked, now)
		if r.pressure == stopping && (tied[i] || len(targets) == 0) {
			c.moving = true
			unplaced = append(unplaced, choice{observed: c})
		} else if !tied[i] && !seen[c.ID] && r.departures[c.ID] == nil {
			candidates[i].targets, seen[c.ID] = targets, true
		}
	}
	for i, to := range r.plan(newSpread(counts), candidates, now) {
		if c := connections[i]; to != "" {
			target := r.members[slices.IndexFunc(r.members, func(m member) bool { return m.QMID == to })]
			chosen = append(chosen, choice{c, move{class: c.class(), Client: c.ID, To: to, Member: target.Name, URL: r.reports[to].URL, Began: now, Failures: c.failures}})
		}
	}
	return chosen, unplaced
}

// plan goes beyond this member's share only when the other members have had time to give up theirs. The caller holds the lock.
func (r *round) plan(s spread, candidates []candidate, now time.Time) []string {
	p := policy{pressure: r.pressure, limit: maxMoves - len(r.departures)}
	within := s.plan(r.QMgr.QMID(), candidates, p)
	if !movesAny(within) {
		p.beyondShares = true
		if beyond := s.plan(r.QMgr.QMID(), candidates, p); movesAny(beyond) {
			r.unevenSince[r.cluster] = cmp.Or(r.unevenSince[r.cluster], now)
			if now.Sub(r.unevenSince[r.cluster]) < 3*r.interval() {
				return within
			}
			return beyond
		}
	}
	delete(r.unevenSince, r.cluster)
	return within
}

// startsAfresh reports whether a drain or a stop has begun since the last round. That outdates what was tried before.
func (t *tracked) startsAfresh(p pressure) bool { return p >= draining && p > t.pressure }

// isDue reports whether a connection may be tried now. The caller holds the lock.
func (r *round) isDue(t *tracked, now time.Time) bool {
	if t.startsAfresh(r.pressure) {
		t.failures, t.retryAt = 0, time.Time{}
		if t.moving {
			t.cancel()
		}
	}
	t.pressure = r.pressure
	return !t.moving && now.After(t.retryAt) && (now.Sub(t.since) >= settleTime || r.pressure == stopping)
}

// targetsFor returns the members that may take a connection, or why there is none. The caller holds the lock.
func (r *round) targetsFor(t *tracked, now time.Time) (targets []string, none *Obstacle) {
	var reasons []string
	silent := false
	for _, m := range r.members {
		reply, answered := r.reports[m.QMID]
		switch {
		case !answered:
			reasons, silent = append(reasons, m.Name+" does not answer"), silent || !m.down
		case reply.Closed:
			reasons = append(reasons, m.Name+" is suspended or stopping")
		case !r.reachable(t.Login.Address, reply.URL, m.Machine):
			reasons = append(reasons, m.Name+" is at "+reply.URL+", which this client cannot use")
		case now.Before(t.refusals[m.QMID].until):
			reasons = append(reasons, m.Name+" cannot serve it: "+t.refusals[m.QMID].text)
		default:
			targets = append(targets, m.QMID)
		}
	}
	if len(targets) == 0 && silent {
		t.silentSince = cmp.Or(t.silentSince, now)
	} else {
		t.silentSince = time.Time{}
	}
	if len(targets) > 0 || now.Sub(t.silentSince) < silenceTime {
		return targets, nil
	}
	return nil, &Obstacle{NoTarget, cmp.Or(strings.Join(reasons[:min(len(reasons), 3)], "; "), "no other member takes AMQP clients and balances them")}
}

// offer returns the choices that their targets have accepted.
func (r *round) offer(ctx context.Context, chosen []choice) (taken []choice) {
	offers, moves := make(map[string][]offer), r.moves()
	for _, c := range chosen {
		offers[c.move.To] = append(offers[c.move.To], offer{c.move, c.Client, c.state.Uses})
	}
	targets := slices.DeleteFunc(slices.Clone(r.members), func(m member) bool { return offers[m.QMID] == nil })
	replies := r.ask(ctx, targets, func(m member) request {
		return request{Moves: moves, Offers: fitting(offers[m.QMID]), Accepted: r.reports[m.QMID].Accepted}
	})

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range chosen {
		reply := replies[c.move.To]
		if slices.Contains(reply.Taken, c.ID) {
			c.moving, r.departures[c.ID] = true, &departure{move: c.move, cluster: r.cluster}
			taken = append(taken, c)
			continue
		}
		if text := reply.Refused[c.ID]; text != "" {
			c.refusals[c.move.To] = refusal{text, time.Now().Add(refusalTime)}
		}
		r.wake.Notify() // Another round has newer counts, or another target.
	}
	return taken
}

// fitting returns as many offers as one call has room for. The rest wait for the next round.
func fitting(offers []offer) []offer {
	room := 512 << 10
	for i, o := range offers {
		encoded, _ := json.Marshal(o) // An offer that cannot be encoded fails its call.
		if room -= len(encoded); room < 0 && i > 0 {
			return offers[:i]
		}
	}
	return offers
}

func (r *round) start(c choice) {
	r.mu.Lock()
	defer r.mu.Unlock()
	order := Order{
		Member: c.move.Member, URL: c.move.URL, Checked: c.state,
		Patience: min(firstPatience<<min(c.failures, 10), maxPatience), Urgent: r.pressure >= draining,
	}
	if r.pressure == stopping {
		order.Patience = stopPatience
	}
	ctx, cancel := context.WithCancel(r.tasks.Context())
	c.cancel = cancel
	r.tasks.Go(func(context.Context) {
		defer cancel()
		err := c.Move(ctx, order)
		if err == nil && order.URL != "" {
			r.Logger.Info("moved a connection", "application", c.Application, "connection", c.tag, "to", order.Member)
		}
		r.moveEnded(c, err)
	})
}

func (b *Balancer) moveEnded(c choice, err error) {
	defer b.wake.Notify()
	b.mu.Lock()
	defer b.mu.Unlock()
	placed := c.move.URL != ""
	if err == nil {
		delete(b.connections, c.tracked)
		if placed {
			b.departures[c.ID].left = time.Now()
		}
		return
	}
	if placed {
		delete(b.departures, c.ID)
	}
	c.moving = false
	if why, isObstacle := errors.AsType[*Obstacle](err); isObstacle {
		c.fail(why)
	}
}
