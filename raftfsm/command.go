package raftfsm

import (
	"encoding/json"
	"time"
)

// Command is one change to the directory. Exactly one of the fields after At is set.
type Command struct {
	// At is set by the leader, so that one clock dates records and expires them.
	At      time.Time `json:"at"`
	Publish *Publish  `json:"publish,omitempty"`
	Remove  *Remove   `json:"remove,omitempty"`
	Expire  *Expire   `json:"expire,omitempty"`
	Merge   *Merge    `json:"merge,omitempty"`
	Share   []*Shared `json:"share,omitempty"`
}

// Publish takes an owner's set to a new version, or renews the present one.
type Publish struct {
	QMID    string  `json:"qmid"`
	Version Version `json:"version"`
	Digest  string  `json:"digest"`
	// Base is the digest of the set that Put and Delete change. If it is empty, Put is the whole set.
	Base string `json:"base,omitempty"`
	Name string `json:"name"`
	Full bool   `json:"full,omitempty"`
	// Channels are the names of the member's channels, which no other member should have.
	Channels []string `json:"channels,omitempty"`
	// Member is empty to withdraw.
	Member json.RawMessage            `json:"member,omitempty"`
	Put    map[string]json.RawMessage `json:"put,omitempty"`
	Delete []string                   `json:"delete,omitempty"`
}

// Remove takes an owner out by force, and bans it.
type Remove struct {
	QMID string `json:"qmid"`
	// Incarnation is the one to ban, so that a repeated command does not remove an owner that has since returned.
	Incarnation uint64 `json:"incarnation"`
	By          string `json:"by"`
	KeepObjects bool   `json:"keepObjects,omitempty"`
}

// Expire forgets those of the owners that have not published since a time.
type Expire struct {
	QMIDs  []string  `json:"qmids"`
	Before time.Time `json:"before"`
}

// Merge takes in the records and bans of another group, where they are newer.
type Merge struct {
	Owners map[string]*Owner `json:"owners,omitempty"`
	Bans   map[string]Ban    `json:"bans,omitempty"`
}

// Refusal says why a Publish was not applied.
type Refusal string

const (
	Banned    Refusal = "banned" // a ban covers the owner's incarnation
	Behind    Refusal = "behind" // the directory holds a later version, or another set under the same one
	WrongBase Refusal = "base"   // the directory does not hold the set that Base names
)

type Outcome struct {
	Refusal Refusal     `json:"refusal,omitempty"`
	Owner   OwnerStatus `json:"standing"`
	// From and Index are the directory's index before and after. They are equal if readers see no change.
	From  uint64 `json:"from"`
	Index uint64 `json:"index"`
	// Names, unless empty, are the only names that changed.
	Names []string `json:"names,omitempty"`
}
