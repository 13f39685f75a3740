package repository_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/repository"
	"github.com/ferrymq/ferry/test/testwait"
)

func TestMain(m *testing.M) {
	testwait.RaiseParallel()
	os.Exit(m.Run())
}

var (
	// shortTimeouts notice failures soon. A busy machine may also cause false ones, so these tests wait for outcomes.
	shortTimeouts = repository.Settings{ElectionTimeout: 250 * time.Millisecond, ProbeInterval: 250 * time.Millisecond, RetryInterval: 200 * time.Millisecond}
	// shortProbes are for tests in which a group that has lost its voters is replaced, which takes 20 probe intervals.
	shortProbes = repository.Settings{ElectionTimeout: 250 * time.Millisecond, ProbeInterval: 100 * time.Millisecond, RetryInterval: 200 * time.Millisecond}
	// longTimeouts cause no false failure, so that a test can check what holds the moment a call returns.
	longTimeouts = repository.Settings{ElectionTimeout: 5 * time.Second, ProbeInterval: 5 * time.Second, RetryInterval: 200 * time.Millisecond, RequestTimeout: time.Minute}
)

var clusterCount atomic.Int64

// cluster is some queue managers on loopback, with a network that can be cut.
type cluster struct {
	tb       testing.TB
	name     string
	settings repository.Settings
	log      lockedBuffer
	nodes    []*node

	mu sync.Mutex
	// side maps a port to its side of a partition.
	side        map[int]int
	severed     [2]int         // the ports of two nodes that cannot reach each other, though both reach the rest
	sources     map[int]string // by port, the address that a node calls from, if it is not the default
	links       []link
	noUDP       bool
	dropNotices atomic.Bool
	// dropVoterChanges loses Raft's configuration entries, and droppedVoterChange records that one was lost.
	dropVoterChanges, droppedVoterChange atomic.Bool
}

type link struct {
	from, to int
	conn     net.Conn
}

// lossyConn loses notices, which it knows by their preamble, and configuration entries, by their type in MessagePack.
type lossyConn struct {
	net.Conn
	c *cluster
}

func (l lossyConn) Write(p []byte) (int, error) {
	if l.c.dropNotices.Load() && strings.Contains(string(p), `"protocol":"notice"`) {
		return 0, errors.New("lost")
	}
	if l.c.dropVoterChanges.Load() && strings.Contains(string(p), "\xa4Type\x05") {
		l.c.droppedVoterChange.Store(true)
		return 0, errors.New("lost")
	}
	return l.Conn.Write(p)
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func newCluster(tb testing.TB, settings repository.Settings) *cluster {
	if t, ok := tb.(*testing.T); ok {
		t.Parallel()
	}
	c := &cluster{tb: tb, name: fmt.Sprintf("C%d.%d", os.Getpid(), clusterCount.Add(1)), settings: settings, side: map[int]int{}, sources: map[int]string{}}
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log("\n" + c.log.String())
		}
	})
	return c
}

// cut puts the nodes on a side of their own. Side 0 is where all begin.
func (c *cluster) cut(side int, nodes ...*node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range nodes {
		c.side[n.mux.Addr().Port] = side
	}
	c.closeCutLinks()
}

// sever cuts two nodes off from each other only. With no nodes, it mends that.
func (c *cluster) sever(pair ...*node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.severed = [2]int{}
	for i, n := range pair {
		c.severed[i] = n.mux.Addr().Port
	}
	c.closeCutLinks()
}

func (c *cluster) isCut(from, to int) bool {
	return c.side[from] != c.side[to] || c.severed == [2]int{from, to} || c.severed == [2]int{to, from}
}

func (c *cluster) closeCutLinks() {
	for _, l := range c.links {
		if c.isCut(l.from, l.to) {
			l.conn.Close()
		}
	}
}

func (c *cluster) callFrom(n *node, address string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sources[n.mux.Addr().Port] = address
}

func (c *cluster) listen() *portmux.Mux {
	mux, err := portmux.Listen("127.0.0.1:0", nil)
	if err != nil {
		c.tb.Fatal(err)
	}
	c.tb.Cleanup(func() { mux.Close() })
	from := mux.Addr().Port
	mux.SetDialer(func(ctx context.Context, _, address string) (net.Conn, error) {
		c.mu.Lock()
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(c.sources[from])}}
		c.mu.Unlock()
		conn, err := dialer.DialContext(ctx, "tcp4", address)
		if err != nil {
			return nil, err
		}
		to := conn.RemoteAddr().(*net.TCPAddr).Port
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.isCut(from, to) {
			conn.Close()
			return nil, errors.New("network is unreachable")
		}
		c.links = append(c.links, link{from, to, conn})
		return lossyConn{conn, c}, nil
	})
	mux.SetDatagramFilter(func(to netip.AddrPort) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return !c.noUDP && !c.isCut(from, int(to.Port()))
	})
	return mux
}

type memoryStore struct{ data atomic.Pointer[[]byte] }

func (l *memoryStore) Load() []byte {
	if data := l.data.Load(); data != nil {
		return *data
	}
	return nil
}

func (l *memoryStore) Store(data []byte) error {
	l.data.Store(&data)
	return nil
}

// node is a queue manager. It keeps its port while stopped, so that no other test can take it.
type node struct {
	*repository.Repository
	c          *cluster
	name, qmid string
	dir        string
	mux        *portmux.Mux
	state      memoryStore
	declared   repository.Declaration
	gate       repository.Gate
	changes    atomic.Int64
	cameUp     lockedBuffer
	copied     lockedBuffer
}

// add makes a queue manager that is not running, and has no definitions.
func (c *cluster) add(name string) *node {
	n := &node{c: c, name: name, dir: c.tb.TempDir(), mux: c.listen()}
	n.qmid = fmt.Sprintf("%s_%d", name, n.mux.Addr().Port)
	c.nodes = append(c.nodes, n)
	c.tb.Cleanup(c.stopAll)
	return n
}

// stopAll stops the nodes together, since each waits for a round of gossip as it leaves.
func (c *cluster) stopAll() {
	var stopping sync.WaitGroup
	for _, n := range c.nodes {
		stopping.Go(n.stop)
	}
	stopping.Wait()
}

func (c *cluster) member(name string, full bool, seeds ...*node) *node {
	n := c.add(name)
	n.declared = repository.Declaration{Full: full, Receivers: []repository.Receiver{n.receiver()}}
	for _, seed := range seeds {
		n.declared.Seeds = append(n.declared.Seeds, seed.asSeed())
	}
	n.start()
	return n
}

func (c *cluster) partial(name string, seeds ...*node) *node {
	n := c.member(name, false, seeds...)
	n.flush()
	return n
}

// fulls starts full repositories one after another, each with an instance of Q, and waits until all vote.
func (c *cluster) fulls(names ...string) []*node {
	var nodes []*node
	for _, name := range names {
		n := c.member(name, true, nodes...)
		n.define("Q")
		n.flush()
		nodes = append(nodes, n)
	}
	c.waitGroup(nodes...)
	return nodes
}

func (n *node) address() string { return "localhost:" + strconv.Itoa(n.mux.Addr().Port) }

func (n *node) receiver() repository.Receiver {
	return repository.Receiver{Channel: "TO." + n.name, Addresses: []string{n.address()}, Weight: 50, Heartbeat: time.Minute}
}

func (n *node) asSeed() repository.Seed {
	return repository.Seed{Channel: "TO." + n.name, Addresses: []string{n.address()}}
}

func (n *node) config() repository.Config {
	return repository.Config{
		Cluster: n.c.name, Dir: n.dir, QMID: n.qmid, Name: n.name, Mux: n.mux, Settings: n.c.settings, Gate: n.gate,
		StoredState: n.state.Load(), StoreState: n.state.Store,
		Logger:     hclog.New(&hclog.LoggerOptions{Name: n.name, Output: &n.c.log, Level: hclog.Info}),
		OnChange:   func() { n.changes.Add(1) },
		OnCopy:     func(err error) { fmt.Fprintln(&n.copied, err) },
		OnMemberUp: func(qmid string) { fmt.Fprintln(&n.cameUp, qmid) },
	}
}

func (n *node) start() {
	n.c.tb.Helper()
	var err error
	if n.Repository, err = repository.Open(n.config()); err != nil {
		n.c.tb.Fatal(err)
	}
	n.Declare(n.declared)
}

func (n *node) stop() {
	if n.Repository != nil {
		if err := n.Close(); err != nil {
			n.c.tb.Error(err)
		}
	}
}

// kill stops the node without telling the others.
func (n *node) kill() {
	n.c.cut(n.mux.Addr().Port, n)
	n.stop()
	n.c.cut(0, n)
}

func (n *node) change(edit func(*repository.Declaration)) {
	edit(&n.declared)
	n.Declare(n.declared)
}

func (n *node) define(names ...string) {
	n.change(func(d *repository.Declaration) {
		for _, name := range names {
			d.Objects = append(d.Objects, repository.Object{Name: name, Kind: repository.LocalQueue, Bind: repository.BindNotFixed})
		}
	})
}

func (n *node) delete(name string) {
	n.change(func(d *repository.Declaration) {
		d.Objects = slices.DeleteFunc(d.Objects, func(o repository.Object) bool { return o.Name == name })
	})
}

func (n *node) suspend(suspended bool) {
	n.change(func(d *repository.Declaration) { d.Suspended = suspended })
}

func (n *node) flushOnce() error {
	ctx, cancel := context.WithTimeout(context.Background(), testwait.Timeout)
	defer cancel()
	return n.Flush(ctx)
}

func (n *node) flush() {
	n.c.tb.Helper()
	testwait.Until(n.c.tb, n.flushOnce)
}

// describe renders instances as "QM1 QM2(suspended)(down)(inhibited)".
func describe(instances []repository.Instance) string {
	var words []string
	for _, instance := range instances {
		word := instance.Member.Name
		if instance.Member.Suspended {
			word += "(suspended)"
		}
		if instance.Member.Liveness == repository.Down {
			word += "(down)"
		}
		if instance.PutInhibited {
			word += "(inhibited)"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// nobody stands for ErrNoRepository in place of a description.
const nobody = "nobody to ask"

func (n *node) sees(name, want string) error {
	answer, err := n.Lookup(context.Background(), name)
	got := describe(answer.Instances)
	if errors.Is(err, repository.ErrNoRepository) {
		got = nobody
	} else if err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("%s sees %s at %q (error %v), want %q; warnings: %q", n.name, name, got, fmt.Sprint(err), want, n.Status().Warnings)
	}
	return nil
}

// now checks that each node sees the instances at the first attempt.
func (c *cluster) now(name, want string, nodes ...*node) {
	c.tb.Helper()
	for _, n := range nodes {
		if err := n.sees(name, want); err != nil {
			c.tb.Fatal(err)
		}
	}
}

// soon waits until each node sees the instances.
func (c *cluster) soon(name, want string, nodes ...*node) {
	c.tb.Helper()
	for _, n := range nodes {
		testwait.Until(c.tb, func() error { return n.sees(name, want) })
	}
}

// waitGroup waits until exactly these nodes are the voters of one group with a leader, and returns the leader.
func (c *cluster) waitGroup(nodes ...*node) (leader *node) {
	c.tb.Helper()
	testwait.Until(c.tb, func() error {
		leader = nil
		first := nodes[0].Status()
		for _, n := range nodes {
			s := n.Status()
			if s.Raft == nil || first.Raft == nil || !s.Raft.Quorum || s.Group != first.Group || s.Index != first.Index ||
				len(s.Raft.Voters) != len(nodes) || !slices.Equal(s.Raft.Voters, first.Raft.Voters) ||
				!slices.ContainsFunc(s.Raft.Voters, func(v repository.Voter) bool { return v.QMID == n.qmid && v.Voting }) {
				return fmt.Errorf("%s is not in the group: %+v %+v", n.name, s, s.Raft)
			}
			if s.Raft.State == "leader" {
				leader = n
			}
		}
		if leader == nil {
			return errors.New("no leader")
		}
		return nil
	})
	return leader
}

func (n *node) waitStatus(what string, holds func(repository.Status) bool) {
	n.c.tb.Helper()
	testwait.Until(n.c.tb, func() error {
		if s := n.Status(); !holds(s) {
			return fmt.Errorf("%s: want %s, got %+v %+v", n.name, what, s, s.Raft)
		}
		return nil
	})
}

func warns(s repository.Status, text string) bool {
	return strings.Contains(strings.Join(s.Warnings, "\n"), text)
}

func (n *node) waitWarning(text string) {
	n.c.tb.Helper()
	n.waitStatus("a warning with "+strconv.Quote(text), func(s repository.Status) bool { return warns(s, text) })
}

func (n *node) waitMembers(want string) {
	n.c.tb.Helper()
	testwait.Until(n.c.tb, func() error {
		var names []string
		for _, member := range n.Members() {
			names = append(names, member.Name)
		}
		if got := strings.Join(names, " "); got != want {
			return fmt.Errorf("%s knows members %q, want %q", n.name, got, want)
		}
		return nil
	})
}

// remove repeats a removal that fails for want of a quorum, and may have been applied all the same.
func (n *node) remove(removal repository.Removal) {
	n.c.tb.Helper()
	tried := false
	testwait.Until(n.c.tb, func() error {
		err := n.ForceRemove(context.Background(), removal)
		if tried && errors.Is(err, repository.ErrUnknownMember) {
			return nil
		}
		tried = tried || errors.Is(err, repository.ErrNoQuorum)
		return err
	})
}

func without(nodes []*node, n *node) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(other *node) bool { return other == n })
}
