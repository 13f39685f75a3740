// Package replication runs a queue manager as one of several instances, whose journals are the log of a Raft group.
//
// A Node is an instance. It opens its journal as a localReplica, which follows the leader. If the replica comes to lead,
// the node starts the queue manager on the state that it has kept up to date. Losing the lead closes the replica, so that
// no volatile state is ever carried over: the next replica begins with a recovery, as after a crash.
//
// Raft takes no snapshots of its own. An instance that is new, damaged or too far behind is sent a copy of the
// leader's journal, and swaps that in while no replica is open.
//
// The files:
//   - node opens, activates and closes replicas. replica, raft_stores, raft_transport and voter run Raft on the journal.
//   - peer polls the other instances for reports, from which status works out roles and warnings.
//   - init founds a group, membership adds and removes voters, and handover moves the lead.
//   - copy and datadir send a journal and swap it in. diskspace handles full disks, and level mixed releases.
package replication

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/wake"
)

// DefaultElectionTimeout is how long a standby waits, at least, for an active instance that is silent.
const DefaultElectionTimeout = 400 * time.Millisecond

// Settings are a replication block.
type Settings struct {
	Instance        string
	Instances       map[string]string // Each one's "host:port".
	ElectionTimeout time.Duration
}

// HungLimit is how long a disk may hang before its instance gives up the lead. It grows with the election time-out.
func (s Settings) HungLimit() time.Duration {
	const elections = 15
	return max(diskwatch.DefaultLimit, elections*s.ElectionTimeout)
}

type Config struct {
	Settings
	QMgr qmgr.Config
	Mux  *portmux.Mux
	// Disk watches the file system of QMgr's journal.
	Disk *diskwatch.Watch
	// HTTP and AMQP are the URLs at which clients reach this instance. AMQP may be blank.
	HTTP, AMQP string
	// Activate starts the queue manager. It is not called again until stop has returned.
	Activate func(*qmgr.Storage) (stop func() error, err error)
	// Fail is called with the reason why the instance cannot go on. It must not block.
	Fail func(error)
}

// Node is an instance. It is safe for concurrent use.
type Node struct {
	Config
	logger hclog.Logger
	dir    dataDir
	lock   io.Closer
	peers  map[string]*peer

	replica    atomic.Pointer[localReplica] // The latest, which may have been closed.
	damage     atomic.Pointer[string]       // Where the journal is damaged, if it is.
	fileDigest atomic.Pointer[FileDigest]
	receiving  atomic.Bool // A copy of the journal is arriving.
	outOfRoom  atomic.Bool // The last replica has stopped, or the next cannot open, because the disk is full.
	changed    wake.Signal
	tasks      chan func()    // Work for run.
	retiring   sync.WaitGroup // Queue managers that have lost the lead, and are still stopping.

	// Close stops the worker first. The watchers go on polling the peers, so that clients can be sent to the successor.
	worker, watchers *background.Group
	stopListening    func()
	stepDownErr      error
}

// Open recovers the journal, unless it is damaged. Nothing is activated before Start.
func Open(config Config) (n *Node, err error) {
	n = &Node{
		Config: config, logger: config.QMgr.Logger.Named("replication"), dir: dataDir{config.QMgr.Dir},
		peers: make(map[string]*peer), changed: wake.NewSignal(), tasks: make(chan func()),
		worker: background.Start(), watchers: background.Start(),
	}
	for name := range config.Instances {
		if name != config.Instance {
			n.peers[name] = &peer{node: n, name: name}
		}
	}
	n.SetAddresses(config.Instances)
	if n.lock, err = n.dir.lock(); err != nil {
		return nil, err
	}
	if err = n.openReplica(); err == nil {
		n.stopListening, err = config.Mux.Handle(portmux.Service{Protocol: portmux.Instance, Admit: n.admit, Serve: n.serve})
	}
	if err != nil {
		return nil, errors.Join(err, n.closeReplica(), n.lock.Close())
	}
	return n, nil
}

// SetAddresses changes the addresses at which the other instances are called. It ignores names that it does not know.
func (n *Node) SetAddresses(instances map[string]string) {
	for name, address := range instances {
		if p := n.peers[name]; p != nil {
			p.address.Store(&address)
		}
	}
}

// FileDigest identifies what a configuration defines.
type FileDigest struct {
	// Ordered also depends on the order of the blocks. Content does not, and is blank if an earlier release made the digest.
	Ordered string `json:"file,omitempty"`
	Content string `json:"fileContent,omitempty"`
}

// Matches reports whether two configurations are known to define the same.
func (d FileDigest) Matches(other FileDigest) bool {
	return d.Ordered == other.Ordered || d.Content != "" && d.Content == other.Content
}

// SetFileDigest sets the digest of what the configuration file defines, which the instances compare.
func (n *Node) SetFileDigest(digest FileDigest) { n.fileDigest.Store(&digest) }

// Start begins to poll the other instances, and lets this one become active.
func (n *Node) Start() {
	for _, p := range n.peers {
		n.watchers.Go(p.watch)
	}
	n.worker.Go(n.run)
	n.watchers.Go(n.scrub)
}

// Close stops the queue manager if it is active here, hands the lead over, and sends waiting clients to the successor.
func (n *Node) Close() error {
	n.worker.Stop()
	n.stopListening()
	n.watchers.Stop()
	err := errors.Join(n.stepDownErr, unlessFull(n.closeReplica()))
	n.retiring.Wait()
	return errors.Join(err, n.lock.Close())
}

// unlessFull drops the error of a full disk, after which an instance recovers as after a crash.
func unlessFull(err error) error {
	if vfs.IsFull(err) {
		return nil
	}
	return err
}

// Storage returns the state that the instance has, or last had. It is nil unless the instance is in a group.
func (n *Node) Storage() *qmgr.Storage {
	if l := n.replica.Load(); l.raft != nil {
		return l.storage
	}
	return nil
}

// submit has run's goroutine do work between two of its steps, and returns the result.
func (n *Node) submit(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	select {
	case n.tasks <- func() { done <- work() }:
		return <-done
	case <-ctx.Done():
		return ctx.Err()
	case <-n.worker.Context().Done():
		return reason.Errorf(reason.QMgrQuiescing, "the instance is stopping")
	}
}

// run is the one goroutine that opens, activates and closes replicas.
func (n *Node) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			n.stepDownErr = n.stepDown()
			return
		case work := <-n.tasks:
			work()
		case <-n.changed:
		case <-n.replica.Load().ctx.Done():
		}
		if err := n.step(); vfs.IsFull(err) {
			n.awaitRoom(err)
		} else if err != nil {
			n.Fail(err)
			return
		}
	}
}

// step does whatever is due: it replaces a replica that has stopped, starts the queue manager, or hands the lead over.
func (n *Node) step() error {
	l := n.replica.Load()
	switch {
	case n.worker.Context().Err() != nil:
	case l.ctx.Err() != nil:
		if l.stopServing != nil {
			n.logger.Warn("this instance is no longer active: it has lost the lead, or touch with the others")
		}
		if err := n.closeReplica(); err != nil && (!vfs.IsFull(err) || !n.outOfRoom.Load()) {
			return err
		}
		return n.openReplica()
	case l.stopServing == nil && l.mayServe():
		return n.activate(l)
	case l.leads() && n.damage.Load() != nil:
		if next := l.successor(); next != nil {
			n.logger.Warn("handing over, so that this instance can be rebuilt", "to", next.name)
			return n.handOver(l, next)
		}
	case l.shouldYieldForRoom():
		if next := l.successor(); next != nil {
			n.logger.Warn("handing over, because this instance's disk is full and most others have room", "to", next.name)
			return n.handOver(l, next)
		}
	}
	return nil
}

func (n *Node) activate(l *localReplica) error {
	n.retiring.Wait()
	if !l.claim() {
		return nil
	}
	l.agreeLevel()
	stop, err := n.Activate(l.storage)
	if err != nil {
		if errors.Is(l.journal.Err(), journal.ErrDeposed) {
			return nil
		}
		return fmt.Errorf("instance %s cannot become active: %w", n.Instance, err)
	}
	l.stopServing = stop
	l.serving.Store(true)
	return nil
}

// closeReplica does not wait for the queue manager, which can commit nothing more: the group may need this instance back at once.
func (n *Node) closeReplica() error {
	l := n.replica.Load()
	if l == nil {
		return nil
	}
	if stop := l.stopServing; stop != nil {
		l.journal.Depose()
		l.stopServing = nil
		n.retiring.Go(func() { _ = stop() }) // Its error can only say that the journal has stopped.
	}
	return l.end()
}

// scrub verifies the journal daily, to find damage in message bodies that nobody reads.
func (n *Node) scrub(ctx context.Context) {
	const interval = 24 * time.Hour
	for wait := time.Duration(0); wake.Sleep(ctx, wait); {
		if l := n.replica.Load(); l.raft != nil && l.journal.Verify(l.ctx) != nil && n.damage.Load() == nil {
			wait = time.Minute // The replica was closed before the check had finished.
		} else {
			wait = interval
		}
	}
}

func (n *Node) noteDamage(err error) {
	place := err.Error()
	if damage, ok := errors.AsType[*journal.DamageError](err); ok {
		place = damage.Place()
	}
	if n.damage.CompareAndSwap(nil, &place) {
		n.logger.Error("the journal is damaged, and will be rebuilt from another instance; check the disk", "damage", place)
		n.changed.Notify()
	}
}
