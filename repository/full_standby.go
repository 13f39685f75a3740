package repository

import (
	"errors"
	"slices"
)

// NeedsStandbys reports whether a stored state is that of a replicated queue manager that is a full repository.
// Each instance of such a queue manager is a voter.
func NeedsStandbys(stored []byte) bool {
	state, err := parseOwnState(stored)
	return err == nil && state.Full
}

// StoredReceivers returns the names of the cluster receivers that a replicated queue manager has published.
func StoredReceivers(stored []byte) []string {
	state, _ := parseOwnState(stored) // OpenStandby and Follow report a state that cannot be read.
	return decode[memberRecord]([]byte(state.Record)).channels()
}

// OpenStandby is Open for an instance that is not active. It votes and answers look-ups, and publishes nothing.
// It needs no StoreState and no Declare: it goes by the state that the active instance has stored, and then by Follow.
func OpenStandby(config Config, stored []byte) (*Repository, error) {
	config.StoredState, config.standby = stored, true
	config.StoreState = func([]byte) error { return errors.New("only the active instance publishes") }
	r, err := Open(config)
	if err == nil {
		r.declareAsStored()
	}
	return r, err
}

// Follow gives a standby the bytes that the active instance has stored last.
func (r *Repository) Follow(stored []byte) error {
	state, err := parseOwnState(stored)
	if err == nil && !slices.Equal(encode(state), encode(r.ownState.read())) {
		r.ownState.current.Store(&state)
		r.declareAsStored()
	}
	return err
}

func (r *Repository) declareAsStored() {
	state := r.ownState.read()
	r.Declare(Declaration{Full: state.Full, Receivers: decode[memberRecord]([]byte(state.Record)).Receivers})
}
