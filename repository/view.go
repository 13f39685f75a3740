package repository

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/raftfsm"
)

// maxAnswers bounds the ready-made answers, which can all be made again.
const maxAnswers = 100_000

// view turns a world and the cache into answers. Its lock is never held across I/O.
type view struct {
	name     string
	settings Settings
	clock    runClock

	mu    sync.RWMutex
	world *world
	cache cache
	// answers and members are made on first use, and dropped on any change.
	answers map[string]Answer
	members map[memberKey]*Member
}

type memberKey struct {
	qmid    string
	updated int64
}

func newView(config Config, settings Settings, file cacheFile) *view {
	v := &view{name: config.Name, settings: settings, clock: resumeClock(file), world: &world{}, cache: cache{entries: map[string]*cached{}, fulls: file.Fulls, disputes: file.Disputes}}
	for name, e := range file.Entries {
		v.cache.put(name, &e)
	}
	v.forget()
	v.expire()
	return v
}

func (v *view) forget() { v.answers, v.members = map[string]Answer{}, map[memberKey]*Member{} }

// adopt reports whether answers may have changed.
func (v *view) adopt(w *world) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	changed := !w.looksLike(v.world)
	v.world = w
	if w.certain() || w.ban != nil {
		changed = v.cache.dropIf(func(*cached) bool { return true }) || changed
	}
	if w.current() && w.presence.At.covers(w.newest) {
		// The replica has the last word on all but the members that it awaits.
		isAwaited := func(l listing) bool { return w.awaited[l.QMID] != "" }
		changed = v.cache.dropIf(func(e *cached) bool { return len(e.Listings) > 0 && !slices.ContainsFunc(e.Listings, isAwaited) }) || changed
	}
	if w.certain() && v.cache.fulls != nil {
		v.cache.fulls, v.cache.disputes, v.cache.rosterAt = nil, disputes{}, position{}
		v.cache.edits++
	}
	if changed {
		v.forget()
	}
	return changed
}

func (v *view) answer(name string) (Answer, bool) {
	v.mu.RLock()
	answer, ok := v.answers[name]
	v.mu.RUnlock()
	if ok {
		return answer, true
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	answer, ok = v.resolve(name)
	// A denial from the cache holds only while nothing newer is heard of, so it is checked each time.
	if ok && (!answer.Empty() || v.world.certain()) {
		if len(v.answers) >= maxAnswers {
			v.forget()
		}
		v.answers[name] = answer
	}
	return answer, ok
}

func (v *view) resolve(name string) (Answer, bool) {
	w := v.world
	if w.ban != nil {
		return Answer{}, false
	}
	if w.replica != nil {
		listings := listingsOf(w.replica, name)
		if answer := v.compose(name, listings); w.certain() || len(listings) > 0 && !answer.Empty() {
			return answer, true
		}
	}
	e := v.cache.entries[name]
	if e == nil {
		return Answer{}, false
	}
	answer := v.compose(name, e.Listings)
	return answer, !answer.Empty() || !e.provisional && w.anySure() && e.at.covers(v.cache.wanted(w))
}

// ownAnswer is this member's own part of an answer.
func (v *view) ownAnswer(name string) Answer {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.compose(name, nil)
}

// compose joins the other members' listings to this one's declaration.
func (v *view) compose(name string, listings []listing) Answer {
	var answer Answer
	w := v.world
	for _, l := range listings {
		if l.QMID == w.qmid {
			continue
		}
		member := v.member(l)
		if len(member.Receivers) == 0 {
			continue
		}
		if l.Object != nil {
			answer.Instances = append(answer.Instances, instanceOf(*l.Object, member))
		}
		if l.Name == name {
			answer.Members = append(answer.Members, member)
		}
	}
	if w.own.member() {
		if object, ok := w.own.objects[name]; ok {
			answer.Instances = append(answer.Instances, Instance{Object: object.Object, Member: v.self(), Updated: object.updated})
		}
		if name == v.name {
			answer.Members = append(answer.Members, v.self())
		}
	}
	slices.SortFunc(answer.Instances, compareInstances)
	slices.SortFunc(answer.Members, compareMembers)
	return answer
}

func instanceOf(record raftfsm.Record, member *Member) Instance {
	return Instance{Object: decode[Object](record.Data), Member: member, Updated: record.Updated}
}

func compareMembers(a, b *Member) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.QMID, b.QMID))
}

func compareInstances(a, b Instance) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), compareMembers(a.Member, b.Member))
}

// member adds gossip to a listing. A member's own word on suspension is never older than the directory's.
func (v *view) member(l listing) *Member {
	key := memberKey{l.QMID, l.Member.Updated.UnixNano()}
	if member := v.members[key]; member != nil {
		return member
	}
	d := decode[details](l.Member.Data)
	if p, heard := v.world.peers[l.QMID]; heard {
		d.Suspended, d.Draining = p.State.Suspended, p.State.Draining
	}
	v.members[key] = &Member{
		QMID: l.QMID, Name: l.Name, Full: l.Full, Suspended: d.Suspended, Draining: d.Draining,
		Receivers: v.disputed().usable(v.world, l.QMID, d.Receivers),
		Updated:   l.Member.Updated, Liveness: v.world.liveness(l.QMID),
	}
	return v.members[key]
}

func (v *view) self() *Member {
	own, key := v.world.own, memberKey{qmid: v.world.qmid}
	if v.members[key] == nil {
		v.members[key] = &Member{
			QMID: key.qmid, Name: v.name, Self: true, Full: own.full, Suspended: own.Suspended, Draining: own.Draining,
			Receivers: own.Receivers, Updated: own.updated, Liveness: Up,
		}
	}
	return v.members[key]
}

// others returns the latest listing of each other member that the replica or the cache mentions.
func (v *view) others() map[string]listing {
	latest := map[string]listing{}
	add := func(listings ...listing) {
		for _, l := range listings {
			if known, ok := latest[l.QMID]; l.QMID != v.world.qmid && (!ok || l.Member.Updated.After(known.Member.Updated)) {
				latest[l.QMID] = l
			}
		}
	}
	if replica := v.world.replica; replica != nil {
		for qmid, owner := range replica.Owners {
			if owner.Member != nil {
				add(newListing(qmid, owner))
			}
		}
	}
	w := v.world
	addCached := func(listings []listing) {
		for _, l := range listings {
			if !w.informed || w.awaited[l.QMID] != "" {
				add(l)
			}
		}
	}
	addCached(v.cache.fulls)
	for _, e := range v.cache.entries {
		addCached(e.Listings)
	}
	return latest
}

func (v *view) knownMembers() map[string]listing {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.others()
}

func (v *view) listMembers() []*Member {
	v.mu.Lock()
	defer v.mu.Unlock()
	var members []*Member
	if v.world.own.member() {
		members = append(members, v.self())
	}
	if v.world.ban == nil {
		for _, l := range v.others() {
			members = append(members, v.member(l))
		}
	}
	slices.SortFunc(members, compareMembers)
	return members
}

func (v *view) listObjects() []Instance {
	v.mu.Lock()
	w := v.world
	type found struct {
		objects map[string]raftfsm.Record
		member  *Member
	}
	var sets []found
	var instances []Instance
	if w.own.member() {
		for _, object := range w.own.objects {
			instances = append(instances, Instance{Object: object.Object, Member: v.self(), Updated: object.updated})
		}
	}
	if w.replica != nil && w.ban == nil {
		for qmid, owner := range w.replica.Owners {
			if owner.Member == nil {
				sets = append(sets, found{owner.Objects, &Member{QMID: qmid, Name: owner.Name, Liveness: Down}})
			} else if qmid != w.qmid {
				sets = append(sets, found{owner.Objects, v.member(newListing(qmid, owner))})
			}
		}
	}
	for name, e := range v.cache.entries {
		if w.replica != nil && len(listingsOf(w.replica, name)) > 0 {
			continue
		}
		for _, l := range e.Listings {
			if l.Object != nil && l.QMID != w.qmid {
				sets = append(sets, found{map[string]raftfsm.Record{name: *l.Object}, v.member(l)})
			}
		}
	}
	v.mu.Unlock()
	// Decoding a whole directory takes too long to keep look-ups waiting.
	for _, set := range sets {
		for _, record := range set.objects {
			instances = append(instances, instanceOf(record, set.member))
		}
	}
	slices.SortFunc(instances, compareInstances)
	return instances
}

// standing returns what the directory held of this member, and at which position.
func (v *view) standing() (raftfsm.Standing, position) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if w := v.world; w.replica != nil {
		return w.replica.Standing(w.qmid), w.presence.At
	}
	return v.cache.standing, v.cache.standingAt
}

// position returns how far the replica, or else the cache, has followed the directory.
func (v *view) position() position {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.world.replica != nil {
		return v.world.presence.At
	}
	return v.cache.rosterAt
}

func (v *view) describeCache() []CacheEntry {
	v.mu.RLock()
	defer v.mu.RUnlock()
	var entries []CacheEntry
	for name, e := range v.cache.entries {
		described := CacheEntry{Name: name, Age: v.clock.now().Sub(e.Confirmed)}
		described.Overdue = described.Age > v.settings.CacheRefresh && len(e.Listings) > 0
		for _, l := range e.Listings {
			if l.Object != nil {
				described.Instances++
			}
			if l.Name == name {
				described.Members++
			}
		}
		entries = append(entries, described)
	}
	slices.SortFunc(entries, func(a, b CacheEntry) int { return cmp.Compare(a.Name, b.Name) })
	return entries
}
