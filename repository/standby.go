package repository

import (
	"errors"
	"slices"

	"github.com/ferrymq/ferry/raftfsm"
)

// NeedsStandbys reports whether a ledger's bytes are those of a replicated queue manager that is a full repository.
func NeedsStandbys(state []byte) bool {
	a, err := parseAccount(state)
	return err == nil && a.Full
}

// IsListed reports whether a ledger's bytes are those of a queue manager that the cluster may still list. Its
// repository must be opened even if it has no definitions left, so that it withdraws.
func IsListed(state []byte) bool {
	a, err := parseAccount(state)
	return err == nil && a.Address != ""
}

// OpenStandby is Open for an instance that is not active. It votes and answers look-ups, and publishes nothing.
// In place of config.Ledger and Declare it has state, the bytes of the active instance's ledger, and then Follow.
func OpenStandby(config Config, state []byte) (*Repository, error) {
	config.Ledger, config.standby = readOnly(state), true
	r, err := Open(config)
	if err == nil {
		r.understudy()
	}
	return r, err
}

// Follow gives a standby the ledger as it is now.
func (r *Repository) Follow(state []byte) error {
	a, err := parseAccount(state)
	if err == nil && !slices.Equal(encode(a), encode(r.ledger.read())) {
		r.ledger.current.Store(&a)
		r.understudy()
	}
	return err
}

func (r *Repository) understudy() {
	a := r.ledger.read()
	r.Declare(Declaration{Full: a.Full, Receivers: decode[details]([]byte(a.Record)).Receivers})
}

type readOnly []byte

func (state readOnly) Load() []byte { return state }
func (readOnly) Store([]byte) error { return errors.New("only the active instance publishes") }

// ownAddress is where the others reach this process, or "" unless the queue manager is a member.
func (r *Repository) ownAddress(own *ownSet) string {
	if own.member() && r.config.Instance != "" {
		return r.config.Instances[r.config.Instance]
	}
	return own.address()
}

// keeper returns the process that gossip knows for a voter's instance.
func (w *world) keeper(id raftfsm.VoterID) (keeper peer, heard bool) {
	for _, p := range w.processes {
		if p.Member == id.QMID() && p.Up && p.State.Voter == id.Suffix() {
			return p, true
		} else if p.Member == id.QMID() && p.Instance == id.Instance() {
			keeper, heard = p, true
		}
	}
	return keeper, heard
}

// detailsOf gives what the own Raft stores have on a member, whether or not they count as a replica.
func (w *world) detailsOf(qmid string) (d details, listed bool) {
	if w.node != nil {
		if owner := w.node.State().Owners[qmid]; owner != nil && owner.Member != nil {
			return decode[details](owner.Member.Data), true
		}
	}
	return d, false
}

// isOrphan reports that a voter's queue manager has no such instance any more. One from before it was replicated is
// an orphan only once it has stopped, since it gives up its own vote.
func (w *world) isOrphan(id raftfsm.VoterID) bool {
	d, listed := w.detailsOf(id.QMID())
	if id.QMID() == w.qmid && w.own.member() {
		d, listed = w.own.details, true
	}
	_, named := d.Instances[id.Instance()]
	return listed && !named && (id.Instance() != "" || len(d.Instances) > 0) && !w.running(id)
}

// rename replaces Raft stores that were made before the queue manager was replicated, or under another instance's name.
func (s *steward) rename(w *world) error {
	if len(w.voter.Servers) == 1 {
		return s.nextEpoch(w)
	} else if _, err := s.r.submit(s.r.tasks.ctx, w, request{Leave: w.voter.ID}); err != nil {
		return err
	}
	return s.erase("they bear the name of another instance")
}
