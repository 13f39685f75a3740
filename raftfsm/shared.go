package raftfsm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"time"
)

// Shared is a record that the group owns, and no member. Of two records with one key, every replica keeps the one that
// supersedes the other, so records may arrive in any order, repeatedly, and from another group.
type Shared struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Version counts the record's changes, from 1.
	Version uint64 `json:"version"`
	// At is when it was changed. It is always later than that of the record that it replaced, whatever the clocks say.
	At time.Time `json:"at"`
	// By is the name of the full repository that authorised the change.
	By string `json:"by,omitempty"`
	// Initial marks a first value that yields to any other, since its writer may not have known of an earlier record.
	Initial bool `json:"initial,omitempty"`
	// Deleted makes the record a tombstone, which may still have Data.
	Deleted bool            `json:"deleted,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"`
	// Signer names a certificate, and Signature is its holder's proof of the fields above. Without TLS both are empty.
	Signer    string `json:"signer,omitempty"`
	Signature []byte `json:"signature,omitempty"`
}

// SharedKey identifies a record. A kind contains no slash.
func SharedKey(kind, name string) string { return kind + "/" + name }

func (s *Shared) Key() string { return SharedKey(s.Kind, s.Name) }

// Supersedes reports whether s takes the place of old, which may be nil.
func (s *Shared) Supersedes(old *Shared) bool {
	if old == nil {
		return true
	}
	byTime := s.At.Compare(old.At)
	if s.Initial {
		byTime = -byTime
	}
	return cmp.Or(compareFlags(old.Initial, s.Initial), byTime, cmp.Compare(s.Version, old.Version),
		compareFlags(old.Deleted, s.Deleted), bytes.Compare(s.Data, old.Data), cmp.Compare(s.By, old.By)) > 0
}

func compareFlags(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// share leaves State.Index alone. A voter of a release without shared records ignores the command, and its indexes
// must still agree with the others'.
func (e *edit) share(records []*Shared) {
	e.Shared = copyOf(e.Shared)
	for _, record := range records {
		if record != nil && record.Supersedes(e.Shared[record.Key()]) {
			e.Shared[record.Key()], e.SharedIndex = record, e.Applied
		}
	}
}
