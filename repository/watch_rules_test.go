package repository

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/raftfsm"
)

// watchModel is a watchTable and its watchers' caches, with no network between them.
type watchModel struct {
	*testing.T
	table watchTable
}

type modelWatcher struct {
	*watcher
	cache cache
	state watchState
}

var modelGroup = raftfsm.Group{Epoch: 1, ID: "G"}

func newWatchModel(t *testing.T) *watchModel {
	m := &watchModel{T: t, table: newWatchServer(&env{}, nil).table}
	m.advance(&raftfsm.State{Index: 1, Owners: map[string]*raftfsm.Owner{}})
	return m
}

func (m *watchModel) advance(state *raftfsm.State) {
	self := gossipState{ReplicaAt: position{modelGroup, state.Index}, Authoritative: true}
	m.table.advance(&snapshot{replica: state, committed: state, self: self, newest: self.ReplicaAt, admissions: newAdmissions(Config{}, admissionFacts{})})
}

// set gives an owner an object with a text, or deletes the object if the text is blank.
func (m *watchModel) set(qmid, name, text string) {
	next := *m.table.snap.replica
	next.Index, next.Owners = next.Index+1, maps.Clone(next.Owners)
	owner := raftfsm.Owner{Name: qmid, Member: &raftfsm.Record{Data: encode("member")}, Objects: map[string]raftfsm.Record{}}
	if old := next.Owners[qmid]; old != nil {
		maps.Copy(owner.Objects, old.Objects)
	}
	owner.Objects[name] = raftfsm.Record{Data: encode(text)}
	if text == "" {
		delete(owner.Objects, name)
	}
	next.Owners[qmid] = &owner
	m.advance(&next)
}

func (m *watchModel) watcher(run string) *modelWatcher {
	w := &modelWatcher{watcher: &watcher{watcherKey: watcherKey{"W", run}, wake: wake.NewSignal(), close: func() {}}}
	w.cache.entries, w.state.digests = map[string]*cachedEntry{}, map[string]string{}
	if err := m.table.add(w.watcher); err != nil {
		m.Fatal(err)
	}
	return w
}

// deliver sends a watcher its next frame, in reply to a query for the names if there are any, and returns it as encoded.
func (m *watchModel) deliver(w *modelWatcher, names ...string) string {
	var asked watchMessage
	var reply *queryResult
	if len(names) > 0 {
		asked.Query = &query{Names: map[string]string{}}
		result := m.table.summaryFor(m.table.snap, w.asker)
		reply, result.Entries = &result, map[string]entry{}
		for _, name := range names {
			asked.Query.Names[name], result.Entries[name] = "", entryOf(listingsOf(m.table.snap.replica, name))
		}
		if err := m.table.register(w.watcher, asked); err != nil {
			m.Fatal(err)
		}
		w.recordReply(asked.Query, reply)
	}
	sent := m.table.nextFrame(w.watcher, time.Time{})
	sent.Reply = reply
	var frame watchFrame[entryChange]
	if err := json.Unmarshal(encode(sent), &frame); err != nil {
		m.Fatal(err)
	}
	w.cache.applyFrame(&w.state, asked, frame, &snapshot{}, time.Time{})
	return string(encode(sent))
}

func textsOf(listings []listing) string {
	var texts []string
	for _, l := range listings {
		texts = append(texts, l.QMID+"="+strings.Trim(string(l.Object.Data), `"`))
	}
	slices.Sort(texts)
	return strings.Join(texts, " ")
}

func TestAWatchersCacheEqualsTheDirectoryAfterEachFrameHoweverManyItMisses(t *testing.T) {
	t.Parallel()
	m, random := newWatchModel(t), rand.New(rand.NewPCG(1, 2))
	watchers := []*modelWatcher{m.watcher("1"), m.watcher("2"), m.watcher("3")}
	name := func() string { return fmt.Sprint("Q", random.IntN(6)) }
	for step := range 3000 {
		m.set(fmt.Sprint("M", random.IntN(4)), name(), []string{"", "a", "b"}[random.IntN(3)])
		for i, w := range watchers {
			switch {
			case step == 0 || random.IntN(200) == 0:
				m.deliver(w, name())
			case random.IntN(1+4*i) == 0:
				m.deliver(w)
			default:
				continue
			}
			for name, e := range w.cache.entries {
				got, want := textsOf(e.Listings), textsOf(listingsOf(m.table.snap.replica, name))
				if got != want || e.doubtful || e.checkedAt != m.table.snap.self.ReplicaAt {
					t.Fatalf("step %d: watcher %d has %s as %q, want %q: %+v", step, i, name, got, want, e)
				}
			}
		}
	}
	for _, w := range watchers {
		m.table.remove(w.watcher)
	}
	if len(m.table.names) > 0 {
		t.Errorf("%d names outlast their watchers", len(m.table.names))
	}
}

func TestOnlyItsWatchersAreSentAChangeAndOnlyTheListingThatDiffers(t *testing.T) {
	t.Parallel()
	m := newWatchModel(t)
	m.set("A", "Q", "unchanged")
	m.set("B", "Q", "before")
	user, bystander := m.watcher("1"), m.watcher("2")
	m.set("B", "OTHER", "x")
	m.deliver(user, "Q")
	m.deliver(bystander, "OTHER")
	m.set("B", "Q", "after")
	if bystander.hasNews() || !user.hasNews() {
		t.Fatalf("the bystander has news: %v; the user: %v", bystander.hasNews(), user.hasNews())
	}
	if frame := m.deliver(user); !strings.Contains(frame, "after") || strings.Contains(frame, "unchanged") || strings.Contains(frame, "summary") {
		t.Errorf("the frame is %s", frame)
	}
}

func TestAChangeToAnEntryFromElsewhereIsAskedForAndNotApplied(t *testing.T) {
	t.Parallel()
	m := newWatchModel(t)
	m.set("A", "Q", "first")
	w := m.watcher("1")
	m.deliver(w, "Q")
	w.cache.entries["Q"].Digest = "from another full repository"
	m.set("A", "Q", "second")
	m.deliver(w)
	if e := w.cache.entries["Q"]; !e.doubtful || textsOf(e.Listings) != "A=first" {
		t.Errorf("the entry is %+v", e)
	}
}

func TestAWatcherCannotRegisterNamesWithoutLimit(t *testing.T) {
	t.Parallel()
	m := newWatchModel(t)
	w, q := m.watcher("1"), &query{Names: map[string]string{}}
	for i := range 33 {
		q.Names[fmt.Sprint(i, strings.Repeat("x", 1<<20))] = ""
	}
	if err := m.table.register(w.watcher, watchMessage{Query: q}); err == nil || !strings.Contains(err.Error(), "limit of 32 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestUncommittedRecordsOutlastAReplicaThatLacksThem(t *testing.T) {
	t.Parallel()
	versions := func(counter uint64) map[string]raftfsm.Version {
		return map[string]raftfsm.Version{"A": {Incarnation: 1, Counter: counter}}
	}
	listed := func(text string) map[string]entry {
		return map[string]entry{"Q": entryOf([]listing{{QMID: "A", Object: &raftfsm.Record{Data: encode(text)}}})}
	}
	for name, test := range map[string]struct {
		result  queryResult
		ownerUp bool
		want    string
	}{
		"an older commit":                    {queryResult{Committed: versions(1)}, true, "A=held"},
		"an older uncommitted version":       {queryResult{Uncommitted: versions(1)}, true, "A=held"},
		"a newer uncommitted version":        {queryResult{Uncommitted: versions(3)}, true, "A=next"},
		"a newer commit":                     {queryResult{Committed: versions(3)}, false, "A=next"},
		"an earlier release":                 {queryResult{earlierRelease: true}, true, "A=held"},
		"an earlier release, authoritative":  {queryResult{earlierRelease: true, Authoritative: true}, true, "A=next"},
		"an earlier release, the owner down": {queryResult{earlierRelease: true, Authoritative: true}, false, "A=held"},
		"authoritative, the owner down":      {queryResult{Committed: versions(1), Authoritative: true}, false, "A=held"},
		"authoritative, the owner restored":  {queryResult{Committed: versions(1), Authoritative: true}, true, "A=next"},
	} {
		c, snap := cache{entries: map[string]*cachedEntry{}}, &snapshot{peers: map[string]peer{"A": {Up: test.ownerUp}}}
		test.result.Entries = listed("next")
		for _, result := range []queryResult{{Uncommitted: versions(2), Entries: listed("held")}, test.result} {
			result.At = position{modelGroup, 1}
			c.discount(&result, snap)
			c.applyResult(&query{Names: map[string]string{"Q": ""}}, result, time.Time{})
		}
		if got := textsOf(c.entries["Q"].Listings); got != test.want {
			t.Errorf("%s: the cache has %q, want %q", name, got, test.want)
		}
	}
}

func TestAnOlderResultGivesOnlyItsUncommittedRecordsAndOnlyWithoutAQuorum(t *testing.T) {
	t.Parallel()
	listed := func(text string) map[string]entry {
		object := &raftfsm.Record{Data: encode(text)}
		return map[string]entry{"Q": entryOf([]listing{{QMID: "A", Object: object}, {QMID: "B", Object: object}})}
	}
	for noQuorum, want := range map[bool]string{true: "A=survivor B=committed", false: "A=committed B=committed"} {
		c, snap := cache{entries: map[string]*cachedEntry{}}, &snapshot{replicaPeers: []peer{{State: gossipState{NoQuorum: noQuorum}}}}
		for _, result := range []queryResult{
			{At: position{modelGroup, 2}, Entries: listed("committed")},
			{At: position{modelGroup, 1}, Entries: listed("survivor"), Uncommitted: map[string]raftfsm.Version{"A": {Counter: 1}}},
		} {
			c.discount(&result, snap)
			c.applyResult(&query{Names: map[string]string{"Q": ""}}, result, time.Time{})
		}
		if e := c.entries["Q"]; textsOf(e.Listings) != want || e.doubtful == noQuorum || c.summaryDoubtful == noQuorum || e.checkedAt.Index != 2 {
			t.Errorf("with noQuorum %v, the cache has %q, want %q: %+v", noQuorum, textsOf(e.Listings), want, e)
		}
	}
}

func TestAReplicaThatLacksACommitBringsBackNoDeletedNameButTellsOfARemoval(t *testing.T) {
	t.Parallel()
	deletion := map[string]raftfsm.Version{"A": {Incarnation: 1, Counter: 2}}
	c := cache{entries: map[string]*cachedEntry{}}
	apply := func(q *query, result queryResult) {
		c.discount(&result, &snapshot{})
		c.applyResult(q, result, time.Time{})
	}
	apply(&query{}, queryResult{At: position{modelGroup, 1}, Uncommitted: deletion})
	apply(&query{}, queryResult{At: position{modelGroup, 2}, Committed: deletion, Authoritative: true})
	apply(&query{Names: map[string]string{"Q": ""}}, queryResult{
		At: position{modelGroup, 1}, Established: true, Entries: map[string]entry{"Q": entryOf([]listing{{QMID: "A"}})},
		Uncommitted: map[string]raftfsm.Version{"B": {Incarnation: 1}}, Exclusions: exclusions{Removed: []forcedRemoval{{QMID: "B"}}},
	})
	if c.entries["Q"] != nil || !c.exclusions.wasRemoved("B") {
		t.Errorf("the cache has %+v and %+v", c.entries["Q"], c.exclusions)
	}
}

func TestAnAbsenceInDoubtIsAskedForAgain(t *testing.T) {
	t.Parallel()
	at := position{modelGroup, 1}
	v := view{snap: &snapshot{newest: at, replicaPeers: []peer{{State: gossipState{Authoritative: true}}}}}
	v.cache.entries = map[string]*cachedEntry{"Q": {checkedAt: at}}
	_, before := v.resolve("Q")
	v.doubtCache()
	if _, after := v.resolve("Q"); !before || after {
		t.Errorf("the absence is confirmed before the doubt: %v; after it: %v", before, after)
	}
}

func TestAnIndexIsGossipedOnlyIfSomebodyNeedsIt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		authoritative bool
		other         peer
		want          bool
	}{
		"an upgraded member":                 {true, peer{Up: true, State: gossipState{Watches: true}}, false},
		"an older member":                    {true, peer{Up: true}, true},
		"an older member that is down":       {true, peer{}, false},
		"a full repository that may be late": {true, peer{Up: true, State: gossipState{Watches: true, Voter: "1"}}, true},
		"no quorum":                          {false, peer{Up: true, State: gossipState{Watches: true}}, true},
	} {
		snap := snapshot{self: gossipState{Authoritative: test.authoritative}, processes: []peer{test.other}}
		if got := snap.gossipsIndex(); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
