package repository

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/raftfsm"
)

const (
	raftDir = "raft"
	// strandedElections is how many election time-outs a group that can never elect is given before it is replaced.
	strandedElections = 4
	// stalledElections is how many a replica may stay behind, with a leader and no progress, before it is rebuilt.
	stalledElections = 60
)

// steward keeps this member's Raft node in line with its role, and with the newest group.
type steward struct {
	r       *Repository
	node    atomic.Pointer[raftfsm.Node]
	trouble trouble
	// gathering is positive while a group that replaces a lost one waits for the running members to find it.
	gathering atomic.Int32
	// outdated is a node whose stores have proved to be an old copy.
	outdated atomic.Pointer[raftfsm.Node]
	silences silences

	// mu is held for a whole step or change of epoch.
	mu      sync.Mutex
	backoff backoff[situation]
	// inherited is the node found on disk at the start, which may be a restored copy.
	inherited *raftfsm.Node
	stranded  since[bool]
	unlisted  since[bool]
	stalled   since[uint64]
}

// situation names the circumstances of a step.
type situation struct {
	node     *raftfsm.Node
	group    raftfsm.Group
	leader   raftfsm.VoterID
	wanted   bool
	accepted bool
	sources  int
}

// since measures how long a condition has held with the same value.
type since[T comparable] struct {
	value T
	start time.Time
}

func (s *since[T]) lasted(holds bool, value T) time.Duration {
	if !holds || s.start.IsZero() || value != s.value {
		*s = since[T]{value: value}
		if holds {
			s.start = time.Now()
		}
		return 0
	}
	return time.Since(s.start)
}

func (s *steward) config() raftfsm.Config {
	r := s.r
	return raftfsm.Config{
		Cluster: r.config.Cluster, Dir: filepath.Join(r.config.Dir, raftDir), QMID: r.config.QMID, Instance: r.config.Instance, Mux: r.config.Mux,
		Logger: r.log.Named("raft"), ElectionTimeout: r.settings.ElectionTimeout, SnapshotEntries: uint64(r.settings.SnapshotEntries),
		Resolve:  func(id raftfsm.VoterID) string { return r.world.Load().addressOf(id) },
		OnChange: r.gather, DiskHung: r.config.DiskHung,
	}
}

// open starts the node on disk, if there is one. Damaged stores are set aside: the directory can be had again from
// the other voters, or from the owners.
func (s *steward) open() error {
	config := s.config()
	node, err := raftfsm.Open(config)
	switch {
	case errors.Is(err, raftfsm.ErrDamaged):
		aside := config.Dir + ".damaged"
		s.r.log.Error("setting the Raft stores aside; this full repository will rejoin as a new voter", "error", err, "moved_to", aside)
		if err = os.RemoveAll(aside); err == nil {
			err = os.Rename(config.Dir, aside)
		}
		if err != nil {
			s.r.log.Error("cannot keep the damaged Raft stores, so they are erased", "error", err)
			err = raftfsm.Erase(config.Dir)
		}
	case errors.Is(err, fs.ErrNotExist):
		err = nil
	}
	s.inherited = node
	s.node.Store(node)
	s.r.gather()
	return err
}

func (s *steward) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if node := s.node.Load(); node != nil {
		return node.Close()
	}
	return nil
}

// replace closes the node and puts another, or none, in its place. The old replica answers until then.
func (s *steward) replace(build func(raftfsm.Config) (*raftfsm.Node, error)) error {
	if s.r.tasks.ctx.Err() != nil {
		return errClosed
	}
	if old := s.node.Load(); old != nil {
		if err := old.Close(); err != nil {
			s.r.log.Warn("cannot close the Raft stores cleanly", "error", err)
		}
	}
	node, err := build(s.config())
	if err != nil {
		return errors.Join(err, s.open())
	}
	s.node.Store(node)
	s.r.gather()
	return nil
}

func (s *steward) erase(why string) error {
	s.r.log.Info("erasing the Raft stores", "because", why)
	return s.replace(func(config raftfsm.Config) (*raftfsm.Node, error) { return nil, raftfsm.Erase(config.Dir) })
}

func (s *steward) step(*world) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A change of epoch may have held the lock, so the world is read under it.
	r, w := s.r, s.r.world.Load()
	if w.own == nil {
		return idle
	}
	doing, work := s.plan(w)
	if work == nil {
		s.trouble.set(r.log, "", nil)
		s.backoff = backoff[situation]{}
		if !s.stranded.start.IsZero() || !s.unlisted.start.IsZero() || !s.stalled.start.IsZero() {
			return r.settings.ElectionTimeout
		}
		return min(idle, r.settings.MemberExpiry/20)
	}
	now := situation{w.node, w.newest.Group, w.voter.Leader, w.wantsVote(), r.publisher.accepted(w), len(w.sources)}
	if wait := s.backoff.remaining(now); wait > 0 {
		return wait
	}
	if err := work(w); r.tasks.ctx.Err() == nil {
		s.trouble.set(r.log, "cannot "+doing+" yet", err)
	}
	return s.backoff.attempted(r.settings.RetryInterval)
}

// strandedProbes outlasts gossip's verdict on a dead member. Until then, old news of one can show it as up and
// without its voter.
const strandedProbes = 20

// plan picks the one thing to do next, if any.
func (s *steward) plan(w *world) (doing string, work func(*world) error) {
	election := s.r.settings.ElectionTimeout
	stranded := s.stranded.lasted(w.replica != nil && w.ban == nil && w.voter.Leader == "" && !w.majority("", w.mayReturn), true)
	var applied uint64
	behind := false
	if w.node != nil {
		state := w.node.State()
		applied, behind = state.Applied, w.voter.Group == w.newest.Group && state.Index < w.newest.Index
	}
	stalled := s.stalled.lasted(behind && w.voter.Leader != "" && w.voter.Failure == nil, applied)
	erase := func(why string) (string, func(*world) error) {
		return "erase the Raft stores", func(*world) error { return s.erase(why) }
	}
	// A leader that fails while removing itself may alone hold that entry. It then neither stands for election nor
	// votes for a shorter log, and the others may need its vote. Once its stores are gone they count as stranded.
	server, listed := w.voter.Server(w.voter.ID)
	unlisted := s.unlisted.lasted(w.replica != nil && !listed && w.voter.Leader == "" && w.majority("", w.running), true)
	silent := s.silentOwners(w)
	switch {
	case w.node == nil:
		return s.planEntry(w)
	case errors.Is(w.voter.Failure, raftfsm.ErrNewerFormat):
		return "follow the group", func(w *world) error { return w.voter.Failure }
	case w.voter.Failure != nil:
		return erase(w.voter.Failure.Error())
	case !w.voter.CaughtUp && (!w.wantsVote() || w.seedsTried && w.voter.Group != w.newest.Group):
		return erase("the group that they were joining is no longer the one to join")
	case w.voter.CaughtUp && w.replica == nil:
		return "merge with the other group of full repositories", s.handOver
	case stranded > max(strandedElections*election, strandedProbes*s.r.settings.ProbeInterval):
		return "replace a group that has lost its voters", func(w *world) error { return s.nextEpoch(w) }
	case unlisted > strandedElections*election:
		return erase("they hold this voter's own removal, which may keep the others from electing a leader")
	case !w.wantsVote():
		return s.planExit(w)
	case w.voter.ID.Instance() != s.r.config.Instance:
		return "take this instance's own place among the full repositories", s.rename
	case stalled > stalledElections*election:
		return erase("the replica has stopped making progress")
	case w.node == s.inherited && len(w.sources) > 0 && s.r.publisher.restored.Load():
		return erase("they were restored from a backup, and may have forgotten votes")
	case w.node == s.outdated.Load():
		return "replace a group that was restored from an old copy", s.renew
	case w.voter.Leading():
		return s.planHousekeeping(w, silent)
	case len(w.sources) > 0 && (!server.Voting || w.voter.Leader == ""):
		return "join the group of full repositories", s.join
	}
	return "", nil
}

// mayReturn is false for a voter whose stores are known to be gone, or that is both banned and away.
func (w *world) mayReturn(id raftfsm.VoterID) bool {
	if p, _ := w.keeper(id); p.Up || id.QMID() == w.qmid && id.Instance() == w.voter.ID.Instance() || w.isOrphan(id) {
		return w.running(id)
	}
	_, banned := w.replica.Bans[id.QMID()]
	return !banned
}

func (s *steward) planEntry(w *world) (string, func(*world) error) {
	switch {
	case !w.wantsVote() || !w.seedsTried:
	case len(w.sources) == 0 && s.r.config.standby:
	case len(w.sources) == 0:
		return "start a group of full repositories", s.found
	case s.r.publisher.accepted(w):
		// The leader admits only those that the directory calls full.
		return "create Raft stores", func(w *world) error {
			return s.replace(func(config raftfsm.Config) (*raftfsm.Node, error) { return raftfsm.Enter(config, w.newest.Group) })
		}
	}
	return "", nil
}

// planExit gives up the vote of a member that was demoted, has withdrawn or is banned. It keeps voting until the
// group has let it go, since the others may need it for the very quorum that does so.
func (s *steward) planExit(w *world) (string, func(*world) error) {
	done := s.r.publisher.progress()
	if w.ban == nil && !s.r.config.standby && (done.generation < w.own.generation || done.err != nil) {
		return "", nil
	}
	return "leave the group of full repositories", func(w *world) error {
		successor := slices.ContainsFunc(fullsOf(w.replica), func(l listing) bool { return w.peers[l.QMID].Up })
		if w.majority(w.voter.ID, func(raftfsm.VoterID) bool { return true }) || successor {
			if _, err := s.r.submit(s.r.tasks.ctx, w, request{Leave: w.voter.ID}); err != nil {
				return err
			}
		}
		return s.erase("this queue manager is no longer a full repository")
	}
}

// join enters the group without a vote, catches up, and then asks for one.
func (s *steward) join(w *world) error {
	r, ctx := s.r, s.r.tasks.ctx
	outcome, err := r.submit(ctx, w, request{Join: &join{Voter: w.voter.ID}})
	if isRefusal(err) {
		r.publisher.doubt()
	}
	if err != nil {
		return err
	}
	if !r.awaitFor(ctx, r.settings.RequestTimeout, func(now *world) bool {
		return now.voter.Leader != "" && w.node.State().Index >= outcome.Index
	}) {
		return fmt.Errorf("the replica has not caught up; check that the leader can reach %s", r.ownAddress(w.own))
	}
	if !w.voter.CaughtUp {
		if err := w.node.MarkCaughtUp(); err != nil {
			return err
		}
	}
	_, err = r.submit(ctx, w, request{Join: &join{Voter: w.voter.ID, Voting: true}})
	return err
}
