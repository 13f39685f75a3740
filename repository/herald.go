package repository

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/gossip"
)

// herald keeps this member in gossip at its advertised address, and pushes urgent changes of its presence.
type herald struct {
	r    *Repository
	pool atomic.Pointer[pool]
	// announced is the generation of the last declaration whose suspension the live members have been told of.
	announced atomic.Uint64
	trouble   trouble

	// mu is held while the pool is replaced, so that Close cannot miss one.
	mu      sync.Mutex
	address string
	told    presence
}

func (h *herald) step(w *world) time.Duration {
	if w.own == nil {
		return idle
	}
	pause := idle
	moved, err := h.move(w)
	if h.trouble.set(h.r.log, "cannot start gossip", err) {
		pause = h.r.settings.RetryInterval
	}
	if moved {
		h.r.gather()
		return 0
	}
	// A new index is not urgent: whoever caused it sends a notice.
	urgent := w.presence
	urgent.At.Index = 0
	if w.pool != nil && urgent != h.told {
		w.pool.Tell(h.r.tasks.ctx, nil)
		h.told = urgent
	}
	if h.announced.Swap(w.own.generation) != w.own.generation {
		h.r.changed.fire()
	}
	return pause
}

// move starts, stops or restarts the pool so that it has the right address, and reports whether it did.
func (h *herald) move(w *world) (moved bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r, address := h.r, h.r.ownAddress(w.own)
	if address == "" {
		// A member that withdraws stays until it has said so.
		address = r.ledger.read().Address
		if address == "" && r.publisher.progress().generation < w.own.generation {
			address = h.address
		} else if address != "" {
			address = cmp.Or(r.config.Instances[r.config.Instance], address)
		}
	}
	if address == h.address || r.tasks.ctx.Err() != nil {
		return false, nil
	}
	moved = h.leave()
	if address == "" {
		return moved, nil
	}
	started, err := gossip.Start(gossip.Config[presence, notice]{
		Cluster: r.config.Cluster, Member: r.config.QMID, Instance: r.config.Instance, Address: address, Mux: r.config.Mux, Logger: r.log.Named("gossip"),
		State: w.presence, ProbeInterval: r.settings.ProbeInterval, Timeout: r.settings.RequestTimeout,
		OnChange: r.gather, OnNotice: r.heed,
	})
	if err != nil {
		return moved, err
	}
	h.address = address
	h.pool.Store(started)
	return true, nil
}

func (h *herald) leave() bool {
	h.address = ""
	old := h.pool.Load()
	if old != nil && h.r.config.standby {
		old.Abandon() // Nothing is routed to it, and a failover may be waiting.
	} else if old != nil {
		old.Close()
	}
	h.pool.Store(nil)
	return old != nil
}

func (h *herald) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.leave()
}

// heed acts on a notice, and returns when this member's answers reflect it or plainly cannot yet.
func (r *Repository) heed(ctx context.Context, n notice) {
	r.view.notice(n)
	r.changed.fire()
	r.awaitFor(ctx, r.settings.RequestTimeout/2, func(w *world) bool {
		switch {
		case w.ban != nil || w.newest.Group != n.At.Group:
			return true
		case w.replica != nil:
			return w.presence.At.covers(n.At) || w.voter.Leader == ""
		}
		return r.view.covers(n.At)
	})
}

// broadcast returns when this member and the live others have acted on a notice.
func (r *Repository) broadcast(ctx context.Context, n notice) {
	var others sync.WaitGroup
	if pool := r.herald.pool.Load(); pool != nil {
		others.Go(func() { pool.Tell(ctx, &n) })
	}
	r.heed(ctx, n)
	others.Wait()
}
