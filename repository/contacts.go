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

	"github.com/ferrymq/ferry/raftfsm"
)

// strayTries is how many absent partial repositories are tried in a round. Any one leads to all that it knows.
const strayTries = 2

// contacts works in rounds to join this member's gossip to that of its seeds, and of members that it has lost.
type contacts struct {
	r       *Repository
	backoff backoff[round]
	// misaddressed is set while the advertised address does not lead here; verified is the pool for which it did.
	misaddressed trouble
	verified     *pool

	mu sync.Mutex
	// hurries counts the requests for a round without delay.
	hurries  uint64
	finished round
	seeds    map[string]seedResult
	// reached holds, for each seed, the group that this member was in when it last reached it.
	reached map[string]raftfsm.Group
}

// round names the circumstances of a round.
type round struct {
	pool    *pool
	seeds   string
	hurries uint64
}

type seedResult struct {
	greeting
	err  error
	pool *pool
}

// holds reports that the seed needs no further attempt for now.
func (s seedResult) holds(w *world) bool {
	return s.QMID != "" && s.pool == w.pool && (w.pool == nil || w.liveness(s.QMID) == Up)
}

// hurry asks for a round without delay. The caller wakes the loops.
func (c *contacts) hurry() (ticket uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hurries++
	return c.hurries
}

// served reports that a round begun after hurry has finished.
func (c *contacts) served(ticket uint64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.finished.hurries >= ticket
}

func (c *contacts) tried(w *world) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return w.own != nil && c.finished.seeds == w.own.seedsKey && c.finished.pool == w.pool && w.own.member() == (w.pool != nil)
}

// reachedAll reports that every seed has been reached since this member entered its group, and remembers each that has.
func (c *contacts) reachedAll(w *world) bool {
	if w.own == nil || w.node == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	reached := map[string]raftfsm.Group{}
	for _, seed := range w.own.seeds {
		if key := seed.key(); c.reached[key] == w.voter.Group || w.pool != nil && c.seeds[key].holds(w) {
			reached[key] = w.voter.Group
		}
	}
	c.reached = reached
	return !slices.ContainsFunc(w.own.seeds, func(seed Seed) bool { return reached[seed.key()] != w.voter.Group })
}

func (c *contacts) reachedSeeds() map[string]raftfsm.Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reached // Replaced, never modified.
}

func (c *contacts) result(seed Seed) seedResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.seeds[seed.key()]
}

func (c *contacts) step(w *world) time.Duration {
	if w.own == nil {
		return idle
	}
	c.mu.Lock()
	this := round{pool: w.pool, seeds: w.own.seedsKey, hurries: c.hurries}
	c.mu.Unlock()
	began := c.backoff.next.Add(-c.backoff.pause)
	if wait := c.backoff.remaining(this); wait > 0 {
		return wait
	}
	// However often it is hurried, the far side gets a rest.
	if !sleep(c.r.tasks.ctx, time.Until(began.Add(firstRetry))) {
		return idle
	}
	c.visit(w)
	c.mu.Lock()
	news := c.finished != this
	c.finished = this
	maps.DeleteFunc(c.seeds, func(key string, _ seedResult) bool {
		return !slices.ContainsFunc(w.own.seeds, func(seed Seed) bool { return seed.key() == key })
	})
	c.mu.Unlock()
	if news {
		c.r.gather()
	}
	return c.backoff.attempted(c.r.settings.RetryInterval)
}

// visit is one round.
func (c *contacts) visit(w *world) {
	var visits sync.WaitGroup
	for _, seed := range w.own.seeds {
		if !c.result(seed).holds(w) {
			visits.Go(func() { c.trySeed(w, seed) })
		}
	}
	if w.pool == nil {
		visits.Wait()
		return
	}
	if c.verified != w.pool && w.own.member() {
		visits.Go(func() { c.checkAddress(w) })
	}
	for _, address := range c.absentees(w) {
		visits.Go(func() { _ = w.pool.Join(address) }) // That an absent member is absent is no news.
	}
	visits.Wait()
	// Those met at second hand would otherwise hear of this member only by datagram.
	for _, p := range c.r.world.Load().processes {
		if p.Up && !slices.ContainsFunc(w.processes, func(before peer) bool { return before.Up && before.Run == p.Run }) {
			c.r.tasks.start(func() { w.pool.Tell(c.r.tasks.ctx, nil) })
			break
		}
	}
}

// absentees returns the addresses of the full repositories that are not up, and of a few other such members.
func (c *contacts) absentees(w *world) []string {
	known := map[string]bool{} // by QMID: whether it is a full repository
	addresses := map[string]string{}
	var fulls, strays []string
	if w.own.full {
		fulls = slices.Collect(maps.Values(w.own.Instances))
	}
	for _, l := range c.r.view.knownMembers() {
		if w.liveness(l.QMID) != Up {
			d := decode[details](l.Member.Data)
			known[l.QMID], addresses[l.QMID] = l.Full, d.address()
			if l.Full {
				fulls = slices.AppendSeq(fulls, maps.Values(d.Instances))
			}
		}
	}
	occupied := map[string]bool{c.r.ownAddress(w.own): true, "": true}
	for _, p := range w.processes {
		occupied[p.Address] = occupied[p.Address] || p.Up
	}
	for qmid, p := range w.peers {
		switch {
		case p.Up:
		case p.Left && !known[qmid]: // It will come back by itself.
			delete(addresses, qmid)
		default:
			addresses[qmid] = p.Address
		}
	}
	fulls = slices.DeleteFunc(fulls, func(address string) bool { return occupied[address] })
	for qmid, address := range addresses {
		switch {
		case occupied[address] || slices.Contains(fulls, address):
		case known[qmid]:
			fulls = append(fulls, address)
		default:
			strays = append(strays, address)
		}
	}
	rand.Shuffle(len(strays), func(i, j int) { strays[i], strays[j] = strays[j], strays[i] })
	return append(fulls, strays[:min(len(strays), strayTries)]...)
}

func (c *contacts) trySeed(w *world, seed Seed) {
	result := seedResult{pool: w.pool, err: errors.New("it has no address; set CONNAME")}
	var failures []string
	for _, address := range seed.Addresses {
		result.greeting, result.err = c.greet(w, seed.Channel, address)
		if result.err == nil {
			break
		}
		failures = append(failures, result.err.Error())
		result.err = errors.New(strings.Join(failures, "; "))
	}
	if c.r.tasks.ctx.Err() != nil {
		return
	}
	c.mu.Lock()
	before := c.seeds[seed.key()]
	if c.seeds == nil {
		c.seeds = map[string]seedResult{}
	}
	c.seeds[seed.key()] = result
	c.mu.Unlock()
	if result.err == nil {
		c.r.gather()
	} else if before.err == nil {
		c.r.log.Warn("cannot reach a seed, and will keep trying", "channel", seed.Channel, "error", result.err)
	}
}

// greet checks that the right member is at address, and joins its gossip.
func (c *contacts) greet(w *world, channel, address string) (greeting, error) {
	hello, err := c.r.hello(c.r.tasks.ctx, address)
	switch {
	case err != nil:
	case len(hello.Receivers) == 0:
		err = fmt.Errorf("%s at %s has no CLUSRCVR channel in cluster %s yet, or has left: define one there, or point this CLUSSDR or seed at another member", hello.Name, address, c.r.config.Cluster)
	case channel != "" && !slices.Contains(hello.Receivers, channel):
		err = fmt.Errorf("%s at %s has no CLUSRCVR channel named %s; it has %s. A CLUSSDR must bear the name of its partner's CLUSRCVR",
			hello.Name, address, channel, strings.Join(hello.Receivers, ", "))
	case hello.QMID != w.qmid && w.pool != nil:
		if err = w.pool.Join(address); err != nil {
			// memberlist's wording runs to several lines.
			c.r.log.Debug("cannot join a seed's gossip", "error", err)
			err = fmt.Errorf("%s at %s answers, but does not gossip yet", hello.Name, address)
		}
	}
	if err != nil {
		return greeting{}, err
	}
	return hello, nil
}

func (r *Repository) hello(ctx context.Context, address string) (greeting, error) {
	answer, err := r.call(ctx, address, r.signed(request{Hello: true, Process: r.sentry.self}))
	return answer.Greeting, err
}

// checkAddress calls this member at the address that it gives to the others.
func (c *contacts) checkAddress(w *world) {
	address := c.r.ownAddress(w.own)
	hello, err := c.r.hello(c.r.tasks.ctx, address)
	if c.r.sentry.isTwin(hello) {
		c.r.sentry.giveWay(hello, address)
		return
	}
	if err == nil && hello.QMID != w.qmid {
		err = fmt.Errorf("%s is the address of %s", address, cmp.Or(hello.Name, "something else"))
	}
	doing := fmt.Sprintf("this queue manager listens on %s and cannot reach itself at the CONNAME of its CLUSRCVR, so others may not either", c.r.config.Mux.Addr())
	if !c.misaddressed.set(c.r.log, doing, err) {
		c.verified = w.pool
	}
}
