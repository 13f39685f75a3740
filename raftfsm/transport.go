package raftfsm

import (
	"context"
	"errors"
	"fmt"
	"net"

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
	node    *Node
	started <-chan struct{} // closed once the node has its Raft
}

var _ raft.WithPreVote = (*transport)(nil)

// SetHeartbeatHandler declines the fast path, which runs beside Raft's main loop and can make committed logs
// diverge (hashicorp/raft#695).
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries keeps trying a follower that is away. A leader whose disk hangs sends nothing, so that another is elected.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	n := t.node
	if n.config.DiskHung != nil && n.config.DiskHung() {
		return errors.New("this voter's disk does not answer")
	}
	stillReplicating := func() bool {
		<-t.started
		_, member := n.Status().Server(VoterID(id))
		return member && n.raft.State() == raft.Leader && n.raft.CurrentTerm() == request.Term
	}
	return n.layer.Retry(n.config.ElectionTimeout/2,
		func() error { return t.NetworkTransport.AppendEntries(id, target, request, response) },
		func() bool { return !raftnet.IsHeartbeat(request) && stillReplicating() })
}
