package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

// publisher is the loop that sends this member's records (its cluster receivers and cluster objects, as last declared)
// to the full repositories. It sends them again when they change, when the newest Raft group lacks them, and every Republish.
// member_hold.go has what it does while the group has no quorum.
type publisher struct {
	*env
	tracker  *tracker
	ownState *ownStateStore
	view     *view
	client   *client
	overlay  *overlayStore
	members  *memberRecorder

	// Other goroutines use these.
	lastPublication atomic.Pointer[publication]     // nil until a full repository has answered
	done            atomic.Pointer[publishProgress] // what Flush waits for
	rechecks        atomic.Uint64                   // counts the calls of recheck
	restored        atomic.Bool                     // the group has proved to be ahead of the stored state

	backoff   backoff
	refreshes uint64 // the calls of Refresh that have been acted on
	// reported is the progress last passed to report, and reportEnded is closed once that is in done.
	reported    publishProgress
	reportEnded chan struct{}
}

// publication is a set of records that the full repositories have accepted, or have refused because of a ban.
type publication struct {
	records  *ownRecords
	version  raftfsm.Version
	at       position
	when     time.Time
	rechecks uint64
	holders  []string // the runs of the replicas that serve the set ahead of Raft; empty once it is committed
}

// held reports that the set is served, but not known to be committed. p may be nil.
func (p *publication) held() bool { return p != nil && len(p.holders) > 0 }

// canAdvance reports that a held set could now be committed, or be given to another replica.
func (p *publication) canAdvance(snap *snapshot) bool {
	lacksIt := func(full peer) bool { return !slices.Contains(p.holders, full.Run) }
	return p.held() && (snap.mayCommit() || slices.ContainsFunc(snap.replicas(), lacksIt))
}

// stranded reports that the set's commit is in no replica that can be reached, and that those cannot catch up.
func (p *publication) stranded(snap *snapshot) bool {
	return !p.held() && p.at.after(snap.newest) && !snap.mayCommit()
}

// publishProgress is how the last attempt to publish a generation of the declaration ended.
type publishProgress struct {
	generation uint64
	err        error
}

func (p *publisher) progress() publishProgress { return *cmp.Or(p.done.Load(), &publishProgress{}) }

// recheck makes the publisher ask the group again whether it has this member's records.
func (p *publisher) recheck() {
	p.rechecks.Add(1)
	p.tracker.changed.Notify()
}

// accepted reports that the newest group has committed the present declaration.
func (p *publisher) accepted(snap *snapshot) bool {
	if p.config.standby {
		return true // The active instance publishes for it.
	}
	last := p.lastPublication.Load()
	inNewestGroup := last != nil && !last.held() && last.at.Group == snap.newest.Group
	return inNewestGroup && snap.ban == nil && last.records.digest == snap.declared.digest
}

// unpublished counts the records that no full repository is known to have.
func (p *publisher) unpublished(snap *snapshot) int {
	if snap.declared == nil || p.nothingToPublish(snap) || p.ownState.read().Published == snap.declared.digest {
		return 0
	}
	if last := p.lastPublication.Load(); last != nil && snap.ban == nil {
		return snap.declared.countChanges(last.records)
	}
	return snap.declared.countChanges(nil)
}

// uncommitted reports that full repositories serve changes of this member's that Raft is not known to have.
func (p *publisher) uncommitted() bool {
	last, state := p.lastPublication.Load(), p.ownState.read()
	return last.held() && state.Address != "" && state.Published != last.records.digest
}

// nothingToPublish reports that the queue manager is no member, and has no withdrawal to publish.
func (p *publisher) nothingToPublish(snap *snapshot) bool {
	return !snap.declared.isMember() && p.ownState.read().Address == ""
}

func (p *publisher) step(snap *snapshot) time.Duration {
	if snap.declared == nil {
		return idle
	}
	pause := p.publishIfDue(snap)
	return min(pause, p.members.step(snap))
}

func (p *publisher) publishIfDue(snap *snapshot) time.Duration {
	if !p.isDue(snap) {
		p.setPending(snap, nil)
		p.report(snap, nil, p.finishWithdrawal(snap))
		return min(idle, p.settings.Republish/20)
	}
	if snap.noDirectory() && snap.forming() {
		return idle
	}
	if wait := p.backoff.remaining(snap.declared.generation, snap.newest.Group, snap.raft.Leader, snap.mayCommit(), snap.seedsTriedOnce, len(snap.replicaPeers)); wait > 0 {
		return wait
	}
	change, err := p.publish(snap)
	p.setPending(snap, err)
	pause := p.backoff.attempted(p.settings.RetryInterval)
	if err != nil {
		p.report(snap, nil, err)
		return pause
	}
	p.tracker.refresh()
	if ban := p.ownState.read().Ban; ban != nil {
		err = p.banError(ban)
		p.log.Error(err.Error())
	}
	p.report(snap, change, err)
	return 0
}

// isDue reports that the group may lack the present declaration, or that it is time to renew it.
func (p *publisher) isDue(snap *snapshot) bool {
	last, digest := p.lastPublication.Load(), snap.declared.digest
	switch {
	case snap.declared.refreshes != p.refreshes:
		return true
	case p.nothingToPublish(snap):
		return false
	case last == nil || last.records.digest != digest || last.rechecks != p.rechecks.Load(),
		last.canAdvance(snap), last.stranded(snap),
		p.ownState.read().Digest != digest, // Another set was sent since, and may have been applied.
		snap.newest.Group != last.at.Group && snap.newest != position{},
		time.Since(last.when) >= p.settings.Republish:
		return true
	}
	status, at := p.view.ownStatus()
	changedInDirectory := at.covers(last.at) && status.Digest != digest
	return changedInDirectory && snap.ban == nil
}

// setPending tells the full repositories, through gossip, whether an attempt has left the group without this member's changes.
func (p *publisher) setPending(snap *snapshot, err error) {
	noGroup := errors.Is(err, ErrNoQuorum) || errors.Is(err, ErrNoRepository) || p.uncommitted()
	pending := noGroup && snap.ban == nil && p.ownState.read().Published != snap.declared.digest
	if p.tracker.inputs.pending.Swap(pending) != pending {
		p.tracker.refresh()
	}
}

// finishWithdrawal runs when nothing is due, and returns the error for Flush. It completes a withdrawal once the Raft stores are
// gone, by forgetting the address at which the member gossips.
func (p *publisher) finishWithdrawal(snap *snapshot) error {
	if snap.declared.isMember() && snap.ban != nil {
		return p.banError(snap.ban)
	}
	withdrawn := !snap.declared.isMember() && snap.raftNode == nil
	if state := p.ownState.read(); withdrawn && state.Address != "" {
		state.Address = ""
		if err := p.ownState.write(state); err != nil {
			return err
		}
		p.tracker.changed.Notify()
	}
	return nil
}

// report tells the live members of a change, and then lets Flush return. It works in the background, so that a silent
// member does not delay the next publication. Reports end in the order in which they began.
func (p *publisher) report(snap *snapshot, change *notice, err error) {
	next := publishProgress{snap.declared.generation, err}
	if change == nil && next.generation == p.reported.generation && fmt.Sprint(err) == fmt.Sprint(p.reported.err) {
		return
	}
	previous, ended := p.reportEnded, make(chan struct{})
	p.reported, p.reportEnded = next, ended
	p.tasks.Go(func(context.Context) {
		defer close(ended)
		p.tracker.broadcast(change)
		if previous != nil {
			<-previous
		}
		p.done.Store(&next)
		p.tracker.changed.Notify()
	})
}

// publish sends the declaration to the full repositories, and returns a notice if the directory changed.
func (p *publisher) publish(snap *snapshot) (*notice, error) {
	own, rechecks := snap.declared, p.rechecks.Load()
	if err := p.applyRefresh(own); err != nil || p.nothingToPublish(snap) {
		return nil, err
	}
	if own.size > maxOwnBytes {
		return nil, fmt.Errorf("this member's %d cluster objects take %d bytes, over the limit of %d; advertise fewer", len(own.objects), own.size, maxOwnBytes)
	}
	if snap.noDirectory() {
		return nil, p.noRepositoryError(snap)
	}
	// After a restart the group most likely has this very set, and an empty change finds out.
	base := own
	if last := p.lastPublication.Load(); last != nil {
		base = last.records
	}
	// Three attempts are enough. After WrongBase the whole set is sent, and after Behind a new incarnation is used, so
	// neither refusal should come twice.
	for range 3 {
		if err := p.storeVersion(own); err != nil {
			return nil, err
		}
		answer, err := p.deliver(snap, base)
		if err != nil {
			return nil, err
		}
		base = nil
		switch answer.Refusal {
		case raftfsm.WrongBase:
		case raftfsm.Behind:
			p.log.Warn("the cluster holds later records of this queue manager than its own journal, as after a restore; replacing them")
			state := p.ownState.read()
			state.Version = raftfsm.Version{Incarnation: answer.Owner.Version.Incarnation + 1}
			if err := p.ownState.write(state); err != nil {
				return nil, err
			}
			p.restored.Store(true)
		default:
			at := position{snap.newest.Group, answer.Index}
			return p.record(&publication{records: own, at: at, when: time.Now(), rechecks: rechecks, holders: answer.holders}, answer.Outcome)
		}
	}
	return nil, errors.New("another queue manager is publishing under this one's QMID; stop the copy")
}

// record stores how a publication ended, and returns the notice for it, if the members need one.
func (p *publisher) record(next *publication, outcome raftfsm.Outcome) (*notice, error) {
	own, state, last := next.records, p.ownState.read(), p.lastPublication.Load()
	next.version = state.Version
	change := noticeOf(next.at.Group, outcome)
	switch {
	case outcome.Refusal == raftfsm.Banned:
		state.Ban, state.Published = outcome.Owner.Ban, ""
	case next.held():
		if last == nil && state.Published != own.digest || last != nil && last.version != next.version {
			change = &notice{At: next.at, Owner: p.config.QMID, Version: next.version}
		}
		state.Ban = nil
	default:
		if change == nil && state.Published != own.digest {
			// An earlier attempt was applied, though its answer was lost, so nobody has been told.
			change = &notice{At: next.at}
		}
		state.Ban, state.Published, state.Full, state.Record = nil, own.digest, false, ""
		if p.config.Instance != "" {
			state.Full, state.Record = own.full && own.isMember(), string(own.record)
		}
	}
	if err := p.ownState.write(state); err != nil {
		return nil, err
	}
	p.lastPublication.Store(next)
	return change, nil
}

// applyRefresh takes a new incarnation, above any banned one, if Refresh has been called.
func (p *publisher) applyRefresh(own *ownRecords) error {
	if own.refreshes == p.refreshes {
		return nil
	}
	state := p.ownState.read()
	if state.Ban != nil {
		state.Version.Incarnation = max(state.Version.Incarnation, state.Ban.Incarnation)
	}
	state.Version.Incarnation++
	if err := p.ownState.write(state); err != nil {
		return err
	}
	p.refreshes = own.refreshes
	p.lastPublication.Store(nil)
	return nil
}

// storeVersion gives a declaration its version, which must be durable before it is sent.
func (p *publisher) storeVersion(own *ownRecords) error {
	state := p.ownState.read()
	if state.Digest != own.digest {
		state.Version.Counter++
		state.Digest = own.digest
	}
	if own.isMember() {
		state.Address = own.address()
	}
	return p.ownState.write(state)
}
