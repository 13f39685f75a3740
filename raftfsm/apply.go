package raftfsm

import (
	"bytes"
	"maps"
	"slices"
	"time"
)

// maxNames bounds Outcome.Names, which travels in notices.
const maxNames = 128

// edit builds the successor of a state, sharing the owners that do not change.
type edit struct {
	State
	at             time.Time
	names          []string
	membersChanged bool
}

func (s *State) apply(index uint64, c Command) (*State, Outcome) {
	e := edit{State: State{Applied: index, Index: s.Index, Owners: copyOf(s.Owners), Bans: copyOf(s.Bans)}, at: c.At}
	e.Shared, e.SharedIndex = s.Shared, s.SharedIndex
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
	case c.Share != nil:
		e.share(c.Share)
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

// publish moves an owner to a new version of its set, which also ends an earlier incarnation's ban.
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
	next.Version, next.Digest, next.LastPublished = p.Version, p.Digest, e.at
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

// ban removes an owner, or all of it but its objects, unless it has since taken a higher incarnation.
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
		e.Owners[qmid] = &Owner{Version: old.Version, Name: old.Name, Objects: old.Objects, LastPublished: old.LastPublished}
		e.membersChanged = true
	}
}

func (e *edit) expire(x *Expire) {
	for _, qmid := range x.QMIDs {
		if old := e.Owners[qmid]; old != nil && old.LastPublished.Before(x.Before) {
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

// claimDates dates the name and channels of a publication. Those that the owner had before keep their dates.
func (e *edit) claimDates(old *Owner, p *Publish) (named time.Time, channels map[string]time.Time) {
	if len(p.Member) == 0 {
		return time.Time{}, nil
	}
	named = old.NamedSince
	if old.Member == nil || old.Name != p.Name {
		named = e.dateAfterOthers(func(other *Owner) (time.Time, bool) { return other.NamedSince, other.Name == p.Name })
	}
	for _, channel := range p.Channels {
		since, had := old.Channels[channel]
		if !had {
			since = e.dateAfterOthers(func(other *Owner) (time.Time, bool) {
				since, has := other.Channels[channel]
				return since, has
			})
		}
		if channels == nil {
			channels = map[string]time.Time{}
		}
		channels[channel] = since
	}
	return named, channels
}

// dateAfterOthers dates a new claim later than every other to the same thing, even if this leader's clock is behind.
func (e *edit) dateAfterOthers(claimOf func(*Owner) (time.Time, bool)) time.Time {
	at := e.at
	for _, other := range e.Owners {
		if since, has := claimOf(other); has && !at.After(since) {
			at = since.Add(time.Nanosecond)
		}
	}
	return at
}
