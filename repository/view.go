package repository

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/raftfsm"
)

// maxAnswers bounds the ready-made answers, which can all be made again.
const maxAnswers = 100_000

// view answers look-ups from memory: from a full repository's replica or a partial repository's cache, together with this
// member's own declaration and gossip. Its lock is never held across I/O.
type view struct {
	*env
	clock runClock

	mu    sync.RWMutex
	snap  *snapshot
	cache cache
	// answers and members are made on first use, and dropped on any change.
	answers map[string]Answer
	members map[memberKey]*Member
}

type memberKey struct {
	qmid    string
	updated int64
}

func newView(env *env, file cacheFile) *view {
	v := &view{env: env, clock: resumeClock(file), snap: &snapshot{}}
	v.cache = cache{entries: map[string]*cachedEntry{}, fulls: file.Fulls, exclusions: file.Exclusions, ahead: file.Ahead}
	for name, e := range file.Entries {
		v.cache.put(name, &e)
	}
	v.dropAnswers()
	v.expireCache()
	return v
}

func (v *view) dropAnswers() { v.answers, v.members = map[string]Answer{}, map[memberKey]*Member{} }

// setSnapshot reports whether answers may have changed.
func (v *view) setSnapshot(snap *snapshot) (changed bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	changed = v.cache.dropSuperseded(snap) || !snap.sameAnswers(v.snap)
	v.snap = snap
	if changed {
		v.dropAnswers()
	}
	return changed
}

// answer reports false if another member must be asked.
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
	// A cached "no such name" holds only until a newer position is known, so it is checked each time.
	if ok && (answer.found() || v.snap.authoritative()) {
		if len(v.answers) >= maxAnswers {
			v.dropAnswers()
		}
		v.answers[name] = answer
	}
	return answer, ok
}

// completeAnswer reports false unless an authoritative replica, here or elsewhere, is the source of the answer.
func (v *view) completeAnswer(name string) (Answer, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	e := v.cache.entries[name]
	confirmed := v.snap.replica == nil && e != nil && !e.provisional && e.checkedAt != position{}
	if !confirmed && !v.snap.authoritative() && !v.isVacant(name) {
		return Answer{}, false
	}
	return v.resolve(name)
}

func (v *view) ownAnswer(name string) Answer {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.compose(name, nil)
}

// resolve answers from the replica or, failing that, from the cache. Like compose, member and self, it needs the write lock.
func (v *view) resolve(name string) (Answer, bool) {
	snap := v.snap
	if snap.ban != nil {
		return Answer{}, false
	}
	if snap.replica != nil {
		listings := listingsOf(snap.replica, name)
		answer := v.compose(name, listings)
		found := len(listings) > 0 && answer.found()
		if found || snap.authoritative() {
			return answer, true
		}
	}
	e := v.cache.entries[name]
	if e == nil {
		return v.compose(name, nil), v.isVacant(name)
	}
	answer := v.compose(name, e.Listings)
	if answer.found() {
		return answer, true
	}
	absenceConfirmed := !e.provisional && !e.doubtful && snap.anyPeerAuthoritative() && e.checkedAt.covers(v.cache.target(snap))
	return answer, absenceConfirmed || v.isVacant(name)
}

// isVacant reports the one absence that is certain without a quorum: that of a member that has just been removed by force
// or has withdrawn. Until it is, the member's messages cannot be settled, and its subscriptions fail every publication.
func (v *view) isVacant(name string) bool {
	snap, excluded := v.snap, v.exclusionsLocked()
	if !slices.Contains(excluded.Vacant, name) || snap.noDirectory() || snap.mayCommit() {
		return false
	}
	for qmid, p := range snap.peers {
		if p.Up && p.State.Name == name && (p.State.Pending || !excluded.wasRemoved(qmid)) {
			return false // It may be on its way back.
		}
	}
	return snap.replica != nil || !v.cache.summaryDoubtful && v.cache.summaryAt.covers(snap.newest)
}

// compose joins the other members' listings to this one's declaration.
func (v *view) compose(name string, listings []listing) (answer Answer) {
	for _, l := range listings {
		if l.QMID == v.snap.qmid {
			continue
		}
		if block := v.snap.admissions.blockOf(l.QMID); block != nil {
			answer.Withheld = append(answer.Withheld, *block)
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
	if own := v.snap.declared; own.isMember() {
		if object, ok := own.objects[name]; ok {
			answer.Instances = append(answer.Instances, Instance{Object: object.Object, Member: v.self(), Updated: object.updated})
		}
		if name == v.config.Name {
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

// member adds gossip to a listing. What a member gossips of its suspension is never older than the directory's record.
func (v *view) member(l listing) *Member {
	key := memberKey{l.QMID, l.Member.Updated.UnixNano()}
	if v.members[key] == nil {
		record := decode[memberRecord](l.Member.Data)
		if p, seen := v.snap.peers[l.QMID]; seen {
			record.Suspended, record.Draining = p.State.Suspended, p.State.Draining
		}
		v.members[key] = &Member{
			QMID: l.QMID, Name: l.Name, Full: l.Full, Suspended: record.Suspended, Draining: record.Draining,
			Receivers: v.exclusionsLocked().usableReceivers(v.snap, l.QMID, record.Receivers),
			Updated:   l.Member.Updated, Liveness: v.snap.liveness(l.QMID),
		}
	}
	return v.members[key]
}

func (v *view) self() *Member {
	own, key := v.snap.declared, memberKey{qmid: v.snap.qmid}
	if v.members[key] == nil {
		v.members[key] = &Member{
			QMID: key.qmid, Name: v.config.Name, Self: true, Full: own.full, Suspended: own.Suspended, Draining: own.Draining,
			Receivers: own.Receivers, Updated: own.updated, Liveness: Up,
		}
	}
	return v.members[key]
}

// knownMembers is allMembers without those that are blocked or unchecked.
func (v *view) knownMembers() map[string]listing {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.knownMembersLocked()
}

func (v *view) knownMembersLocked() map[string]listing {
	members := v.allMembersLocked()
	maps.DeleteFunc(members, func(qmid string, _ listing) bool { return v.snap.admissions.blockOf(qmid) != nil })
	return members
}

// allMembers returns, by QMID, the latest listing of each other member that the replica or the cache mentions.
// Once the replica is established, the cache counts only for the awaited members.
func (v *view) allMembers() map[string]listing {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.allMembersLocked()
}

func (v *view) allMembersLocked() map[string]listing {
	snap, latest := v.snap, map[string]listing{}
	if snap.replica != nil {
		for _, l := range membersOf(snap.replica) {
			latest[l.QMID] = l
		}
	}
	addCached := func(listings []listing) {
		for _, l := range listings {
			known, ok := latest[l.QMID]
			cacheCounts := !snap.established || snap.awaited[l.QMID] != ""
			newer := !ok || l.Member.Updated.After(known.Member.Updated)
			if cacheCounts && newer {
				latest[l.QMID] = l
			}
		}
	}
	addCached(v.cache.fulls)
	for _, e := range v.cache.entries {
		addCached(e.Listings)
	}
	delete(latest, snap.qmid)
	return latest
}

// exclusions returns those of the replica. Until the replica is established, those of the cache count too.
func (v *view) exclusions() exclusions {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.exclusionsLocked()
}

func (v *view) exclusionsLocked() exclusions {
	own, cached := v.snap.exclusions, v.cache.exclusions
	switch {
	case v.snap.established:
		return own
	case v.snap.replica == nil:
		return cached
	}
	return exclusions{
		Clashes: slices.Concat(own.Clashes, cached.Clashes), Removed: slices.Concat(own.Removed, cached.Removed),
		Withdrawn: slices.Concat(own.Withdrawn, cached.Withdrawn),
	}
}

func (v *view) listMembers() (members []*Member) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.snap.declared.isMember() {
		members = append(members, v.self())
	}
	if v.snap.ban == nil {
		for _, l := range v.knownMembersLocked() {
			members = append(members, v.member(l))
		}
	}
	slices.SortFunc(members, compareMembers)
	return members
}

func (v *view) listObjects() (instances []Instance) {
	type hosted struct {
		objects map[string]raftfsm.Record
		member  *Member
	}
	var encoded []hosted
	v.mu.Lock()
	snap := v.snap
	if snap.declared.isMember() {
		for _, object := range snap.declared.objects {
			instances = append(instances, Instance{Object: object.Object, Member: v.self(), Updated: object.updated})
		}
	}
	if snap.replica != nil && snap.ban == nil {
		for qmid, owner := range snap.replica.Owners {
			if owner.Member == nil {
				encoded = append(encoded, hosted{owner.Objects, &Member{QMID: qmid, Name: owner.Name, Liveness: Down}})
			} else if qmid != snap.qmid {
				encoded = append(encoded, hosted{owner.Objects, v.member(newListing(qmid, owner))})
			}
		}
	}
	for name, e := range v.cache.entries {
		if snap.replica != nil && len(listingsOf(snap.replica, name)) > 0 {
			continue
		}
		for _, l := range e.Listings {
			if l.Object != nil && l.QMID != snap.qmid {
				encoded = append(encoded, hosted{map[string]raftfsm.Record{name: *l.Object}, v.member(l)})
			}
		}
	}
	v.mu.Unlock()
	// Decoding a whole directory takes too long to keep look-ups waiting.
	for _, host := range encoded {
		if snap.admissions.blockOf(host.member.QMID) != nil {
			continue
		}
		for _, record := range host.objects {
			instances = append(instances, instanceOf(record, host.member))
		}
	}
	slices.SortFunc(instances, compareInstances)
	return instances
}

func (v *view) ownStatus() (raftfsm.OwnerStatus, position) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.snap.replica != nil {
		return v.snap.replica.OwnerStatus(v.snap.qmid), v.snap.self.ReplicaAt
	}
	return v.cache.ownStatus, v.cache.ownStatusAt
}

// position returns how far the replica, or else the cache, has followed the directory.
func (v *view) position() position {
	v.mu.RLock()
	defer v.mu.RUnlock()
	if v.snap.replica != nil {
		return v.snap.self.ReplicaAt
	}
	return v.cache.summaryAt
}
