package raftfsm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/transport/raftnet"
)

// Config describes a node. Only Instance and DiskHung may be left out.
type Config struct {
	Cluster string
	// Dir is the node's alone.
	Dir             string
	QMID            string
	Instance        string
	Mux             *portmux.Mux
	Logger          hclog.Logger
	ElectionTimeout time.Duration
	SnapshotEntries uint64
	// Resolve returns the present "host:port" of a voter, or "".
	Resolve func(VoterID) string
	// OnChange is called after State or Status may have changed. It may call those two, and must not wait for Raft.
	OnChange func()
	DiskHung func() bool
}

// Open starts the node whose stores are in config.Dir, with its replica as it last was. If there is none, the error
// is [fs.ErrNotExist].
func Open(config Config) (*Node, error) {
	id, err := readIdentity(config.Dir)
	if err != nil {
		return nil, err
	}
	if id.Voter.QMID() != config.QMID {
		return nil, fmt.Errorf("%w: they belong to queue manager %s", ErrDamaged, id.Voter.QMID())
	}
	path := filepath.Join(config.Dir, id.Voter.Suffix())
	if err := checkStores(path); err != nil {
		return nil, err
	}
	n := &Node{config: config, fsm: newFSM(), tasks: background.Start(), futures: background.Start(), exclusive: make(chan struct{}, 1)}
	n.identity.Store(&id)
	if n.stores, err = openStores(path, config.Logger); err != nil {
		return nil, err
	}
	if err = n.stores.replay(n.fsm); err == nil {
		err = n.start()
	}
	if err != nil {
		n.stores.Close()
		return nil, err
	}
	if err := removeOldStores(config.Dir, id); err != nil {
		config.Logger.Warn("cannot remove old Raft stores", "error", err)
	}
	return n, nil
}

// Bootstrap replaces any stores in config.Dir, in one step, by those of a new group. The node is its only voter, and the
// directory starts with the commands applied.
func Bootstrap(config Config, group Group, commands ...Command) (*Node, error) {
	id := identity{Format: format, Voter: newVoterID(config.QMID, config.Instance), Group: group, CaughtUp: true}
	return create(config, id, func(s *stores) error { return s.bootstrap(raftConfig(config, id.Voter), commands) })
}

// CreateEmpty replaces any stores in config.Dir by empty ones, which wait for the group's leader to add them.
func CreateEmpty(config Config, group Group) (*Node, error) {
	id := identity{Format: format, Voter: newVoterID(config.QMID, config.Instance), Group: group}
	return create(config, id, func(*stores) error { return nil })
}

// create builds stores beside any old ones, and switches to them by writing the identity.
func create(config Config, id identity, fill func(*stores) error) (*Node, error) {
	path := filepath.Join(config.Dir, id.Voter.Suffix())
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	s, err := openStores(path, config.Logger)
	if err == nil {
		err = errors.Join(fill(s), s.Close(), atomicfile.SyncDir(path), atomicfile.SyncDir(filepath.Dir(config.Dir)))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(path))
	}
	if err := id.write(config.Dir); err != nil {
		return nil, err
	}
	return Open(config)
}

func raftConfig(config Config, voter VoterID) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(voter)
	c.Logger = raftnet.Quiet(config.Logger)
	c.LeaderLeaseTimeout = config.ElectionTimeout
	// These are a nanosecond too long, so that start can shorten one.
	c.HeartbeatTimeout, c.ElectionTimeout = config.ElectionTimeout+1, config.ElectionTimeout+1
	// Followers learn of a commit from the barrier that follows it, so an idle leader need not repeat itself often.
	c.CommitTimeout = config.ElectionTimeout
	c.SnapshotThreshold, c.TrailingLogs = config.SnapshotEntries, config.SnapshotEntries
	c.SnapshotInterval = 10 * config.ElectionTimeout
	c.NoSnapshotRestoreOnStart = true
	c.ShutdownOnRemove = false
	c.NoLegacyTelemetry = true
	return c
}

func (n *Node) start() error {
	id := *n.identity.Load()
	var err error
	if n.layer, err = listen(n.config, id); err != nil {
		return err
	}
	started := make(chan struct{})
	defer close(started)
	network := &transport{NetworkTransport: n.layer.Transport(n.config.Logger, rpcTimeout), node: n, started: started}
	n.recorded = n.State().Applied
	n.fsm.changed = n.onApplied
	n.raft, err = raft.NewRaft(raftConfig(n.config, id.Voter), n.fsm, n.stores, n.stores, n.stores.snapshots, network)
	if err != nil {
		return errors.Join(err, network.Close())
	}
	events := make(chan raft.Observation, 1)
	n.raft.RegisterObserver(raft.NewObserver(events, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.LeaderObservation, raft.RaftState:
			return true
		}
		return false
	}))
	n.tasks.Go(func(ctx context.Context) { n.watch(ctx, events) })
	if len(n.Status().Servers) == 1 {
		// Shortening the time-out makes Raft check it at once, so that a lone voter does not wait to hear from itself.
		settings := n.raft.ReloadableConfig()
		settings.HeartbeatTimeout = n.config.ElectionTimeout
		_ = n.raft.ReloadConfig(settings) // The settings are valid, and at worst the election waits.
	}
	return nil
}
