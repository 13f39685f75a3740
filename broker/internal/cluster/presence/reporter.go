package presence

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/wake"
)

// maxWatched bounds the names that one member can have watched here. More end its call.
const maxWatched = 100_000

// reporter answers one other member. The tracker's lock guards it.
type reporter struct {
	tracker *Tracker
	cluster string
	watched map[string]bool
	due     map[string]bool // The watched queues whose state has yet to be sent.
	changed wake.Signal
}

func (t *Tracker) serve(ctx context.Context, from peer.Caller, call *peer.Call) error {
	r := &reporter{tracker: t, cluster: from.Cluster, watched: make(map[string]bool), due: make(map[string]bool), changed: wake.NewSignal()}
	t.mu.Lock()
	t.reporters[r] = true
	t.mu.Unlock()
	converse(ctx, call, r.changed, r.nextReport, r.apply)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.reporters, r)
	return nil
}

func (r *reporter) apply(changes request) bool {
	r.tracker.mu.Lock()
	defer r.tracker.mu.Unlock()
	for name, watch := range changes {
		if watch && len(name) <= object.MaxNameLength {
			r.watched[name] = true
			r.noteChange(name)
		} else {
			delete(r.watched, name)
			delete(r.due, name)
		}
	}
	return len(r.watched) <= maxWatched
}

func (r *reporter) noteChange(name string) {
	if r.watched[name] {
		r.due[name] = true
		r.changed.Notify()
	}
}

// nextReport tells nothing of a queue outside the caller's cluster: it counts as having no consumer.
func (r *reporter) nextReport() report {
	r.tracker.mu.Lock()
	next := report(r.due)
	r.due = make(map[string]bool)
	r.tracker.mu.Unlock()
	catalog := r.tracker.qm.Catalog
	for name := range next {
		local, err := catalog.LocalQueue(name)
		next[name] = err == nil && slices.Contains(local.Definition.Clusters(catalog), r.cluster) && local.Queue.Served()
	}
	return next
}
