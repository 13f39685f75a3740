package repository

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/ferrymq/ferry/raftfsm"
)

const ownStateFormat = 1

// ownState is what a member must remember over a restart about its own publications. Config.StoreState keeps it, as JSON.
type ownState struct {
	Format int `json:"format"`
	// Version is stored, with the Digest of its set of records, before it is first sent.
	Version raftfsm.Version `json:"version"`
	Digest  string          `json:"digest,omitempty"`
	// Published is the digest that a group last accepted.
	Published string `json:"published,omitempty"`
	// Address is the one last advertised. It outlives the last receiver until the withdrawal has been published.
	Address string       `json:"address,omitempty"`
	Ban     *raftfsm.Ban `json:"ban,omitempty"` // set while this member is removed by force
	// Full and Record are the published role and memberRecord. Only a replicated queue manager has them, for its standbys.
	Full   bool   `json:"full,omitempty"`
	Record string `json:"record,omitempty"`
	// KnownMembers is a full repository's list of the members, for use if the directory is lost. It is replaced, never modified.
	KnownMembers *memberList `json:"listed,omitempty"`
}

func parseOwnState(data []byte) (ownState, error) {
	state := ownState{Format: ownStateFormat, Version: raftfsm.Version{Incarnation: 1}}
	if len(data) == 0 {
		return state, nil
	}
	if err := json.Unmarshal(data, &state); state.Format > ownStateFormat {
		return state, fmt.Errorf("this member's stored state has format %d, from a newer Ferry; run that version or a later one", state.Format)
	} else if err != nil {
		return state, fmt.Errorf("this member's stored state is malformed: %w", err)
	}
	return state, nil
}

// IsListed reports whether a stored state is that of a queue manager that the cluster may still list. Its
// repository must be opened even if it has no definitions left, so that it withdraws.
func IsListed(stored []byte) bool {
	state, err := parseOwnState(stored)
	return err == nil && state.Address != ""
}

// ownStateStore keeps the ownState in memory, and writes it through. Only the publisher's goroutine writes.
type ownStateStore struct {
	store   func([]byte) error
	current atomic.Pointer[ownState]
}

func (s *ownStateStore) load(stored []byte) error {
	state, err := parseOwnState(stored)
	s.current.Store(&state)
	return err
}

func (s *ownStateStore) read() ownState { return *s.current.Load() }

func (s *ownStateStore) write(state ownState) error {
	if reflect.DeepEqual(state, s.read()) {
		return nil
	}
	if err := s.store(encode(state)); err != nil {
		return fmt.Errorf("record the version of this member's records: %w", err)
	}
	s.current.Store(&state)
	return nil
}
