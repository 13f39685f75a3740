package gossip

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/internal/wake"
)

const (
	runLength = 12
	largePool = 16 // nodes
)

// Peer is the latest run of another member.
type Peer[S comparable] struct {
	Member   string
	Instance string
	Address  string
	// Run differs after each restart.
	Run string
	Up  bool
	// Left reports that the member is down because it stopped cleanly, and said so.
	Left  bool
	State S
}

// node is one run of another member, or of a copy of this one.
type node[S comparable] struct {
	meta[S]
	// listed is set once memberlist has reported the node, and alive while memberlist considers it so.
	listed, alive bool
	// presumed is since when the node has counted as listed and alive on the strength of its own push.
	presumed time.Time
	changed  time.Time
	encoded  []byte // the metadata that memberlist last reported
}

func (n *node[S]) up() bool { return n.alive && !n.Left }

// table is what a pool knows of its nodes. It is memberlist's delegate, and never calls back into it.
type table[S comparable] struct {
	self    string
	gate    Gate[S]
	changed wake.Signal

	mu  sync.Mutex
	own meta[S]
	// gossiped is the sequence of own that memberlist holds, and due the lowest that it should hold.
	gossiped, due uint64
	nodes         map[string]*node[S]
	// sorted is the name of each peer's latest node, in the order of peers. It is nil after a node has come or gone.
	sorted []string
	// answered is when a datagram was last acknowledged, or when there was last nobody to send one to.
	answered time.Time
}

func addressOf(name string) string {
	_, address, _ := strings.Cut(name, "@")
	return address
}

func (t *table[S]) ownMeta() meta[S] {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.own
}

func (t *table[S]) setState(state S) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if state == t.own.State {
		return nil
	}
	next := t.own
	next.State = state
	next.Sequence++
	if err := next.checkSize(); err != nil {
		return err
	}
	t.own = next
	return nil
}

func (t *table[S]) spreadState() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.due = t.own.Sequence
}

func (t *table[S]) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.own.Left = true
	t.own.Sequence++
}

func (t *table[S]) needsUpdate() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.gossiped < t.due
}

// recordPush records the state that a node has pushed, and reports whether it counts as alive.
//
// A new node pushes to everybody. In a large pool it is presumed alive until gossip tells of it, because an exchange of
// membership with each member would cost the square of the pool's size.
func (t *table[S]) recordPush(name string, m meta[S]) (alive bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.merge(name, m)
	if !n.listed && !n.Left && len(t.nodes) > largePool {
		n.listed, n.alive, n.presumed, t.sorted = true, true, time.Now(), nil
	}
	return n.alive
}

// presumedFor returns the names of the nodes that have been presumed alive for longer than a period.
func (t *table[S]) presumedFor(period time.Duration) (names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, n := range t.nodes {
		if !n.presumed.IsZero() && time.Since(n.presumed) > period {
			names = append(names, name)
		}
	}
	return names
}

// endPresumption counts a node as down, unless memberlist has reported it by now.
func (t *table[S]) endPresumption(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.nodes[name]; n != nil && !n.presumed.IsZero() {
		n.alive, n.presumed, t.sorted = false, time.Time{}, nil
		t.changed.Notify()
	}
}

func (t *table[S]) merge(name string, m meta[S]) *node[S] {
	n := t.nodes[name]
	if n == nil {
		n = &node[S]{meta: m}
		t.nodes[name] = n
	} else if m.Sequence > n.Sequence {
		if m.Left != n.Left {
			t.sorted = nil
		}
		n.meta = m
	}
	n.changed = time.Now()
	return n
}

func (t *table[S]) recordEvent(from *memberlist.Node, alive bool) {
	var m meta[S]
	if json.Unmarshal(from.Meta, &m) != nil {
		return // Not a member: nothing can be said about it.
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if from.Name == t.self {
		t.gossiped = m.Sequence
		return
	}
	if !t.anyUp() {
		t.answered = time.Now()
	}
	isNews := t.nodes[from.Name] == nil || m.Sequence > t.nodes[from.Name].Sequence
	n := t.merge(from.Name, m)
	if !n.listed || n.alive != alive {
		t.sorted, isNews = nil, true
	}
	n.listed, n.alive, n.presumed, n.encoded = true, alive, time.Time{}, from.Meta
	if isNews { // Otherwise a push has told of it already.
		t.changed.Notify()
	}
}

// latest returns the node name of each member's newest run, since an older run may seem alive for some seconds after a
// crash. But a run that is up is preferred to a newer one that has ended at another address, which may have been a copy.
func (t *table[S]) latest() map[identity]string {
	type place struct{ member, address string }
	newest := map[place]string{}
	for name, n := range t.nodes {
		at := place{n.Member, addressOf(name)}
		if other, ok := newest[at]; n.listed && !n.isDuplicate(t.own) && (!ok || t.isNewer(name, other)) {
			newest[at] = name
		}
	}
	names := make(map[identity]string, len(newest))
	for _, name := range newest {
		id := t.nodes[name].identity()
		if other, ok := names[id]; !ok || t.isPreferred(name, other) {
			names[id] = name
		}
	}
	return names
}

// isPreferred chooses between two nodes of one identity: the one that is up or, if both or neither is, the newer.
func (t *table[S]) isPreferred(name, other string) bool {
	if up := t.nodes[name].up(); up != t.nodes[other].up() {
		return up
	}
	return t.isNewer(name, other)
}

func (t *table[S]) isNewer(name, other string) bool {
	return cmp.Or(cmp.Compare(t.nodes[name].Started, t.nodes[other].Started), cmp.Compare(name, other)) > 0
}

func (t *table[S]) anyUp() bool {
	for _, n := range t.nodes {
		if n.up() && !n.isDuplicate(t.own) && !t.gate.Blocks(n.Member) {
			return true
		}
	}
	return false
}

func (t *table[S]) peers() []Peer[S] {
	t.mu.Lock()
	defer t.mu.Unlock()
	byAge := func(a, b string) int {
		return cmp.Or(cmp.Compare(t.nodes[a].Member, t.nodes[b].Member), cmp.Compare(t.nodes[b].Started, t.nodes[a].Started), cmp.Compare(b, a))
	}
	if t.sorted == nil {
		t.sorted = slices.SortedFunc(maps.Values(t.latest()), byAge)
	}
	peers := slices.Grow([]Peer[S](nil), len(t.sorted))
	for _, name := range t.sorted {
		n := t.nodes[name]
		run, address, _ := strings.Cut(name, "@")
		up := n.up() && !t.gate.Blocks(n.Member)
		peers = append(peers, Peer[S]{Member: n.Member, Instance: n.Instance, Address: address, Run: run, Up: up, Left: n.Left, State: n.State})
	}
	return peers
}

func (t *table[S]) duplicates() (addresses []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for name, n := range t.nodes {
		if n.isDuplicate(t.own) && n.up() {
			addresses = append(addresses, addressOf(name))
		}
	}
	return addresses
}

// prune forgets runs that have been over for longer than grace, but keeps each member's last one. A run that outlives
// a "newer" one by that long is really the newer: the clock was set back.
func (t *table[S]) prune(grace time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	latest, running := t.latest(), map[identity]bool{}
	for _, n := range t.nodes {
		running[n.identity()] = running[n.identity()] || n.up()
	}
	for name, n := range t.nodes {
		if !n.alive && time.Since(n.changed) > grace && (latest[n.identity()] != name || running[n.identity()]) {
			delete(t.nodes, name)
			t.sorted = nil
			t.changed.Notify()
		}
	}
}

func (t *table[S]) unansweredFor() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.anyUp() {
		return 0
	}
	return time.Since(t.answered)
}

func (t *table[S]) NotifyJoin(n *memberlist.Node)   { t.recordEvent(n, true) }
func (t *table[S]) NotifyUpdate(n *memberlist.Node) { t.recordEvent(n, true) }
func (t *table[S]) NotifyLeave(n *memberlist.Node)  { t.recordEvent(n, false) }

// NotifyPingComplete is called only for a direct answer over UDP.
func (t *table[S]) NotifyPingComplete(*memberlist.Node, time.Duration, []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answered = time.Now()
}

func (t *table[S]) NodeMeta(int) []byte {
	data, _ := json.Marshal(t.ownMeta()) // checkSize has marshalled it once.
	return data
}

// exchangedState is the sender's own state in an exchange of membership, since memberlist lacks what was set quietly.
type exchangedState[S comparable] struct {
	Node string  `json:"node"`
	Meta meta[S] `json:"meta"`
}

func (t *table[S]) LocalState(bool) []byte {
	data, _ := json.Marshal(exchangedState[S]{t.self, t.ownMeta()}) // checkSize has marshalled it once.
	return data
}

func (t *table[S]) MergeRemoteState(data []byte, _ bool) {
	var remote exchangedState[S]
	if json.Unmarshal(data, &remote) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if n := t.nodes[remote.Node]; n != nil && n.identity() == remote.Meta.identity() && remote.Meta.Sequence > n.Sequence {
		t.merge(remote.Node, remote.Meta)
		t.changed.Notify()
	}
}

// The rest of memberlist's hooks carry nothing.

func (t *table[S]) AckPayload() []byte              { return nil }
func (t *table[S]) NotifyMsg([]byte)                {}
func (t *table[S]) GetBroadcasts(int, int) [][]byte { return nil }
