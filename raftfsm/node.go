package raftfsm

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/transport/raftnet"
)

// Node is one running server of a group. It is safe for concurrent use, and State and Status still answer after Close.
type Node struct {
	config   Config
	identity atomic.Pointer[identity]
	stores   *stores
	fsm      *fsm
	layer    *raftnet.Layer
	raft     *raft.Raft
	// recorded is the value under keyApplied. Only Raft's FSM goroutine uses it.
	recorded uint64

	tasks     *background.Group
	futures   *background.Group // The goroutines that wait for Raft.
	closing   sync.Once
	exclusive chan struct{} // It holds a token during Exclusively.
}

// Server is one server of a group. It travels as JSON in a request to join.
type Server struct {
	ID     VoterID `json:"voter"`
	Voting bool    `json:"voting,omitempty"`
}

type Status struct {
	ID    VoterID
	Group Group
	// CaughtUp reports that the replica was once as new as the leader's.
	CaughtUp bool
	// Leader is empty while none is known.
	Leader    VoterID
	Candidate bool
	Servers   []Server
	// Failure is why the replica stopped applying commands, if it did.
	Failure error
}

func (s Status) Leading() bool { return s.Leader != "" && s.Leader == s.ID }

func (s Status) Server(id VoterID) (Server, bool) {
	if i := slices.IndexFunc(s.Servers, func(server Server) bool { return server.ID == id }); i >= 0 {
		return s.Servers[i], true
	}
	return Server{}, false
}

func (n *Node) State() *State { return n.fsm.state.Load() }

// Status never waits for Raft.
func (n *Node) Status() Status {
	id := n.identity.Load()
	_, leader := n.raft.LeaderWithID()
	status := Status{
		ID: id.Voter, Group: id.Group, CaughtUp: id.CaughtUp,
		Leader: VoterID(leader), Candidate: n.raft.State() == raft.Candidate, Failure: n.fsm.err(),
	}
	for _, server := range n.raft.GetConfiguration().Configuration().Servers {
		status.Servers = append(status.Servers, Server{ID: VoterID(server.ID), Voting: server.Suffrage == raft.Voter})
	}
	return status
}

// Progress returns the term, and the indexes of the last log entry and the last snapshot.
func (n *Node) Progress() (term, last, snapshot uint64) {
	snapshot, _ = strconv.ParseUint(n.raft.Stats()["last_snapshot_index"], 10, 64) // Raft has no typed way to ask.
	return n.raft.CurrentTerm(), n.raft.LastIndex(), snapshot
}

// onApplied runs on Raft's FSM goroutine after each change.
func (n *Node) onApplied() {
	if index := n.State().Applied; index != n.recorded {
		if err := n.stores.SetUint64(keyApplied, index); err != nil {
			n.config.Logger.Error("cannot record the replica's position; check the disk", "error", err)
		}
		n.recorded = index
	}
	n.config.OnChange()
}

// watch calls OnChange at the start, and when the leader or this node's Raft state changes.
func (n *Node) watch(ctx context.Context, events <-chan raft.Observation) {
	for {
		n.config.OnChange()
		select {
		case <-events:
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) MarkCaughtUp() error {
	id := *n.identity.Load()
	id.CaughtUp = true
	if err := id.write(n.config.Dir); err != nil {
		return err
	}
	n.identity.Store(&id)
	n.config.OnChange()
	return nil
}

// Apply commits a command, on the leader. After an error the command may or may not have been applied; repeat it.
func (n *Node) Apply(ctx context.Context, command Command) (Outcome, error) {
	command.At = time.Now().UTC()
	data, err := seal(&command)
	if err != nil {
		return Outcome{}, err
	}
	var future raft.ApplyFuture
	if err := n.wait(ctx, func() raft.Future { future = n.raft.Apply(data, rpcTimeout); return future }); err != nil {
		return Outcome{}, err
	}
	outcome, ok := future.Response().(Outcome)
	if !ok {
		return Outcome{}, n.fsm.err()
	}
	if outcome.Index != outcome.From || command.Share != nil {
		// The next entry tells the followers that this one is committed. Nobody waits for it.
		go n.raft.Barrier(rpcTimeout)
	}
	return outcome, nil
}

// Barrier returns, on the leader, once State holds everything committed before the call.
func (n *Node) Barrier(ctx context.Context) error {
	return n.wait(ctx, func() raft.Future { return n.raft.Barrier(rpcTimeout) })
}

// Exclusively waits until no other caller is between Exclusively and release. A leader can so check the state and commit a
// command as one step.
func (n *Node) Exclusively(ctx context.Context) (release func(), err error) {
	select {
	case n.exclusive <- struct{}{}:
		return func() { <-n.exclusive }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for earlier changes: %w", ctx.Err())
	}
}

// Add puts a server in the group, or gives it a vote, on the leader. It never takes a vote away.
func (n *Node) Add(ctx context.Context, server Server) error {
	add := n.raft.AddNonvoter
	if server.Voting {
		add = n.raft.AddVoter
	}
	return n.wait(ctx, func() raft.Future {
		return add(raft.ServerID(server.ID), raft.ServerAddress(server.ID), 0, rpcTimeout)
	})
}

func (n *Node) Remove(ctx context.Context, id VoterID) error {
	return n.wait(ctx, func() raft.Future { return n.raft.RemoveServer(raft.ServerID(id), 0, rpcTimeout) })
}

// wait waits for a Raft future until ctx ends. A future has no time-out, and may never end after a shutdown.
func (n *Node) wait(ctx context.Context, begin func() raft.Future) error {
	done := make(chan error, 1)
	n.futures.Go(func(context.Context) { done <- begin().Error() })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("waiting for the other voters: %w", ctx.Err())
	case <-n.tasks.Context().Done():
		return raft.ErrRaftShutdown
	}
}

// awaitFutures gives the calls under way a moment to end. Raft never answers one that is committed, but not yet
// applied, when it shuts down, and that call's goroutine would stay. It does answer those that cannot commit.
func (n *Node) awaitFutures() {
	ended := make(chan struct{})
	go func() {
		n.futures.Stop()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(250 * time.Millisecond):
	}
}

// Close stops the node. It stays a voter of its group.
func (n *Node) Close() (err error) {
	n.closing.Do(func() {
		n.tasks.Cancel()
		n.awaitFutures()
		stopped := n.raft.Shutdown()
		// Raft's shutdown waits for its calls, so their connections are closed first.
		err = errors.Join(n.layer.Close(), stopped.Error(), n.stores.Close())
		n.tasks.Stop()
	})
	return err
}

// Group identifies a Raft group. The zero value is no group, and loses to all.
type Group struct {
	Epoch uint64 `json:"epoch"`
	ID    string `json:"id"`
}

// NewGroup makes a group's identity. The id is a prefix that falls with time, and then a random part. So within an
// epoch the older group wins, and a newcomer that started alone yields to the established group.
func NewGroup(epoch uint64) Group {
	return Group{Epoch: epoch, ID: fmt.Sprintf("%012x%s", math.MaxInt64>>16-time.Now().UnixMilli(), rand.Text()[:10])}
}

func (g Group) Outranks(other Group) bool {
	return cmp.Or(cmp.Compare(g.Epoch, other.Epoch), cmp.Compare(g.ID, other.ID)) > 0
}

func (g Group) String() string { return fmt.Sprintf("%d-%s", g.Epoch, g.ID) }

// VoterID identifies one set of Raft stores: "QMID/RANDOM", or "QMID/INSTANCE.RANDOM" for an instance of a replicated
// queue manager. The id of erased stores is never used again.
type VoterID string

func newVoterID(qmid, instance string) VoterID {
	return VoterID(qmid + "/" + strings.TrimPrefix(instance+"."+rand.Text()[:10], "."))
}

// Instance returns the instance that keeps the stores, or "".
func (v VoterID) Instance() string {
	return v.Suffix()[:max(0, strings.LastIndexByte(v.Suffix(), '.'))]
}

// QMID returns the queue manager that keeps the stores.
func (v VoterID) QMID() string { return string(v[:max(0, strings.LastIndexByte(string(v), '/'))]) }

func (v VoterID) Suffix() string { return string(v[strings.LastIndexByte(string(v), '/')+1:]) }
