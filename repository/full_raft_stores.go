package repository

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/raftfsm"
)

const (
	raftDir = "raft"
	// rejoinRetries is the length of a rejoin period, in retry intervals.
	rejoinRetries = 3
)

// raftStores opens, replaces and erases this member's Raft stores, and the node that runs on them. Once the loops
// have started, its callers hold the raftLoop's lock.
type raftStores struct {
	*env
	tracker  *tracker
	ownState *ownStateStore
	view     *view
	// foundOnDisk is the node that open started. Its stores may be a restored copy.
	foundOnDisk *raftfsm.Node
}

func (s *raftStores) nodeConfig() raftfsm.Config {
	return raftfsm.Config{
		Cluster: s.config.Cluster, Dir: filepath.Join(s.config.Dir, raftDir), QMID: s.config.QMID, Instance: s.config.Instance,
		Mux: s.config.Mux, Logger: s.log.Named("raft"), OnChange: s.tracker.refresh, DiskHung: s.config.DiskHung,
		ElectionTimeout: s.settings.ElectionTimeout, SnapshotEntries: uint64(s.settings.SnapshotEntries),
		Resolve: func(id raftfsm.VoterID) string { return s.tracker.current().addressOf(id) },
	}
}

// open starts the node on disk, if there is one. Damaged stores are set aside: the directory can be had again from
// the other voters, or from the owners.
func (s *raftStores) open() error {
	config := s.nodeConfig()
	node, err := raftfsm.Open(config)
	switch {
	case errors.Is(err, raftfsm.ErrDamaged):
		aside := config.Dir + ".damaged"
		s.log.Error("setting the Raft stores aside; this full repository will rejoin as a new voter", "error", err, "moved_to", aside)
		if err = os.RemoveAll(aside); err == nil {
			err = atomicfile.Rename(config.Dir, aside)
		}
		if err != nil {
			s.log.Error("cannot keep the damaged Raft stores, so they are erased", "error", err)
			err = raftfsm.Erase(config.Dir)
		}
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	s.foundOnDisk = node
	s.tracker.inputs.raftNode.Store(node)
	s.tracker.refresh()
	return err
}

func (s *raftStores) close() error {
	if node := s.tracker.inputs.raftNode.Load(); node != nil {
		return node.Close()
	}
	return nil
}

// replace closes the node and puts another, or none, in its place. The old replica answers until then.
func (s *raftStores) replace(build func(raftfsm.Config) (*raftfsm.Node, error)) error {
	if s.tasks.Context().Err() != nil {
		return errClosed
	}
	if err := s.close(); err != nil {
		s.log.Warn("cannot close the Raft stores cleanly", "error", err)
	}
	node, err := build(s.nodeConfig())
	if err != nil {
		return errors.Join(err, s.open())
	}
	s.tracker.inputs.raftNode.Store(node)
	s.tracker.refresh()
	return nil
}

func (s *raftStores) erase(why string) error {
	s.log.Info("erasing the Raft stores", "because", why)
	return s.replace(func(config raftfsm.Config) (*raftfsm.Node, error) { return nil, raftfsm.Erase(config.Dir) })
}

func (s *raftStores) createEmpty(snap *snapshot) error {
	return s.replace(func(config raftfsm.Config) (*raftfsm.Node, error) {
		return raftfsm.CreateEmpty(config, snap.newest.Group)
	})
}

// startGroup starts a Raft group of the first epoch, with a placeholder for each member that this one remembers.
func (s *raftStores) startGroup(*snapshot) error {
	group, state := raftfsm.NewGroup(1), s.ownState.read()
	members := memberNames{}
	if state.KnownMembers != nil {
		maps.Copy(members, state.KnownMembers.Members)
	}
	for qmid, l := range s.view.allMembers() {
		members[qmid] = l.Name
	}
	s.log.Info("no other full repository is reachable, so this one starts a new cluster directory, and awaits any members that it remembers",
		"group", group.String(), "awaiting", len(members))
	var commands []raftfsm.Command
	if len(members) > 0 {
		commands = append(commands, raftfsm.Command{Merge: placeholdersFor(members)})
	}
	if state.Published != "" {
		s.startRejoinPeriod()
	}
	return s.replace(func(config raftfsm.Config) (*raftfsm.Node, error) {
		return raftfsm.Bootstrap(config, group, commands...)
	})
}

// startNextEpoch starts, from this replica and the commands, a group that outranks the present one. Other survivors
// then merge into it, and owners publish again whatever the replica lacked.
func (s *raftStores) startNextEpoch(snap *snapshot, commands ...raftfsm.Command) error {
	group := raftfsm.NewGroup(snap.raft.Group.Epoch + 1)
	s.log.Warn("the Raft group of full repositories cannot continue, as when its quorum is lost for good; starting the next epoch from this replica",
		"group", group.String())
	return s.replace(func(config raftfsm.Config) (*raftfsm.Node, error) {
		state := snap.raftNode.State()
		first := raftfsm.Command{Merge: &raftfsm.Merge{Owners: state.Owners, Bans: state.Bans}}
		if len(state.Shared) > 0 {
			commands = append(commands, raftfsm.Command{Share: slices.Collect(maps.Values(state.Shared))})
		}
		return raftfsm.Bootstrap(config, group, append([]raftfsm.Command{first}, commands...)...)
	})
}

// replaceStale leaves a group that was restored from an old copy, because its indexes would be used twice.
func (s *raftStores) replaceStale(snap *snapshot) error {
	s.log.Warn("the Raft stores are older than what the members have seen, as after a restore")
	s.startRejoinPeriod()
	return s.startNextEpoch(snap)
}

// startRejoinPeriod keeps a group that replaces a lost one from being authoritative until the running members have
// had time to find it, because its list of members may be out of date.
func (s *raftStores) startRejoinPeriod() {
	s.tracker.inputs.rejoinPeriods.Add(1)
	s.tasks.Go(func(ctx context.Context) {
		if wake.Sleep(ctx, rejoinRetries*s.settings.RetryInterval) {
			s.tracker.inputs.rejoinPeriods.Add(-1)
			s.tracker.refresh()
		}
	})
}
