package repository

import (
	"cmp"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/gossip"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// Gossip tells the members which of them are up, and carries notices to those that no watch stream tells of a change.
// This file runs this member's gossip pool.

type (
	gossipPool = gossip.Pool[gossipState, notice]
	peer       = gossip.Peer[gossipState]
)

// gossipState is what each process says of itself in gossip.
type gossipState struct {
	Name      string `json:"name,omitempty"`
	Suspended bool   `json:"suspended,omitempty"`
	Draining  bool   `json:"draining,omitempty"`
	Standby   bool   `json:"standby,omitempty"`
	Pending   bool   `json:"held,omitempty"`  // the process has changes, its own or in its overlay, that are not committed
	Voter     string `json:"voter,omitempty"` // the suffix of its voter id, while it has Raft stores
	// ReplicaAt is set while its replica answers look-ups, and Authoritative while it may also say that a name does not exist.
	ReplicaAt     position `json:"at,omitzero"`
	Authoritative bool     `json:"sure,omitempty"`
	NoQuorum      bool     `json:"nq,omitempty"` // its replica has no leader, and expects none soon
	Blocks        string   `json:"b,omitempty"`  // the digest of its blockReport, while it has a replica
	Watches       bool     `json:"w,omitempty"`  // its release has watch streams
	// Shared is the digest of its shared records, and is empty on a release without them. shared_progress.go explains SharedReport.
	Shared       string `json:"sh,omitempty"`
	SharedReport int    `json:"sr,omitempty"`
}

// gossipGate applies the admitter's verdicts to gossip.
type gossipGate struct{ *admitter }

func (g gossipGate) Blocks(qmid string) bool { return g.current().blocks(qmid) }

// BlocksAddress spares the instances of a replicated queue manager, which the rules need not admit to each other.
func (g gossipGate) BlocksAddress(address netip.Addr) bool {
	return g.current().judge(Applicant{Address: address}).blocks() && !g.isInstanceAt(address)
}

func (g gossipGate) AdmitPush(conn *portmux.Conn, qmid string, state gossipState) error {
	return g.admitSender(conn, portmux.Caller{QMID: qmid, Standby: state.Standby}, false)
}

// gossipLoop keeps this member in gossip at its advertised address, and pushes urgent changes of its gossipState.
type gossipLoop struct {
	*env
	tracker   *tracker
	ownState  *ownStateStore
	publisher *publisher
	admitter  *admitter
	// announced is the generation of the last declaration whose suspension the live members have been told of.
	announced atomic.Uint64
	lastError lastError
	pushed    gossipState

	mu      sync.Mutex // held while the pool is replaced, so that close cannot miss one
	address string     // of the running pool
}

func (l *gossipLoop) step(snap *snapshot) time.Duration {
	if snap.declared == nil {
		return idle
	}
	replaced, err := l.updatePool(snap)
	l.lastError.set(l.log, "cannot start gossip", err)
	if replaced {
		l.tracker.refresh()
		return 0
	}
	// A new index is not urgent, because whoever caused it makes the change known.
	urgent := snap.self
	urgent.ReplicaAt.Index, urgent.Shared, urgent.SharedReport = 0, "", 0
	if snap.gossipPool != nil && urgent != l.pushed {
		snap.gossipPool.Push(l.tasks.Context(), nil)
		l.pushed = urgent
	}
	if l.announced.Swap(snap.declared.generation) != snap.declared.generation {
		l.tracker.changed.Notify()
	}
	if err != nil {
		return l.settings.RetryInterval
	}
	return idle
}

// updatePool starts, stops or restarts the pool so that it has the right address, and reports whether it did.
func (l *gossipLoop) updatePool(snap *snapshot) (replaced bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	address := snap.address
	if address == "" {
		// A member that withdraws stays in gossip until the others have been told.
		if stored := l.ownState.read().Address; stored != "" {
			address = cmp.Or(l.config.Instances[l.config.Instance], stored)
		} else if l.publisher.progress().generation < snap.declared.generation {
			address = l.address
		}
	}
	if address == l.address || l.tasks.Context().Err() != nil {
		return false, nil
	}
	replaced = l.stopPool()
	if address == "" {
		return replaced, nil
	}
	started, err := gossip.Start(gossip.Config[gossipState, notice]{
		Cluster: l.config.Cluster, Member: l.config.QMID, Instance: l.config.Instance, Address: address, State: snap.self,
		Mux: l.config.Mux, Logger: l.log.Named("gossip"), ProbeInterval: l.settings.ProbeInterval, Timeout: l.settings.RequestTimeout,
		Gate: gossipGate{l.admitter}, OnChange: l.tracker.refresh, OnNotice: l.tracker.receiveNotice,
	})
	if err != nil {
		return replaced, err
	}
	l.address = address
	l.tracker.inputs.gossipPool.Store(started)
	return true, nil
}

// stopPool reports whether there was a pool to stop.
func (l *gossipLoop) stopPool() bool {
	l.address = ""
	old := l.tracker.inputs.gossipPool.Load()
	if old != nil {
		announce := !l.config.standby // Nothing is routed to a standby, and a failover may be waiting.
		old.Close(announce)
	}
	l.tracker.inputs.gossipPool.Store(nil)
	return old != nil
}

func (l *gossipLoop) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopPool()
}
