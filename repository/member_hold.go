package repository

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/raftfsm"
)

// This file is how the publisher delivers a change: to the Raft group or, without a quorum, to each full repository
// that it can reach, which holds it in its overlay.

// ownReplica stands for this process's replica where the others are named by their runs.
const ownReplica = ""

// delivery is the answer to a change. Unless the outcome is a refusal, either the group has committed it, or holders serve it.
type delivery struct {
	raftfsm.Outcome
	holders []string // the runs of the replicas that serve it ahead of Raft
}

// deliver sends the change from base to the declaration, under the stored version.
func (p *publisher) deliver(snap *snapshot, base *ownRecords) (delivery, error) {
	ctx := p.tasks.Context()
	if snap.mayCommit() {
		p.tracker.awaitCommitOf(ctx, snap.qmid)
		outcome, err := p.client.submit(ctx, snap.holdersFirst(), request{Publish: p.changeFrom(snap, base)})
		// Until the seeds have been tried, the quorum may only seem to be missing.
		if !errors.Is(err, ErrNoQuorum) || !snap.seedsTriedOnce {
			return delivery{Outcome: outcome}, err
		}
	}
	// Only the group can say that a ban has ended. A full repository may merely not know of it.
	if state := p.ownState.read(); state.Ban != nil && state.Version.Incarnation <= state.Ban.Incarnation {
		return delivery{Outcome: raftfsm.Outcome{Refusal: raftfsm.Banned, Owner: raftfsm.OwnerStatus{Ban: state.Ban}}}, nil
	}
	return p.holdEverywhere(snap, base)
}

func (p *publisher) changeFrom(snap *snapshot, base *ownRecords) *raftfsm.Publish {
	change := snap.declared.changeFrom(base)
	change.QMID, change.Name, change.Version = p.config.QMID, p.config.Name, p.ownState.read().Version
	return change
}

// holdEverywhere succeeds if any replica takes the change, and none refuses it.
func (p *publisher) holdEverywhere(snap *snapshot, base *ownRecords) (held delivery, err error) {
	replicas := snap.replicas()
	outcomes, failures := make([]raftfsm.Outcome, len(replicas)), make([]error, len(replicas))
	var calls sync.WaitGroup
	for i, full := range replicas {
		calls.Go(func() {
			outcomes[i], failures[i] = p.holdAt(snap, full, base)
			if outcomes[i].Refusal == raftfsm.WrongBase {
				outcomes[i], failures[i] = p.holdAt(snap, full, nil)
			}
		})
	}
	calls.Wait()
	for i, outcome := range outcomes {
		switch {
		case failures[i] != nil:
			err = failures[i]
		case outcome.Refusal != "":
			return delivery{Outcome: outcome}, nil
		default:
			held.Outcome, held.holders = outcome, append(held.holders, replicas[i].Run)
		}
	}
	switch {
	case len(held.holders) > 0:
		return held, nil
	case isRefusal(err) || isBlockedError(err):
		return held, err
	}
	return held, fmt.Errorf("cluster %s: %w, and none can hold the change meanwhile: %w", p.config.Cluster, ErrNoQuorum, err)
}

func (p *publisher) holdAt(snap *snapshot, full peer, base *ownRecords) (raftfsm.Outcome, error) {
	req := p.client.fromSelf(request{Hold: true, Group: snap.newest.Group, Publish: p.changeFrom(snap, base)})
	if full.Run == ownReplica {
		return p.overlay.hold(req)
	}
	answer, err := p.client.call(p.tasks.Context(), full.Address, req)
	return answer.Outcome, err
}

// replicas returns replicaPeers, and a peer whose run is ownReplica if this process has one too.
func (s *snapshot) replicas() []peer {
	if s.replica == nil {
		return s.replicaPeers
	}
	return append([]peer{{Run: ownReplica}}, s.replicaPeers...)
}

// holdersFirst returns a copy in which the replicas that may have an overlay come first, since they commit that
// before they pass a change on.
func (s *snapshot) holdersFirst() *snapshot {
	var holders, others []peer
	for _, full := range s.replicaPeers {
		if full.State.Pending {
			holders = append(holders, full)
		} else {
			others = append(others, full)
		}
	}
	sorted := *s
	sorted.replicaPeers = slices.Concat(holders, others)
	return &sorted
}
