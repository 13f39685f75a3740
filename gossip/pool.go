// Package gossip tells the members of one cluster who is up, spreads a small state for each, and carries change notices.
//
// Liveness and the slow, sure spread of state come from memberlist. [Pool.Push] is the fast path: it takes the
// sender's state and a notice straight to the live members over TCP, and waits until each has acted on them.
//
// A memberlist node is one run of one member, named "RUN@HOST:PORT". Traffic is addressed by that name and not by
// memberlist's IP field. So host names work, and a member that restarts or moves is a new node, which never
// conflicts with what the others remember of the old one.
//
// pool.go runs memberlist, table.go keeps what is known of the others, push.go is the fast path, transport.go
// carries memberlist's traffic over the shared port, and blocked.go keeps out the members that are blocked.
package gossip

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/wake"
)

// Config describes one member's place in a pool. S is a member's state and N a notice; both travel as JSON.
type Config[S comparable, N any] struct {
	Cluster string
	// Member is the identity that outlasts restarts.
	Member string
	// Instance tells apart the processes of a member that has several at once.
	Instance string
	// Address ("host:port") is where the others reach Mux.
	Address string
	Mux     *portmux.Mux
	Logger  hclog.Logger
	// State is the first state. With Member it must fit in some 400 bytes.
	State S
	// ProbeInterval is how often one member is checked on. The other timings scale with it.
	ProbeInterval time.Duration
	Timeout       time.Duration
	Gate          Gate[S] // may be nil
	// OnChange is called, with no lock held and perhaps concurrently, after Peers may have changed.
	OnChange func()
	// OnNotice is called for a notice from Push, whose sender waits until it returns.
	OnNotice func(context.Context, N)
}

// Pool is a running member of one cluster's gossip. It is safe for concurrent use.
type Pool[S comparable, N any] struct {
	config    Config[S, N]
	name      string
	table     *table[S]
	transport *transport
	list      *memberlist.Memberlist
	unhandle  func()
	tasks     *background.Group

	// updating serialises memberlist's UpdateNode and Leave.
	updating sync.Mutex
}

// Start begins a pool of one; see [Pool.Join].
func Start[S comparable, N any](config Config[S, N]) (*Pool[S, N], error) {
	if config.Gate == nil {
		config.Gate = openGate[S]{}
	}
	p := &Pool[S, N]{config: config, name: rand.Text()[:runLength] + "@" + config.Address}
	own := meta[S]{Member: config.Member, Instance: config.Instance, Started: time.Now().UnixMicro(), State: config.State}
	if err := own.checkSize(); err != nil {
		return nil, err
	}
	p.table = &table[S]{self: p.name, gate: config.Gate, own: own, nodes: map[string]*node[S]{}, changed: wake.NewSignal()}
	var err error
	if p.transport, err = newTransport(config.Mux, config.Cluster, p.table); err != nil {
		return nil, err
	}
	if p.list, err = memberlist.Create(p.memberlistConfig()); err != nil {
		_ = p.transport.Shutdown() // It never fails.
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	p.tasks = background.Start()
	p.unhandle, err = config.Mux.Handle(portmux.Service{Protocol: portmux.Notice, Cluster: config.Cluster, Serve: p.receivePush})
	if err != nil {
		p.tasks.Stop()
		_ = p.list.Shutdown() // It never fails.
		return nil, err
	}
	p.tasks.Go(p.watch)
	p.tasks.Go(p.confirmPresumed)
	return p, nil
}

func (p *Pool[S, N]) memberlistConfig() *memberlist.Config {
	probe := p.config.ProbeInterval
	c := memberlist.DefaultLANConfig()
	c.Name, c.Label = p.name, p.config.Cluster
	c.Transport = p.transport
	c.Delegate, c.Events, c.Ping, c.Alive = p.table, p.table, p.table, p.table
	c.ProbeInterval, c.ProbeTimeout, c.GossipInterval = probe, probe/2, probe/5
	c.PushPullInterval, c.GossipToTheDeadTime = 15*probe, 30*probe
	c.TCPTimeout = p.config.Timeout
	// Compressing a small packet costs more than sending it.
	c.EnableCompression = false
	// memberlist reports each lost probe as an error. The pool's user logs the failures that matter.
	c.Logger = p.config.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Trace})
	return c
}

// watch hands memberlist's events, which arrive under its lock, to OnChange.
func (p *Pool[S, N]) watch(ctx context.Context) {
	ticker := time.NewTicker(5 * p.config.ProbeInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.table.changed:
			p.config.OnChange()
		case <-ticker.C:
			p.table.prune(60 * p.config.ProbeInterval)
			p.updateMemberlist()
		}
	}
}

// confirmPresumed exchanges membership with the nodes that are presumed alive, and that gossip has not told of in time.
func (p *Pool[S, N]) confirmPresumed(ctx context.Context) {
	period := 5 * p.config.ProbeInterval
	for wake.Sleep(ctx, period) {
		for _, name := range p.table.presumedFor(period) {
			// An exchange with one may have confirmed the next.
			if ctx.Err() == nil && slices.Contains(p.table.presumedFor(period), name) {
				_ = p.Join(addressOf(name)) // If it fails, the node counts as down.
				p.table.endPresumption(name)
			}
		}
	}
}

// Peers returns every other member and instance seen since the start, up or down, in order of identity, and then
// with the latest run first. A blocked member is down.
func (p *Pool[S, N]) Peers() []Peer[S] { return p.table.peers() }

// Duplicates returns the addresses of other runs of this member that seem to be up. One that has crashed does for a while.
func (p *Pool[S, N]) Duplicates() []string { return p.table.duplicates() }

// UDPBlocked reports that members have been up for a while and none has answered a datagram.
func (p *Pool[S, N]) UDPBlocked() bool { return p.table.unansweredFor() > 15*p.config.ProbeInterval }

// Set changes this member's state, which then spreads by gossip. It does not wait for the network.
func (p *Pool[S, N]) Set(state S) error {
	if err := p.table.setState(state); err != nil {
		return err
	}
	p.table.spreadState()
	p.updateMemberlist()
	return nil
}

// SetQuietly changes this member's state without gossiping it. Until the next Set, it reaches only the members that this
// one pushes to or exchanges membership with.
func (p *Pool[S, N]) SetQuietly(state S) error { return p.table.setState(state) }

// Run returns what the others see as this member's Peer.Run.
func (p *Pool[S, N]) Run() string { return p.name[:runLength] }

// updateMemberlist gives memberlist this member's state if it lacks it. watch repeats the call, because memberlist
// drops an update that races with a refutation.
func (p *Pool[S, N]) updateMemberlist() {
	p.updating.Lock()
	defer p.updating.Unlock()
	if p.tasks.Context().Err() == nil && p.table.needsUpdate() {
		_ = p.list.UpdateNode(time.Nanosecond) // Its only error is that the broadcast is still queued.
	}
}

// Join exchanges membership with the member at address, which merges the two pools. Peers reflects it on return.
func (p *Pool[S, N]) Join(address string) error {
	if _, err := p.list.Join([]string{"@" + address + "/" + placeholder.String()}); err != nil {
		return fmt.Errorf("cannot gossip with %s: %w", address, err)
	}
	p.config.OnChange()
	return nil
}

// Close stops the pool, and is called once. With announce, it first tells the live members that this one is leaving.
// Otherwise they find out by probing, or from the next run at this address.
func (p *Pool[S, N]) Close(announce bool) {
	p.unhandle()
	if announce {
		p.table.leave()
		ctx, cancel := context.WithTimeout(p.tasks.Context(), p.config.Timeout/3)
		p.Push(ctx, nil)
		cancel()
	}
	p.tasks.Stop()
	p.updating.Lock()
	defer p.updating.Unlock()
	if announce {
		// One round of gossip is enough: whoever misses both it and the push finds out by probing.
		_ = p.list.Leave(p.config.ProbeInterval / 4)
	}
	_ = p.list.Shutdown() // It never fails.
}

// meta is what memberlist carries for a node.
type meta[S comparable] struct {
	Member   string `json:"m"`
	Instance string `json:"i,omitempty"`
	Started  int64  `json:"t"`
	// Sequence orders the copies that arrive by gossip and by Push.
	Sequence uint64 `json:"n"`
	Left     bool   `json:"l,omitempty"`
	State    S      `json:"s"`
}

// isDuplicate reports that two runs are the same member and instance, and so must not both be alive.
func (m meta[S]) isDuplicate(other meta[S]) bool {
	return m.Member == other.Member && (m.Instance == other.Instance || m.Instance == "" || other.Instance == "")
}

type identity struct{ member, instance string }

func (m meta[S]) identity() identity { return identity{m.Member, m.Instance} }

// checkSize refuses what would make memberlist panic. The margin leaves room for Sequence and Left.
func (m meta[S]) checkSize() error {
	const limit = memberlist.MetaMaxSize - 32
	data, err := json.Marshal(m)
	if err == nil && len(data) > limit {
		err = fmt.Errorf("the gossip state takes %d bytes, over the limit of %d", len(data), limit)
	}
	return err
}
