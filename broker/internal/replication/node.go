// Package replication runs a queue manager as one of several instances, whose journals are the log of a Raft group.
//
// An instance goes through lives. A life opens the journal and follows the leader; if it comes to lead, it starts the
// queue manager on the state that it has kept warm. Losing the lead ends the life, so that nothing volatile is ever
// carried over: the next begins with a recovery, as after a crash.
//
// Raft takes no snapshots of its own. An instance that is new, damaged or too far behind is sent a copy of the
// leader's journal, and swaps that in between two lives.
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
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/diskwatch"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// DefaultElectionTimeout is how long a standby waits, at least, for an active instance that is silent.
const DefaultElectionTimeout = 400 * time.Millisecond

// Settings are a replication block.
type Settings struct {
	Instance        string
	Instances       map[string]string // Each one's "host:port".
	ElectionTimeout time.Duration
}

// HungLimit is how long a disk may take before its instance gives way. It grows with the election time-out.
func (s Settings) HungLimit() time.Duration {
	const elections = 15
	return max(diskwatch.DefaultLimit, elections*s.ElectionTimeout)
}

// Config describes an instance.
type Config struct {
	Settings
	QMgr qmgr.Config
	Mux  *portmux.Mux
	// Disk is the file system of QMgr's journal.
	Disk *diskwatch.Watch
	// HTTP and AMQP are the URLs at which clients reach this instance. AMQP may be blank.
	HTTP, AMQP string
	// Activate starts the queue manager. It is not called again until stop has returned.
	Activate func(*qmgr.Storage) (stop func() error, err error)
	// Fail is told why the instance cannot go on. It must not block.
	Fail func(error)
}

// Node is an instance. It is safe for concurrent use.
type Node struct {
	Config
	logger hclog.Logger
	files  files
	lock   io.Closer
	peers  map[string]*peer

	life      atomic.Pointer[life] // The last, which may have ended.
	damage    atomic.Pointer[string]
	file      atomic.Pointer[string]
	receiving atomic.Bool
	outOfRoom atomic.Bool // The last life has ended, or the next cannot begin, because the disk is full.
	changed   chan struct{}
	orders    chan func() // Run by the goroutine that begins and ends lives.
	retiring  sync.WaitGroup

	// Close ends working first. The others are heard until ctx ends, so that clients can be sent to the successor.
	working  context.Context
	leave    context.CancelFunc
	worker   sync.WaitGroup
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	unhandle func()
	parting  error
}

// Open recovers the journal, if it is sound. Nothing is activated before Start.
func Open(config Config) (n *Node, err error) {
	n = &Node{
		Config: config, logger: config.QMgr.Logger.Named("replication"), files: files{config.QMgr.Dir},
		peers: make(map[string]*peer), changed: make(chan struct{}, 1), orders: make(chan func()),
	}
	for name := range config.Instances {
		if name != config.Instance {
			n.peers[name] = &peer{node: n, name: name}
		}
	}
	n.Readdress(config.Instances)
	if n.lock, err = n.files.lock(); err != nil {
		return nil, err
	}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.working, n.leave = context.WithCancel(n.ctx)
	if err = n.beginLife(); err == nil {
		n.unhandle, err = config.Mux.Handle(portmux.Service{Protocol: portmux.Instance, Admit: n.admit, Serve: n.serve})
	}
	if err != nil {
		n.stop()
		return nil, errors.Join(err, n.endLife(), n.lock.Close())
	}
	return n, nil
}

// Readdress has the instances that it knows by these names called at these addresses from now on.
func (n *Node) Readdress(instances map[string]string) {
	for name, address := range instances {
		if p := n.peers[name]; p != nil {
			p.address.Store(&address)
		}
	}
}

// UseFile takes the digest of what the configuration file defines, which the instances compare.
func (n *Node) UseFile(digest string) { n.file.Store(&digest) }

// Start lets the instance take its part.
func (n *Node) Start() {
	for _, p := range n.peers {
		n.running.Go(p.watch)
	}
	n.worker.Go(n.run)
	n.running.Go(n.scrub)
}

// Close stops the queue manager if it is active here, hands the lead over, and sends waiting clients after it.
func (n *Node) Close() error {
	n.leave()
	n.worker.Wait()
	n.unhandle()
	n.stop()
	n.running.Wait()
	err := errors.Join(n.parting, unlessFull(n.endLife()))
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

// Storage returns the state that the instance has, or last had. It is nil unless that is its group's.
func (n *Node) Storage() *qmgr.Storage {
	if l := n.life.Load(); l.raft != nil {
		return l.storage
	}
	return nil
}

func (n *Node) nudge() {
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

// order runs work between two steps of run.
func (n *Node) order(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	select {
	case n.orders <- func() { done <- work() }:
		return <-done
	case <-ctx.Done():
		return ctx.Err()
	case <-n.working.Done():
		return reason.Errorf(reason.QMgrQuiescing, "the instance is stopping")
	}
}

func (n *Node) run() {
	for {
		select {
		case <-n.working.Done():
			n.parting = n.part()
			return
		case work := <-n.orders:
			work()
		case <-n.changed:
		case <-n.life.Load().ctx.Done():
		}
		if err := n.step(); vfs.IsFull(err) {
			n.awaitRoom(err)
		} else if err != nil {
			n.Fail(err)
			return
		}
	}
}

// part hands over the lead, if this instance has it, and waits a little for the successor to serve.
func (n *Node) part() error {
	const elections = 3
	l := n.life.Load()
	if !l.leads() {
		return nil
	}
	next := n.successor(l)
	err := n.handOver(l, next)
	if next != nil {
		ctx, cancel := context.WithTimeout(n.ctx, elections*n.ElectionTimeout)
		defer cancel()
		_, _, _ = n.AwaitActive(ctx) // Clients that are left waiting try the other instances.
	}
	return err
}

// step begins the next life if the last is over, and otherwise starts or stops the queue manager if that is due.
func (n *Node) step() error {
	l := n.life.Load()
	switch {
	case n.working.Err() != nil:
	case l.ctx.Err() != nil:
		if l.stopServing != nil {
			n.logger.Warn("this instance is no longer active: it has lost the lead, or touch with the others")
		}
		if err := n.endLife(); err != nil && (!vfs.IsFull(err) || !n.outOfRoom.Load()) {
			return err
		}
		return n.beginLife()
	case l.stopServing == nil && l.mayServe():
		return n.activate(l)
	case l.leads() && n.damage.Load() != nil:
		if next := n.successor(l); next != nil {
			n.logger.Warn("handing over, so that this instance can be rebuilt", "to", next.name)
			return n.handOver(l, next)
		}
	case l.shouldYieldForRoom():
		if next := n.successor(l); next != nil {
			n.logger.Warn("handing over, because this instance's disk is full and most others have room", "to", next.name)
			return n.handOver(l, next)
		}
	}
	return nil
}

func (n *Node) activate(l *life) error {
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

// endLife does not wait for the queue manager, which can do nothing more: the group may need this instance back at once.
func (n *Node) endLife() error {
	l := n.life.Load()
	if l == nil {
		return nil
	}
	if stop := l.stopServing; stop != nil {
		l.journal.Depose()
		l.stopServing = nil
		n.retiring.Go(func() { _ = stop() }) // It can only say that the journal has stopped.
	}
	return l.end()
}

// scrub looks for damage in the bodies that nobody reads.
func (n *Node) scrub() {
	const interval = 24 * time.Hour
	for wait := time.Duration(0); sleep(n.ctx, wait); {
		if l := n.life.Load(); l.raft != nil && l.journal.Verify(l.ctx) != nil && n.damage.Load() == nil {
			wait = time.Minute // Its life has ended.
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
		n.nudge()
	}
}

// sleep reports false if it was interrupted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
