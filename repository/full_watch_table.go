package repository

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/raftfsm"
)

const (
	maxWatchers = 4096
	// maxWatchedBytes bounds what one watcher registers. A name counts as its length and watchOverhead.
	maxWatchedBytes = 32 << 20
	watchOverhead   = 128
	// maxFrameBytes is the size of its changes at which a frame leaves the rest to be asked for.
	maxFrameBytes = maxMessage / 4
)

// watchTable is which watchers have registered which names, and what each has yet to be sent. It does no I/O, and the
// watchServer does its locking.
type watchTable struct {
	*env
	snap     *snapshot // the one that frames are made from
	summary  []byte    // that of snap, as encoded for nobody in particular
	watchers map[watcherKey]*watcher
	names    map[string]*watchedName
}

// watcherKey is a process of a member: its QMID, and its run in gossip.
type watcherKey struct{ qmid, run string }

// watcher is one stream, as its full repository sees it.
type watcher struct {
	watcherKey
	wake  wake.Signal    // notified when a frame may be due
	acks  wake.Broadcast // notified for each acknowledgement, and when the stream ends
	close func()

	asker   request           // that of the last query, without its names
	digests map[string]string // of the entry that it has, by registered name
	bytes   int
	ready   bool

	changed    map[string]bool // the registered names that have changed since the last frame
	summaryDue bool
	at         position  // of the last frame
	sent       uint64    // the number of the last frame
	lastNews   uint64    // the number of the last frame that was more than a heartbeat
	acked      uint64    // the number of the last frame that it has acknowledged
	awaited    time.Time // since when it has owed an acknowledgement
}

// watchedName is a name that has watchers. Its changes are encoded once for them all.
type watchedName struct {
	watchers map[*watcher]bool
	entry    entry
	outdated bool // entry is not that of the table's snapshot
	// delta is the change from the entry before, whose digest is base. whole is for a watcher that has missed that one.
	base         string
	delta, whole json.RawMessage
}

func (t *watchTable) add(w *watcher) error {
	if old := t.watchers[w.watcherKey]; old != nil {
		t.remove(old)
	}
	if t.snap.replica == nil {
		return fmt.Errorf("%s has no replica at present", t.config.Name)
	}
	if len(t.watchers) >= maxWatchers {
		return fmt.Errorf("%s has %d watchers already", t.config.Name, maxWatchers)
	}
	w.asker, w.digests, w.changed = request{From: w.qmid, Query: &query{}}, map[string]string{}, map[string]bool{}
	t.watchers[w.watcherKey] = w
	return nil
}

func (t *watchTable) remove(w *watcher) {
	if t.watchers[w.watcherKey] == w {
		delete(t.watchers, w.watcherKey)
	}
	for name := range w.digests {
		t.forget(w, name)
	}
	w.close()
	w.acks.Notify()
}

func (t *watchTable) forget(w *watcher, name string) {
	if _, registered := w.digests[name]; !registered {
		return
	}
	delete(w.digests, name)
	delete(w.changed, name)
	w.bytes -= len(name) + watchOverhead
	delete(t.names[name].watchers, w)
	if len(t.names[name].watchers) == 0 {
		delete(t.names, name)
	}
}

// register comes before the query is answered, so that no change can fall between the two.
func (t *watchTable) register(w *watcher, message watchMessage) error {
	for _, name := range message.Forget {
		t.forget(w, name)
	}
	q := message.Query
	if w.sent == 0 || w.asker.Incarnation != message.Incarnation || !slices.Equal(w.asker.Query.Blocked, q.Blocked) || len(q.Ahead) > 0 {
		w.summaryDue = true
	}
	w.asker.Incarnation, w.asker.Query = message.Incarnation, &query{Blocked: q.Blocked, Ahead: slices.Concat(q.Ahead, slices.Collect(maps.Keys(t.snap.uncommitted)))}
	for name := range q.Names {
		if _, registered := w.digests[name]; registered {
			continue
		}
		if w.bytes += len(name) + watchOverhead; w.bytes > maxWatchedBytes {
			return fmt.Errorf("its cached names are over the limit of %d MiB", maxWatchedBytes>>20)
		}
		if t.names[name] == nil {
			t.names[name] = &watchedName{watchers: map[*watcher]bool{}, outdated: true}
			t.names[name].update(t.snap.replica, name)
		}
		t.names[name].watchers[w], w.digests[name] = true, ""
	}
	return nil
}

// advance moves the table to a newer snapshot, and wakes the watchers that its changes concern.
func (t *watchTable) advance(snap *snapshot) {
	old := t.snap
	if snap == old {
		return
	}
	t.snap = snap
	if snap.replica == nil || old.replica == nil || snap.raft.Group != old.raft.Group {
		for _, w := range t.watchers {
			t.remove(w)
		}
	}
	if len(t.watchers) == 0 {
		t.summary = nil
		return
	}
	summary := t.summaryFor(snap, request{Query: &query{}})
	summary.At = position{}
	encoded := encode(summary)
	summaryChanged := !bytes.Equal(encoded, t.summary)
	t.summary = encoded
	for _, w := range t.watchers {
		if summaryChanged || len(w.asker.Query.Ahead) > 0 && old.replica != snap.replica || !sameStatus(old.replica.OwnerStatus(w.qmid), snap.replica.OwnerStatus(w.qmid)) {
			w.summaryDue = true
			w.wake.Notify()
		}
	}
	forChangedNames(old.replica, snap.replica, t.markChanged)
}

func (t *watchTable) markChanged(name string) {
	if watched := t.names[name]; watched != nil {
		watched.outdated = true
		for w := range watched.watchers {
			w.changed[name] = true
			w.wake.Notify()
		}
	}
}

func sameStatus(a, b raftfsm.OwnerStatus) bool {
	sameBan := a.Ban == b.Ban || a.Ban != nil && b.Ban != nil && a.Ban.Incarnation == b.Ban.Incarnation
	return a.Version == b.Version && a.Digest == b.Digest && sameBan
}

func sameRecord(a, b *raftfsm.Record) bool {
	return a == b || a != nil && b != nil && a.Updated.Equal(b.Updated) && bytes.Equal(a.Data, b.Data)
}

// forChangedNames calls changed, perhaps more than once, with each name whose entry may differ between two states.
func forChangedNames(old, fresh *raftfsm.State, changed func(name string)) {
	compare := func(from, to *raftfsm.State) {
		for qmid, owner := range from.Owners {
			if owner == to.Owners[qmid] {
				continue
			}
			other := cmp.Or(to.Owners[qmid], &raftfsm.Owner{})
			sameMember := owner.Name == other.Name && owner.Full == other.Full && sameRecord(owner.Member, other.Member)
			if !sameMember {
				changed(owner.Name)
			}
			for name, record := range owner.Objects {
				if counterpart := other.Objects[name]; !sameMember || !sameRecord(&record, &counterpart) {
					changed(name)
				}
			}
		}
	}
	if old != fresh {
		compare(old, fresh)
		compare(fresh, old)
	}
}

func (w *watcher) hasNews() bool { return w.summaryDue || len(w.changed) > 0 }

// lastNeeded returns the number of the frame that brings the watcher up to the table's snapshot.
func (w *watcher) lastNeeded() uint64 {
	if w.hasNews() {
		return w.sent + 1
	}
	return w.lastNews
}

// framesNeeded returns lastNeeded for each watcher that is ready, and is the process that gossip shows under its run.
func (t *watchTable) framesNeeded() map[*watcher]uint64 {
	needed := map[*watcher]uint64{}
	for _, p := range t.snap.processes {
		if w := t.watchers[watcherKey{p.Member, p.Run}]; w != nil && w.ready {
			needed[w] = w.lastNeeded()
		}
	}
	return needed
}

// recordReply notes the entries that a watcher has once it has applied the reply to its query.
func (w *watcher) recordReply(q *query, result *queryResult) {
	for name, digest := range q.Names {
		if _, registered := w.digests[name]; registered {
			w.digests[name] = result.digestOf(name, digest)
		}
	}
}

// digestOf returns the digest of a name that was asked for with another.
func (result *queryResult) digestOf(name, asked string) string {
	if fresh, differs := result.Entries[name]; differs {
		return fresh.Digest
	}
	return asked
}

// nextFrame returns all that the watcher has yet to be sent, and counts it as sent.
func (t *watchTable) nextFrame(w *watcher, now time.Time) (frame watchFrame[json.RawMessage]) {
	w.lastNews = w.lastNeeded()
	if w.acked == w.sent {
		w.awaited = now
	}
	w.sent++
	if at := t.snap.self.ReplicaAt; w.hasNews() || at != w.at {
		frame.At, w.at = at, at
	}
	if w.summaryDue {
		summary := t.summaryFor(t.snap, w.asker)
		frame.Summary, w.summaryDue = &summary, false
		w.noteAhead(summary)
	}
	if !t.snap.replica.IsBanned(w.qmid, w.asker.Incarnation) {
		t.addChanges(w, &frame)
	}
	clear(w.changed)
	return frame
}

// noteAhead follows the watcher's list of the owners whose versions it must be told, as far as a summary shows it.
func (w *watcher) noteAhead(summary queryResult) {
	ahead := slices.Collect(maps.Keys(summary.Uncommitted))
	if !summary.Authoritative {
		ahead = append(ahead, w.asker.Query.Ahead...)
	}
	slices.Sort(ahead)
	w.asker.Query.Ahead = slices.Compact(ahead)
}

func (t *watchTable) addChanges(w *watcher, frame *watchFrame[json.RawMessage]) {
	frame.Changes = make(map[string]json.RawMessage, len(w.changed))
	unknownBlock := func(l listing) bool {
		return t.snap.admissions.blockOf(l.QMID) != nil && !slices.Contains(w.asker.Query.Blocked, l.QMID)
	}
	size := 0
	for name := range w.changed {
		watched := t.names[name]
		watched.update(t.snap.replica, name)
		switch {
		case watched.entry.Digest == w.digests[name]:
		case size > maxFrameBytes || slices.ContainsFunc(watched.entry.Listings, unknownBlock):
			frame.Recheck, w.digests[name] = append(frame.Recheck, name), ""
		default:
			frame.Changes[name], w.digests[name] = watched.changeFrom(w.digests[name]), watched.entry.Digest
			size += len(frame.Changes[name])
		}
	}
}

func (n *watchedName) update(state *raftfsm.State, name string) {
	if !n.outdated {
		return
	}
	n.outdated = false
	if fresh := entryOf(listingsOf(state, name)); fresh.Digest != n.entry.Digest {
		n.base, n.delta, n.whole = n.entry.Digest, nil, nil
		if n.base != "" {
			n.delta = encode(changeBetween(n.entry, fresh))
		}
		n.entry = fresh
	}
}

func (n *watchedName) changeFrom(digest string) json.RawMessage {
	if n.delta != nil && digest == n.base {
		return n.delta
	}
	if n.whole == nil {
		n.whole = encode(n.entry)
	}
	return n.whole
}
