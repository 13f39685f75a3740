package repository

import (
	"context"
	"fmt"
)

// maxNameLength bounds a name that is looked up. Nothing longer can have been defined.
const maxNameLength = 1024

// Cached answers from what is at hand, with no network or disk. It reports false where Lookup would have to ask.
func (r *Repository) Cached(name string) (Answer, bool) { return r.view.answer(name) }

// Complete is Cached for an answer that a full repository has vouched for in whole. Any other may lack the instances
// of members whose records were lost.
func (r *Repository) Complete(name string) (Answer, bool) {
	v := r.view
	v.mu.Lock()
	defer v.mu.Unlock()
	e := v.cache.entries[name]
	if vouched := v.world.replica == nil && e != nil && !e.provisional && e.at != (position{}); !vouched && !v.world.certain() {
		return Answer{}, false
	}
	return v.resolve(name)
}

// Lookup returns what the cluster has under a name. An empty answer means that there is no such name; where nobody
// can say so, the error wraps [ErrNoRepository]. With nobody to ask, this member's own instance is still returned.
func (r *Repository) Lookup(ctx context.Context, name string) (Answer, error) {
	if answer, ok := r.view.answer(name); ok {
		return answer, nil
	}
	if len(name) > maxNameLength {
		return Answer{}, nil
	}
	select {
	case <-ctx.Done():
		return Answer{}, ctx.Err()
	case result := <-r.fetches.DoChan(name, func() (any, error) { return r.fetch(name) }):
		if result.Err == nil {
			return result.Val.(Answer), nil
		}
		if own := r.view.ownAnswer(name); !own.Empty() {
			return own, nil
		}
		return Answer{}, result.Err
	}
}

// fetch is a cache miss. If the first attempt fails it tries the seeds, gives a cluster that is forming a moment,
// and makes one more.
func (r *Repository) fetch(name string) (Answer, error) {
	w := r.world.Load()
	answer, err := r.fetchFrom(w, name)
	if err == nil || !w.own.member() || w.ban != nil {
		return answer, err
	}
	ticket := r.contacts.hurry()
	r.changed.fire()
	r.awaitFor(r.tasks.ctx, 2*r.settings.ElectionTimeout, func(now *world) bool {
		_, known := r.view.answer(name)
		return known || r.contacts.served(ticket) && !now.forming()
	})
	if now := r.world.Load(); !now.looksLike(w) || now.newest != w.newest {
		return r.fetchFrom(now, name)
	}
	return answer, err
}

func (r *Repository) fetchFrom(w *world, name string) (Answer, error) {
	if w.ban != nil {
		return Answer{}, r.nobodyToAsk(w)
	}
	// A reply is asked for again if a notice overtook it.
	const tries = 5
	var err error
	for try := 0; ; try++ {
		q := r.view.queryFor(name)
		answer, ok := r.view.answer(name)
		if ok && (try == 0 || try == tries || err != nil || r.view.holds(name, q.Seen)) {
			return answer, nil
		}
		if err != nil {
			return Answer{}, err
		}
		if try == tries {
			return Answer{}, fmt.Errorf("cluster %s: %w: the directory is changing too fast to rule the name out", r.config.Cluster, ErrNoRepository)
		}
		if !r.askOwners(w, name) {
			err = r.ask(r.tasks.ctx, w, q)
		}
		w = r.world.Load()
	}
}

// holds reports that nothing older than a position is cached under a name.
func (v *view) holds(name string, at position) bool {
	v.mu.RLock()
	defer v.mu.RUnlock()
	e := v.cache.entries[name]
	return e == nil || e.at.covers(at)
}

// nobodyToAsk words the lack of a source.
func (r *Repository) nobodyToAsk(w *world) error {
	var why string
	switch {
	case w.ban != nil:
		return fmt.Errorf("%w: %w", ErrNoRepository, r.banError(w.ban))
	case !w.own.member():
		why = "this queue manager has no CLUSRCVR channel in the cluster; define one"
	case w.replica != nil:
		why = "this full repository " + w.whyUnsure() + "; `ferry status` shows more"
	case len(w.own.seeds) == 0 && len(w.peers) == 0:
		why = "this queue manager has no CLUSSDR channel in the cluster; define one that leads to a full repository"
	default:
		why = "none is in reach; `ferry status` shows why"
	}
	return fmt.Errorf("cluster %s: %w: %s", r.config.Cluster, ErrNoRepository, why)
}

// Members returns the members known here, in order of name and QMID. A full repository knows them all; a partial one
// knows itself, the full repositories, and those that it has cached something of.
func (r *Repository) Members() []*Member { return r.view.listMembers() }

// Objects returns the instances known here, in order of name and member. Those kept after their member's removal
// have a Member that is down and has no receivers.
func (r *Repository) Objects() []Instance { return r.view.listObjects() }
