package raftfsm

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// Command is one change to the directory. Exactly one of its pointers is set.
type Command struct {
	// At is set by the leader, so that one clock dates records and expires them.
	At      time.Time `json:"at"`
	Publish *Publish  `json:"publish,omitempty"`
	Remove  *Remove   `json:"remove,omitempty"`
	Expire  *Expire   `json:"expire,omitempty"`
	Merge   *Merge    `json:"merge,omitempty"`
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
	// Channels are the names of the member's channels, which are meant to be its alone.
	Channels []string `json:"channels,omitempty"`
	// Member is empty to withdraw.
	Member json.RawMessage            `json:"member,omitempty"`
	Put    map[string]json.RawMessage `json:"put,omitempty"`
	Delete []string                   `json:"delete,omitempty"`
}

// Remove takes an owner out by force, and bans it.
type Remove struct {
	QMID string `json:"qmid"`
	// Incarnation is the one to ban, so that a repeated command does not hit an owner that has since returned.
	Incarnation uint64 `json:"incarnation"`
	By          string `json:"by"`
	KeepObjects bool   `json:"keepObjects,omitempty"`
}

// Expire forgets those of the owners that have not been heard since a time.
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

// The refusals.
const (
	Banned    Refusal = "banned" // a ban covers the owner's incarnation
	Behind    Refusal = "behind" // the directory holds a later version, or another set under the same one
	WrongBase Refusal = "base"   // the directory does not hold the set that Base names
)

// Outcome is the result of a command.
type Outcome struct {
	Refusal Refusal `json:"refusal,omitempty"`
	// Owner is the publishing owner's, after the command.
	Owner OwnerStatus `json:"standing"`
	// From and Index are the directory's index before and after. They are equal if readers see no change.
	From  uint64 `json:"from"`
	Index uint64 `json:"index"`
	// Names, unless empty, are the only names that changed.
	Names []string `json:"names,omitempty"`
}

// maxNames bounds Outcome.Names, which travels in notices.
const maxNames = 128

// edit builds the successor of a state, sharing the owners that do not change.
type edit struct {
	State
	at time.Time
	// names lists the objects that changed; wide is set if a member did.
	names          []string
	membersChanged bool
}

// apply returns the state after the command at a log index.
func (s *State) apply(index uint64, c Command) (*State, Outcome) {
	e := edit{State: State{Applied: index, Index: s.Index, Owners: copyOf(s.Owners), Bans: copyOf(s.Bans)}, at: c.At}
	var outcome Outcome
	switch {
	case c.Publish != nil:
		outcome.Refusal = e.publish(c.Publish)
		outcome.Owner = e.OwnerStatus(c.Publish.QMID)
	case c.Remove != nil:
		e.ban(c.Remove.QMID, Ban{Incarnation: c.Remove.Incarnation, By: c.Remove.By, At: c.At, KeepObjects: c.Remove.KeepObjects})
	case c.Expire != nil:
		e.expire(c.Expire)
	case c.Merge != nil:
		e.merge(c.Merge)
	}
	if e.membersChanged || len(e.names) > 0 {
		e.Index = index
	}
	if !e.membersChanged && len(e.names) <= maxNames {
		outcome.Names = slices.Sorted(slices.Values(e.names))
	}
	outcome.From, outcome.Index = s.Index, e.Index
	return &e.State, outcome
}

// copyOf is maps.Clone, but never nil.
func copyOf[V any](m map[string]V) map[string]V {
	result := make(map[string]V, len(m))
	maps.Copy(result, m)
	return result
}

func (e *edit) publish(p *Publish) Refusal {
	if e.IsBanned(p.QMID, p.Version.Incarnation) {
		return Banned
	}
	old := e.Owners[p.QMID]
	if old == nil {
		old = &Owner{}
	}
	next := *old
	switch order := p.Version.compare(old.Version); {
	case order < 0, order == 0 && p.Digest != old.Digest:
		return Behind
	case p.Digest == old.Digest: // A renewal, or a repeat.
	case p.Base != "" && p.Base != old.Digest:
		return WrongBase
	default:
		next.Name, next.Full = p.Name, p.Full
		next.NamedSince, next.Channels = e.claimDates(old, p)
		next.Member, next.Objects = e.member(old, p), e.objects(old.Objects, p)
	}
	next.Version, next.Digest, next.Heard = p.Version, p.Digest, e.at
	e.Owners[p.QMID] = &next
	delete(e.Bans, p.QMID)
	return ""
}

func (e *edit) member(old *Owner, p *Publish) *Record {
	if old.Member != nil && old.Name == p.Name && old.Full == p.Full && bytes.Equal(old.Member.Data, p.Member) {
		return old.Member
	}
	e.membersChanged = true
	if len(p.Member) == 0 {
		return nil
	}
	return &Record{Data: p.Member, Updated: e.at}
}

func (e *edit) objects(old map[string]Record, p *Publish) map[string]Record {
	objects, deleted := copyOf(old), p.Delete
	if p.Base == "" {
		deleted = slices.Collect(maps.Keys(old))
	}
	for _, name := range deleted {
		if _, stays := p.Put[name]; !stays {
			delete(objects, name)
			e.names = append(e.names, name)
		}
	}
	for name, data := range p.Put {
		if !bytes.Equal(objects[name].Data, data) {
			objects[name] = Record{Data: data, Updated: e.at}
			e.names = append(e.names, name)
		}
	}
	return objects
}

func (e *edit) ban(qmid string, ban Ban) {
	old := e.Owners[qmid]
	if old != nil && old.Version.Incarnation > ban.Incarnation {
		return
	}
	if !e.IsBanned(qmid, ban.Incarnation) {
		if old != nil && ban.Name == "" {
			ban.Name, ban.Channels = old.Name, slices.Sorted(maps.Keys(old.Channels))
		}
		e.Bans[qmid] = ban
		e.membersChanged = true
	}
	switch {
	case old == nil:
	case !ban.KeepObjects || len(old.Objects) == 0:
		delete(e.Owners, qmid)
		e.membersChanged = true
	case old.Member != nil:
		e.Owners[qmid] = &Owner{Version: old.Version, Name: old.Name, Objects: old.Objects, Heard: old.Heard}
		e.membersChanged = true
	}
}

func (e *edit) expire(x *Expire) {
	for _, qmid := range x.QMIDs {
		if old := e.Owners[qmid]; old != nil && old.Heard.Before(x.Before) {
			delete(e.Owners, qmid)
			e.membersChanged = true
		}
	}
}

func (e *edit) merge(m *Merge) {
	for qmid, owner := range m.Owners {
		if owner == nil || e.IsBanned(qmid, owner.Version.Incarnation) {
			continue
		}
		if old := e.Owners[qmid]; old == nil || owner.Version.compare(old.Version) > 0 {
			e.Owners[qmid] = owner
			delete(e.Bans, qmid)
			e.membersChanged = true
		}
	}
	for qmid, ban := range m.Bans {
		e.ban(qmid, ban)
	}
}
