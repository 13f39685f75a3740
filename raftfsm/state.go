// Package raftfsm is the replicated directory of one cluster, and the Raft group that runs it.
//
// The directory is a set of records for each owner. All of an owner's records share one [Version], so a change or a
// deletion is a step from one version of the set to the next, and whatever a newer set lacks is deleted. The content
// of a record is opaque here: fields that a newer member adds pass through an older voter unharmed.
//
// Applying a command reads no clock, depends on no map order, and is idempotent.
//
// The directory is in state.go, the commands in command.go and their rules in apply.go; fsm.go gives them to Raft.
// shared.go has the records that the group itself owns.
// A [Node] is in node.go, open.go and transport.go. Its files are kept by store.go, database.go and
// snapshots.go, and checked for damage by check.go and boltfile.go.
package raftfsm

import (
	"cmp"
	"encoding/json"
	"time"
)

type Version struct {
	Incarnation uint64 `json:"incarnation"`
	Counter     uint64 `json:"counter"`
}

func (v Version) compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Incarnation, other.Incarnation), cmp.Compare(v.Counter, other.Counter))
}

// Record is the description of a member, or of one of its objects.
type Record struct {
	Data    json.RawMessage `json:"data"`
	Updated time.Time       `json:"updated"`
}

// Owner is one queue manager's set of records.
type Owner struct {
	Version Version `json:"version"`
	// Digest identifies the content of the set. The owner computes it.
	Digest string `json:"digest"`
	Name   string `json:"name"`
	Full   bool   `json:"full,omitempty"`
	// Member is nil once the owner has withdrawn, which leaves its version as a tombstone, or has been removed.
	Member  *Record           `json:"member,omitempty"`
	Objects map[string]Record `json:"objects,omitempty"`
	// NamedSince is since when the member has had its name, and Channels says the same for each of its channel names.
	// Of two members that share either, the one with the earlier date had it first.
	NamedSince    time.Time            `json:"named,omitzero"`
	Channels      map[string]time.Time `json:"channels,omitempty"`
	LastPublished time.Time            `json:"heard"`
}

// Ban keeps an owner out until it takes a higher incarnation.
type Ban struct {
	Incarnation uint64 `json:"incarnation"`
	// By is the name of the queue manager that removed it.
	By          string    `json:"by"`
	At          time.Time `json:"at"`
	KeepObjects bool      `json:"keepObjects,omitempty"`
	// Name and Channels are those that the owner had.
	Name     string   `json:"name,omitempty"`
	Channels []string `json:"channels,omitempty"`
}

// State is the directory at one point in the log. Nothing in it is ever modified.
type State struct {
	// Applied is the log index of the last command, and Index that of the last one that changed what readers see.
	Applied uint64 `json:"applied"`
	Index   uint64 `json:"index"`
	// Owners and Bans are keyed by QMID.
	Owners map[string]*Owner `json:"owners"`
	Bans   map[string]Ban    `json:"bans"`
	// Shared has the records that the group owns, by SharedKey. SharedIndex is the log index of the last change to them.
	Shared      map[string]*Shared `json:"shared,omitempty"`
	SharedIndex uint64             `json:"sharedIndex,omitempty"`
}

type OwnerStatus struct {
	Version Version `json:"version"`
	Digest  string  `json:"digest,omitempty"`
	Ban     *Ban    `json:"ban,omitempty"`
}

// OwnerStatus returns the zero value for an owner that is unknown.
func (s *State) OwnerStatus(qmid string) OwnerStatus {
	var status OwnerStatus
	if owner := s.Owners[qmid]; owner != nil {
		status.Version, status.Digest = owner.Version, owner.Digest
	}
	if ban, ok := s.Bans[qmid]; ok {
		status.Ban = &ban
	}
	return status
}

func (s *State) IsBanned(qmid string, incarnation uint64) bool {
	ban, ok := s.Bans[qmid]
	return ok && incarnation <= ban.Incarnation
}
