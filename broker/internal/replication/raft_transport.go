package replication

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/transport/raftnet"
)

// appendTimeout must let the largest entry through. A silent follower is cut off much sooner: see peer.cutOff.
const appendTimeout = 5 * time.Minute

// transport adapts Raft's own transport to a log that is a journal, and keeps the leader's lease. Embedding the concrete
// type keeps pre-vote available.
type transport struct {
	*raft.NetworkTransport
	replica  *localReplica
	layer    *raftnet.Layer
	started  chan struct{}
	incoming chan raft.RPC
	storing  atomic.Bool

	origin    time.Time
	leaseEnd  atomic.Int64 // Since origin.
	mu        sync.Mutex
	followers map[voterID]follower
}

var _ raft.WithPreVote = (*transport)(nil)

// follower is what the leader has learnt from one follower's answers in a term.
type follower struct {
	term        uint64
	match       uint64
	calledAt    time.Duration // When the last call that it has answered was made.
	lostRecords bool          // It has lost records that it had confirmed, as after a restore of its disk.
}

func newTransport(l *localReplica) (t *transport, err error) {
	n := l.node
	t = &transport{replica: l, started: make(chan struct{}), incoming: make(chan raft.RPC), origin: time.Now(), followers: make(map[voterID]follower)}
	admit := func(p portmux.Preamble) error {
		if p.Group != l.voter.Group || p.Voter != string(l.voter.ID) {
			return fmt.Errorf("is voter %s of group %s, not the one that was called", l.voter.ID, l.voter.Group)
		}
		return nil
	}
	dial := func(ctx context.Context, id string) (net.Conn, error) {
		p := n.peers[voterID(id).instance()]
		if p == nil {
			return nil, fmt.Errorf("the replication block does not name voter %s", id)
		}
		return p.dial(ctx, portmux.Preamble{Protocol: portmux.Replication, Group: l.voter.Group, Voter: id})
	}
	if t.layer, err = raftnet.Listen(n.Mux, portmux.Service{Protocol: portmux.Replication, Admit: admit}, string(l.voter.ID), n.trusts, dial); err != nil {
		return nil, err
	}
	t.NetworkTransport = t.layer.Transport(n.logger, appendTimeout)
	t.NetworkTransport.SetHeartbeatHandler(t.heartbeat)
	l.tasks.Go(t.receive)
	return t, nil
}

// SetHeartbeatHandler declines Raft's fast path, which can make committed logs diverge (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// heartbeat passes a heartbeat to Raft or, while Raft waits for the disk, answers it itself if the term is unchanged.
func (t *transport) heartbeat(rpc raft.RPC) {
	request := rpc.Command.(*raft.AppendEntriesRequest)
	for wait := time.Tick(t.replica.node.ElectionTimeout / 8); ; {
		select {
		case t.incoming <- rpc:
			return
		case <-t.replica.ctx.Done():
			return
		case <-wait:
		}
		if t.storing.Load() && t.replica.voter.number(termKey) == request.Term {
			rpc.Respond(&raft.AppendEntriesResponse{Term: request.Term, Success: true}, nil)
			return
		}
	}
}

func (t *transport) Consumer() <-chan raft.RPC { return t.incoming }

func (t *transport) receive() {
	for {
		select {
		case <-t.replica.ctx.Done():
			return
		case rpc := <-t.NetworkTransport.Consumer():
			if request, isAppend := rpc.Command.(*raft.AppendEntriesRequest); isAppend {
				trimAppend(request, t.replica.journal.Progress().Applied.Index)
				if t.replica.declines(request.Entries) {
					time.AfterFunc(fullRetryPause, func() { rpc.Respond(nil, journal.ErrNoSpace) }) // The delay is needed because the leader sends them again at once.
					continue
				}
			} else if t.breaksLease(rpc) {
				rpc.Respond(nil, errors.New("it is too soon after a start to vote"))
				continue
			}
			select {
			case t.incoming <- rpc:
			case <-t.replica.ctx.Done():
			}
		}
	}
}

// breaksLease reports whether a vote could break a lease that the previous replica has granted, and that Raft has forgotten.
func (t *transport) breaksLease(rpc raft.RPC) bool {
	request, isVote := rpc.Command.(*raft.RequestVoteRequest)
	_, isPreVote := rpc.Command.(*raft.RequestPreVoteRequest)
	return (isPreVote || isVote && !request.LeadershipTransfer) && time.Since(t.origin) < t.replica.node.ElectionTimeout
}

// trimAppend drops from an append the records that are applied, which are the same everywhere and may no longer be kept. It
// also keeps Raft from committing a tail of the log that the append has not matched.
func trimAppend(r *raft.AppendEntriesRequest, applied uint64) {
	r.LeaderCommitIndex = min(r.LeaderCommitIndex, r.PrevLogEntry+uint64(len(r.Entries)))
	if r.PrevLogEntry <= applied {
		r.Entries = r.Entries[min(applied-r.PrevLogEntry, uint64(len(r.Entries))):]
		r.PrevLogEntry, r.PrevLogTerm = 0, 0
	}
}

// AppendEntries sends nothing that was read from the log after the lead was lost, and records the answer.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	<-t.started
	if !t.replica.leadsIn(request.Term) {
		return raft.ErrNotLeader
	}
	call := func() error {
		confirmed, calledAt := t.follower(voterID(id), request.Term).match, time.Since(t.origin)
		err := t.NetworkTransport.AppendEntries(id, target, request, response)
		if err == nil && response.Term == request.Term {
			t.recordAnswer(voterID(id), request, response, confirmed, calledAt)
		}
		return err
	}
	return t.layer.Retry(t.replica.node.ElectionTimeout/8, call, func() bool {
		return !raftnet.IsHeartbeat(request) && t.replica.leadsIn(request.Term) &&
			slices.ContainsFunc(t.replica.servers(), func(s raft.Server) bool { return s.ID == id })
	})
}

func (t *transport) follower(id voterID, term uint64) follower {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.followerIn(id, term)
}

func (t *transport) followerIn(id voterID, term uint64) follower {
	if f := t.followers[id]; f.term == term {
		return f
	}
	return follower{term: term}
}

// recordAnswer updates a follower's progress, and extends the lease as far as a majority has answered.
func (t *transport) recordAnswer(id voterID, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse, confirmed uint64, calledAt time.Duration) {
	voters := t.replica.voters()
	t.mu.Lock()
	defer t.mu.Unlock()
	f := t.followerIn(id, request.Term)
	if response.Success {
		f.match, f.calledAt = max(f.match, request.PrevLogEntry+uint64(len(request.Entries))), max(f.calledAt, calledAt)
	} else if response.LastLog < confirmed {
		f.lostRecords = true
	}
	t.followers[id] = f
	// A follower votes for nobody else within an election time-out of a call. This instance's own entry stays zero.
	times := make([]time.Duration, len(voters))
	for i, s := range voters {
		times[i] = t.followerIn(voterID(s.ID), request.Term).calledAt
	}
	slices.Sort(times)
	if needed := len(voters) / 2; needed > 0 && times[len(times)-needed] > 0 {
		t.leaseEnd.Store(int64(times[len(times)-needed] + t.replica.node.ElectionTimeout))
	}
}

func (t *transport) leased() bool { return int64(time.Since(t.origin)) < t.leaseEnd.Load() }

// InstallSnapshot sends a copy of the journal, which has at least what the request names.
func (t *transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, _ io.Reader) error {
	p := t.replica.node.peers[voterID(id).instance()]
	if p == nil {
		return fmt.Errorf("the replication block does not name voter %s", id)
	}
	<-t.started
	var result copyResult
	err := t.layer.Retry(t.replica.node.ElectionTimeout, func() (err error) {
		result, err = t.replica.sendCopy(p, offer{Term: request.Term, Voter: voterID(id)})
		return err
	}, func() bool { return t.replica.leadsIn(request.Term) && p.lastReport().Error != "" })
	response.Term, response.Success = request.Term, result.Last.Term == request.Term && result.Last.Index >= request.LastLogIndex
	return err
}
