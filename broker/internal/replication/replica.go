package replication

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/storage/atomicfile"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/raftnet"
	"github.com/ferrymq/ferry/internal/wake"
)

// localReplica is one opening of this instance's journal, with the Raft server that runs on it.
type localReplica struct {
	node *Node
	// These are nil if the journal is damaged.
	storage *qmgr.Storage
	journal *journal.Journal
	// These are nil unless the instance is in a group.
	voter     *voter
	raft      *raft.Raft
	transport *transport

	readyTerm   atomic.Uint64 // The last term in which it has led with all of the log applied.
	claimed     atomic.Bool   // The storage has volatile state, and can never follow again.
	serving     atomic.Bool
	level       atomic.Uint32 // A journal.Level.
	stopServing func() error  // Only Node.run uses it.
	elected     wake.Signal
	voteFailure error                     // Raft's main loop sets it as it ends.
	fullTicks   atomic.Int64              // How many ticks of maintain in a row have found the disk full.
	declined    atomic.Pointer[time.Time] // When records last came that did not fit.

	ctx   context.Context // Ends when the replica must close.
	stop  context.CancelFunc
	tasks sync.WaitGroup
	end   func() error
}

func (n *Node) openReplica() error {
	l := &localReplica{node: n, elected: wake.NewSignal()}
	l.ctx, l.stop = context.WithCancel(context.Background())
	l.end = sync.OnceValue(l.close)
	if err := l.open(); err != nil {
		return errors.Join(err, l.end())
	}
	n.replica.Store(l)
	n.outOfRoom.Store(false)
	return nil
}

func (l *localReplica) open() error {
	n := l.node
	if err := n.dir.finishSwap(n.logger); err != nil {
		return err
	}
	known, err := readVoter(n.dir.journal())
	if errors.Is(err, atomicfile.ErrDamaged) {
		n.logger.Error("this instance will join its group anew; check the disk", "error", err)
	} else if err != nil {
		return err
	}
	if known != nil && known.ID.instance() != n.Instance {
		return fmt.Errorf("%s has the data of instance %s, not %s: correct the replication block or, if it is a copy, delete %s",
			n.QMgr.Dir, known.ID.instance(), n.Instance, known.path)
	}
	config := n.QMgr
	config.Journal.Replicator = l
	if known != nil {
		config.Journal.OnDamage = n.noteDamage
	}
	if l.storage, err = qmgr.OpenStorage(config); isDamage(err) && known != nil {
		return nil // Its promises to Raft are no longer known, so it must come back as another voter.
	} else if err != nil {
		return err
	}
	l.journal = l.storage.Journal()
	l.tasks.Go(func() {
		select {
		case <-l.journal.Failed():
			l.stop()
		case <-n.Disk.Hung():
			l.abandon()
		case <-l.ctx.Done():
		}
	})
	l.voter = known
	if known == nil {
		return nil
	}
	atomicfile.Reserve(known.path)
	return l.startRaft()
}

// abandon stops the replica of an instance whose disk hangs. It needs neither the disk nor Node.run, which may be waiting
// for the disk. Once the context has ended, no heartbeat is sent or answered, and the others elect a leader without it.
func (l *localReplica) abandon() {
	l.journal.Depose()
	l.stop()
	l.node.logger.Warn("this instance leaves the work to the others until its disk answers")
}

func isDamage(err error) bool { return errors.As(err, new(*journal.DamageError)) }

func (l *localReplica) startRaft() (err error) {
	n := l.node
	c := raft.DefaultConfig()
	c.LocalID, c.Logger, c.NoLegacyTelemetry = raft.ServerID(l.voter.ID), raftnet.Quiet(n.logger.Named("raft")), true
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = n.ElectionTimeout, n.ElectionTimeout, n.ElectionTimeout
	c.CommitTimeout, c.MaxAppendEntries = n.ElectionTimeout/4, 32
	c.SnapshotThreshold, c.NoSnapshotRestoreOnStart, c.ShutdownOnRemove = math.MaxUint64, true, false
	if l.transport, err = newTransport(l); err != nil {
		return err
	}
	s := stores{l}
	if l.raft, err = raft.NewRaft(c, s, s, s, s, l.transport); err != nil {
		return errors.Join(err, l.transport.Close())
	}
	l.raft.RegisterObserver(raft.NewObserver(nil, false, l.observe))
	close(l.transport.started)
	l.tasks.Go(l.prepareToServe)
	l.tasks.Go(l.maintain)
	return nil
}

// observe runs within Raft's main loop, so the journal stops before Raft can store any record from another leader.
func (l *localReplica) observe(o *raft.Observation) bool {
	if state, changed := o.Data.(raft.RaftState); changed && l.claimed.Load() {
		l.journal.Depose()
	} else if state == raft.Leader {
		l.elected.Notify()
	}
	return false
}

func (l *localReplica) close() error {
	l.stop()
	l.serving.Store(false)
	if l.raft != nil {
		stopped := l.raft.Shutdown()
		_ = l.transport.Close() // Raft waits for its calls, so they are cut first.
		_ = stopped.Error()
	}
	l.tasks.Wait()
	if l.journal == nil {
		return nil
	}
	err := l.journal.Close()
	if errors.Is(err, journal.ErrDeposed) {
		err = nil
	}
	return cmp.Or(err, l.voteFailure)
}

func (l *localReplica) leads() bool {
	return l.raft != nil && l.ctx.Err() == nil && l.raft.State() == raft.Leader
}

func (l *localReplica) leadsIn(term uint64) bool { return l.leads() && l.raft.CurrentTerm() == term }

func (l *localReplica) servers() []raft.Server {
	if l.raft == nil {
		return nil
	}
	return l.raft.GetConfiguration().Configuration().Servers
}

func (l *localReplica) voters() []raft.Server {
	return slices.DeleteFunc(slices.Clone(l.servers()), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

func (l *localReplica) votes(id voterID) bool {
	return slices.ContainsFunc(l.voters(), func(s raft.Server) bool { return voterID(s.ID) == id })
}

// prepareToServe commits an empty record after each election, which proves that all earlier records are applied. A group
// that is being founded first waits until its quorum is a majority of the instances.
func (l *localReplica) prepareToServe() {
	for {
		term := l.raft.CurrentTerm()
		formed := (!l.voter.isFounding() || len(l.voters()) >= len(l.node.Instances)-1) && l.voter.finishFounding() == nil
		if l.leads() && l.readyTerm.Load() != term && formed && l.await(l.raft.Apply(nil, 0), time.Hour) == nil {
			l.readyTerm.Store(term)
			l.node.changed.Notify()
		}
		select {
		case <-l.ctx.Done():
			return
		case <-l.elected:
		case <-time.After(l.node.ElectionTimeout / 4):
		}
	}
}

func (l *localReplica) mayServe() bool { return !l.claimed.Load() && l.leadsIn(l.readyTerm.Load()) }

// claim reports whether the queue manager may start. From now on any change of Raft state stops the replica.
func (l *localReplica) claim() bool {
	l.claimed.Store(true)
	if !l.leadsIn(l.readyTerm.Load()) {
		l.journal.Depose()
	}
	return l.journal.Err() == nil
}

// await waits for a future with a time limit, since a future may never end after a shutdown.
func (l *localReplica) await(future raft.Future, limit time.Duration) error {
	done := make(chan error, 1)
	go func() { done <- future.Error() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return errors.New("it has taken too long")
	case <-l.ctx.Done():
		return raft.ErrRaftShutdown
	}
}

// Replicate implements [journal.Replicator]. The time limit covers a majority that answers heartbeats and stores nothing.
func (l *localReplica) Replicate(data []byte) error {
	const slowest = 4 << 20 // Bytes a second.
	if l.raft == nil {
		return journal.ErrDeposed
	}
	limit := raftnet.RPCTimeout + time.Duration(len(data)/slowest)*time.Second
	if err := l.await(l.raft.Apply(data, limit), limit); err != nil {
		l.node.logger.Debug("a commit has failed", "error", err)
		return cmp.Or(l.journal.Err(), journal.ErrDeposed)
	}
	return l.journal.Err()
}

// Leased implements [journal.Replicator].
func (l *localReplica) Leased() bool {
	return l.ctx.Err() == nil && l.transport != nil && l.transport.leased()
}
