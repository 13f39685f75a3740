package repository

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// publisher keeps the newest group's copy of this member's records equal to the declaration.
type publisher struct {
	r *Repository
	// doubts counts the hints that the group no longer holds what it once accepted.
	doubts atomic.Uint64
	// restored is set on finding the group ahead of the ledger.
	restored atomic.Bool
	// held is set while there are changes that no group can take.
	held    atomic.Bool
	receipt atomic.Pointer[receipt]

	// recorded is the position whose members the ledger lists.
	recorded position
	listing  backoff[position]

	backoff   backoff[attempt]
	refreshes uint64
	// posted is the last progress handed to finish, and told is closed once that is visible.
	posted progress
	told   chan struct{}

	mu   sync.Mutex
	done progress
}

// receipt records a group's last verdict on a set: accepted, or refused under a ban.
type receipt struct {
	set    *ownSet
	at     position
	when   time.Time
	doubts uint64
}

// progress is how the last attempt for a generation of the declaration ended.
type progress struct {
	generation uint64
	err        error
}

// attempt names the circumstances of an attempt.
type attempt struct {
	generation uint64
	group      raftfsm.Group
	leader     raftfsm.VoterID
	sources    int
}

func (p *publisher) progress() progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.done
}

// doubt makes the publisher check its records with the group.
func (p *publisher) doubt() {
	p.doubts.Add(1)
	p.r.changed.fire()
}

// accepted reports that the newest group has the present declaration.
func (p *publisher) accepted(w *world) bool {
	last := p.receipt.Load()
	return p.r.config.standby || last != nil && w.ban == nil && last.at.Group == w.newest.Group && last.set.digest == w.own.digest
}

func (p *publisher) step(w *world) time.Duration {
	if w.own == nil {
		return idle
	}
	pause := p.keepPublished(w)
	if wait := p.listing.remaining(w.presence.At); wait > 0 {
		return min(pause, wait)
	}
	if err := p.recordMembers(w); err != nil {
		p.r.log.Debug("cannot record the cluster's members", "error", err)
		return min(pause, p.listing.attempted(p.r.settings.RetryInterval))
	}
	return pause
}

// hold tells the full repositories, through gossip, whether they lack changes of this member.
func (p *publisher) hold(w *world, err error) {
	held := (errors.Is(err, ErrNoQuorum) || errors.Is(err, ErrNoRepository)) && w.ban == nil && p.r.ledger.read().Published != w.own.digest
	if p.held.Swap(held) != held {
		p.r.gather()
	}
}

func (p *publisher) keepPublished(w *world) time.Duration {
	r := p.r
	if !p.due(w) {
		p.hold(w, nil)
		p.finish(w, nil, p.rest(w))
		return min(idle, r.settings.Republish/20)
	}
	if w.replica == nil && len(w.sources) == 0 && w.forming() {
		return idle
	}
	if wait := p.backoff.remaining(attempt{w.own.generation, w.newest.Group, w.voter.Leader, len(w.sources)}); wait > 0 {
		return wait
	}
	change, err := p.publish(w)
	p.hold(w, err)
	if err != nil {
		p.finish(w, nil, err)
		return p.backoff.attempted(r.settings.RetryInterval)
	}
	p.backoff.attempted(r.settings.RetryInterval)
	r.gather()
	if ban := r.ledger.read().Ban; ban != nil {
		err = r.banError(ban)
		r.log.Error(err.Error())
	}
	p.finish(w, change, err)
	return 0
}

func (p *publisher) due(w *world) bool {
	last := p.receipt.Load()
	switch {
	case w.own.refreshes != p.refreshes:
		return true
	case !w.own.member() && p.r.ledger.read().Address == "":
		return false
	case last == nil || last.set.digest != w.own.digest || last.doubts != p.doubts.Load():
		return true
	case p.r.ledger.read().Digest != w.own.digest: // Another set was sent since, and may have been applied.
		return true
	case w.newest.Group != last.at.Group && w.newest != position{}, time.Since(last.when) >= p.r.settings.Republish:
		return true
	}
	standing, at := p.r.view.standing()
	return w.ban == nil && at.covers(last.at) && standing.Digest != w.own.digest
}

// rest ends a withdrawal once nothing needs gossip any more, and returns what Flush should.
func (p *publisher) rest(w *world) error {
	if a := p.r.ledger.read(); !w.own.member() {
		if a.Address == "" || w.node != nil {
			return nil
		}
		a.Address = ""
		if err := p.r.ledger.write(a); err != nil {
			return err
		}
		p.r.changed.fire()
		return nil
	}
	if w.ban != nil {
		return p.r.banError(w.ban)
	}
	return nil
}

// finish tells the live members of a change, and then lets Flush return. It does so in the background, so that a
// silent member does not hold up the next publication, and in order.
func (p *publisher) finish(w *world, change *notice, err error) {
	next := progress{w.own.generation, err}
	if change == nil && next.generation == p.posted.generation && fmt.Sprint(err) == fmt.Sprint(p.posted.err) {
		return
	}
	earlier, told := p.told, make(chan struct{})
	p.posted, p.told = next, told
	p.r.tasks.start(func() {
		defer close(told)
		if change != nil {
			p.r.broadcast(p.r.tasks.ctx, *change)
		} else if p.held.Load() && w.pool != nil {
			w.pool.Tell(p.r.tasks.ctx, nil)
		}
		if earlier != nil {
			<-earlier
		}
		p.mu.Lock()
		p.done = next
		p.mu.Unlock()
		p.r.changed.fire()
	})
}

// publish gets the group's verdict on the declaration, and returns a notice if the directory changed.
func (p *publisher) publish(w *world) (*notice, error) {
	r, own, doubts := p.r, w.own, p.doubts.Load()
	if err := p.refresh(w); err != nil || !own.member() && r.ledger.read().Address == "" {
		return nil, err
	}
	if own.size > maxOwnBytes {
		return nil, fmt.Errorf("this member's %d cluster objects take %d bytes, over the limit of %d; advertise fewer", len(own.objects), own.size, maxOwnBytes)
	}
	if w.replica == nil && len(w.sources) == 0 {
		return nil, r.nobodyToAsk(w)
	}
	// After a restart the group most likely has this very set, and an empty change finds out.
	base := own
	if last := p.receipt.Load(); last != nil {
		base = last.set
	}
	// Each refusal is met once: a wrong base by the whole set, and a later version by a new incarnation.
	for range 3 {
		outcome, err := p.send(w, base)
		if err != nil {
			return nil, err
		}
		a := r.ledger.read()
		change := noticeOf(w.newest.Group, outcome)
		switch outcome.Refusal {
		case raftfsm.WrongBase:
			base = nil
			continue
		case raftfsm.Behind:
			r.log.Warn("the cluster holds later records of this queue manager than its own journal, as after a restore; replacing them")
			a.Version = raftfsm.Version{Incarnation: outcome.Standing.Version.Incarnation + 1}
			if err := r.ledger.write(a); err != nil {
				return nil, err
			}
			p.restored.Store(true)
			base = nil
			continue
		case raftfsm.Banned:
			a.Ban, a.Published = outcome.Standing.Ban, ""
		default:
			if change == nil && a.Published != own.digest {
				// An earlier attempt was applied, though its answer was lost; nobody has been told.
				change = &notice{At: position{w.newest.Group, outcome.Index}}
			}
			a.Ban, a.Published, a.Full, a.Record = nil, own.digest, false, ""
			if r.config.Instance != "" {
				a.Full, a.Record = own.full && own.member(), string(own.record)
			}
		}
		if err := r.ledger.write(a); err != nil {
			return nil, err
		}
		p.receipt.Store(&receipt{set: own, at: position{w.newest.Group, outcome.Index}, when: time.Now(), doubts: doubts})
		return change, nil
	}
	return nil, errors.New("another queue manager is publishing under this one's QMID; stop the copy")
}

// refresh takes a new incarnation if Refresh has been called.
func (p *publisher) refresh(w *world) error {
	if w.own.refreshes == p.refreshes {
		return nil
	}
	a := p.r.ledger.read()
	if a.Ban != nil {
		a.Version.Incarnation = max(a.Version.Incarnation, a.Ban.Incarnation)
	}
	a.Version.Incarnation++
	if err := p.r.ledger.write(a); err != nil {
		return err
	}
	p.refreshes = w.own.refreshes
	p.receipt.Store(nil)
	return nil
}

// send publishes the change from base, under a version that the ledger already holds.
func (p *publisher) send(w *world, base *ownSet) (raftfsm.Outcome, error) {
	r := p.r
	a := r.ledger.read()
	if a.Digest != w.own.digest {
		a.Version.Counter++
		a.Digest = w.own.digest
	}
	if w.own.member() {
		a.Address = w.own.address()
	}
	if err := r.ledger.write(a); err != nil {
		return raftfsm.Outcome{}, err
	}
	change := w.own.since(base)
	change.QMID, change.Name, change.Version = r.config.QMID, r.config.Name, a.Version
	return r.submit(r.tasks.ctx, w, request{Publish: change})
}

// unpublished counts the records that the group is not known to have.
func (p *publisher) unpublished(w *world) int {
	a := p.r.ledger.read()
	if w.own == nil || !w.own.member() && a.Address == "" || a.Published == w.own.digest {
		return 0
	}
	if last := p.receipt.Load(); last != nil && w.ban == nil {
		return w.own.differences(last.set)
	}
	return w.own.differences(nil)
}

func noticeOf(group raftfsm.Group, outcome raftfsm.Outcome) *notice {
	if outcome.Index == outcome.From {
		return nil
	}
	return &notice{At: position{group, outcome.Index}, From: outcome.From, Names: outcome.Names}
}
