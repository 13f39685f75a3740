package raftfsm

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/transport/raftnet"
)

const rpcTimeout = raftnet.RPCTimeout

// listen takes the Raft streams for one voter from the shared port, and says how to reach the others.
func listen(config Config, id identity) (*raftnet.Layer, error) {
	group := id.Group.String()
	// Traffic for another group, or for stores since erased, is kept away from Raft.
	admit := func(p portmux.Preamble) error {
		if p.Group != group || p.Voter != string(id.Voter) {
			return fmt.Errorf("is voter %s of Raft group %s, not the one that was called", id.Voter, group)
		}
		return nil
	}
	dial := func(ctx context.Context, target string) (net.Conn, error) {
		address := config.Resolve(VoterID(target))
		if address == "" {
			return nil, fmt.Errorf("the address of voter %s is not known yet", target)
		}
		conn, err := config.Mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Raft, Cluster: config.Cluster, Group: group, Voter: target})
		if err != nil {
			return nil, err
		}
		if qmid := VoterID(target).QMID(); !conn.Owns(qmid) || !conn.MayBeFull() {
			conn.Close()
			return nil, conn.NotAllowedError("the full repository " + qmid)
		}
		return conn, nil
	}
	service := portmux.Service{Protocol: portmux.Raft, Cluster: config.Cluster, Admit: admit}
	return raftnet.Listen(config.Mux, service, string(id.Voter), (*portmux.Conn).MayBeFull, dial)
}

// transport is Raft's own, with two methods changed. Embedding the concrete type keeps pre-vote available.
type transport struct {
	*raft.NetworkTransport
	layer    *raftnet.Layer
	pause    time.Duration
	diskHung func() bool
	// replicating reports whether this node still leads in a term, with that server in its group.
	replicating func(term uint64, to raft.ServerID) bool
}

var _ raft.WithPreVote = (*transport)(nil)

// SetHeartbeatHandler declines the fast path, which runs beside Raft's main loop and can make committed logs
// diverge (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries keeps trying a follower that is away. A leader whose disk hangs sends nothing, so that another is elected.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	if t.diskHung != nil && t.diskHung() {
		return errors.New("this voter's disk does not answer")
	}
	return t.layer.Retry(t.pause,
		func() error { return t.NetworkTransport.AppendEntries(id, target, request, response) },
		func() bool { return !raftnet.IsHeartbeat(request) && t.replicating(request.Term, id) })
}
