package repository

import (
	"encoding/json"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/ferrymq/ferry/raftfsm"
)

const ledgerFormat = 1

// account is the owner's durable state.
type account struct {
	Format int `json:"format"`
	// Version is stored, with the Digest of its set, before it is first sent.
	Version raftfsm.Version `json:"version"`
	Digest  string          `json:"digest,omitempty"`
	// Published is the digest that a group last accepted.
	Published string `json:"published,omitempty"`
	// Address is the one last advertised. It outlives the last receiver until the withdrawal has been published.
	Address string       `json:"address,omitempty"`
	Ban     *raftfsm.Ban `json:"ban,omitempty"`
	// Full and Record, the member's own, are what its standbys go by. They are set once published, if it has any.
	Full   bool   `json:"full,omitempty"`
	Record string `json:"record,omitempty"`
	// Listed is set on a full repository. It is replaced, never modified.
	Listed *memberList `json:"listed,omitempty"`
}

// ledger holds the account. Only the publisher changes it.
type ledger struct {
	store   Ledger
	current atomic.Pointer[account]
}

func parseAccount(data []byte) (account, error) {
	a := account{Format: ledgerFormat, Version: raftfsm.Version{Incarnation: 1}}
	if len(data) == 0 {
		return a, nil
	}
	if err := json.Unmarshal(data, &a); a.Format > ledgerFormat {
		return a, fmt.Errorf("the ledger has format %d, from a newer Ferry; run that version or a later one", a.Format)
	} else if err != nil {
		return a, fmt.Errorf("the ledger is malformed: %w", err)
	}
	return a, nil
}

func loadLedger(store Ledger) (*ledger, error) {
	a, err := parseAccount(store.Load())
	if err != nil {
		return nil, err
	}
	l := &ledger{store: store}
	l.current.Store(&a)
	return l, nil
}

func (l *ledger) read() account { return *l.current.Load() }

func (l *ledger) write(a account) error {
	if reflect.DeepEqual(a, l.read()) {
		return nil
	}
	if err := l.store.Store(encode(a)); err != nil {
		return fmt.Errorf("record the version of this member's records: %w", err)
	}
	l.current.Store(&a)
	return nil
}
