package repository

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/raftfsm"
)

// client makes requests of other members, whose certificates it checks, and takes changes to the Raft leader.
type client struct {
	*env
	tracker  *tracker
	ownState *ownStateStore
	admitter *admitter
	self     process
}

func newProcess(config Config) process {
	host, _ := os.Hostname()
	where := fmt.Sprintf("%s on host %s", config.Mux.Addr(), host)
	return process{ID: rand.Text(), Started: time.Now().UTC(), Where: where, Instance: config.Instance}
}

func (c *client) fromSelf(req request) request {
	req.From, req.Incarnation = c.config.QMID, c.ownState.read().Version.Incarnation
	return req
}

func (c *client) hello(ctx context.Context, address string) (helloReply, error) {
	answer, err := c.call(ctx, address, c.fromSelf(request{Hello: true, Process: c.self}))
	return answer.Hello, err
}

func (c *client) call(ctx context.Context, address string, req request) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, c.settings.RequestTimeout)
	defer cancel()
	conn, err := c.config.Mux.Dial(ctx, address, portmux.Preamble{Protocol: portmux.Lookup, Cluster: c.config.Cluster})
	if err != nil {
		return reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if !req.Hello && !conn.MayBeFull() {
		return reply{}, conn.NotAllowedError("a full repository")
	}
	var answer reply
	if err = json.NewEncoder(conn).Encode(req); err == nil {
		answer, err = readMessage[reply](conn)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return reply{}, fmt.Errorf("%s did not answer in time", address)
	case err != nil:
		return reply{}, fmt.Errorf("request to %s: %w", address, err)
	case answer.Refusal != "":
		return reply{}, refusedError(answer.Refusal)
	case answer.Error != "":
		return reply{}, errors.New(answer.Error)
	case req.Hello && (!conn.Owns(answer.Hello.QMID) || !conn.IsNamed(answer.Hello.Name)):
		return reply{}, conn.NotAllowedError(answer.Hello.QMID)
	}
	if !conn.MayBeFull() {
		answer.Report, answer.Sightings = nil, nil
	}
	if req.Hello {
		c.admitter.sight(answer.Hello.QMID, sightingOf(conn, dialled))
	}
	return answer, nil
}

// submit takes a change of this member's to the newest group, through any of its replicas. full_leader.go has what the
// leader does with it.
func (c *client) submit(ctx context.Context, snap *snapshot, req request) (outcome raftfsm.Outcome, err error) {
	req = c.fromSelf(req)
	req.Group = snap.newest.Group
	if snap.noDirectory() {
		return outcome, c.noRepositoryError(snap)
	}
	if snap.replica != nil && (snap.raft.Leader != "" || len(snap.replicaPeers) == 0) {
		ctx, cancel := context.WithTimeout(ctx, c.settings.RequestTimeout)
		defer cancel()
		if outcome, err = c.toLeader(ctx, req); err == nil || isRefusal(err) {
			return outcome, err
		}
	}
	for _, full := range snap.replicaPeers {
		var answer reply
		if answer, err = c.call(ctx, full.Address, req); err == nil || isRefusal(err) {
			return answer.Outcome, err
		}
	}
	if isBlockedError(err) {
		return raftfsm.Outcome{}, err
	}
	return raftfsm.Outcome{}, fmt.Errorf("cluster %s: %w: %w", c.config.Cluster, ErrNoQuorum, err)
}

// toLeader runs on a full repository. It applies a change if this node leads, and otherwise forwards it, once.
// It waits for an election only if enough voters are running to hold one.
func (c *client) toLeader(ctx context.Context, req request) (raftfsm.Outcome, error) {
	deadline := time.Now().Add(4 * c.settings.ElectionTimeout)
	for {
		snap := c.tracker.current()
		var answer reply
		err := fmt.Errorf("%s knows of no leader", c.config.Name)
		switch {
		case snap.raftNode == nil || snap.raft.Group != req.Group:
			return raftfsm.Outcome{}, fmt.Errorf("%s is not in Raft group %s", c.config.Name, req.Group)
		case c.config.DiskHung != nil && c.config.DiskHung():
			return raftfsm.Outcome{}, fmt.Errorf("the disk of %s does not answer", c.config.Name)
		case snap.raft.Leading():
			answer.Outcome, err = applyAsLeader(ctx, snap, req)
		case snap.raft.Leader != "" && !req.Forwarded:
			forwarded := req
			forwarded.Forwarded = true
			answer, err = c.call(ctx, snap.addressOf(snap.raft.Leader), forwarded)
		}
		answered := err == nil || isRefusal(err)
		mayRetry := !req.Forwarded && snap.quorumRunning() && !time.Now().After(deadline)
		if answered || !mayRetry || !wake.Sleep(ctx, c.settings.ElectionTimeout/20) {
			return answer.Outcome, err
		}
	}
}
