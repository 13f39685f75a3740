package route

import (
	"sync"
	"sync/atomic"
)

// workload counts turns for each name, so that puts that alternate between two queues still spread evenly.
type workload struct {
	directory atomic.Pointer[Directory]

	mu    sync.RWMutex
	rotas map[rotaKey]*rota
}

type rotaKey struct {
	name   string
	ofQMgr bool // The name is a queue manager's.
	policy Policy
	// within, unless empty, is the one member whose channels take these turns.
	within string
}

// rota runs the rules only when the directory's answer has changed.
type rota struct {
	policy Policy

	mu    sync.Mutex
	from  []Candidate
	turns Turns
}

func (w *workload) clusters() Directory { return *w.directory.Load() }

func (w *workload) rota(key rotaKey) *rota {
	w.mu.RLock()
	found := w.rotas[key]
	w.mu.RUnlock()
	if found != nil {
		return found
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.rotas[key] == nil {
		w.rotas[key] = &rota{policy: key.policy}
	}
	return w.rotas[key]
}

// next takes a turn among candidates, of which there is at least one.
func (r *rota) next(candidates []Candidate) *Candidate {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.knows(candidates) {
		return r.turns.Next()
	}
	r.from = candidates
	return Choose(candidates, r.policy, &r.turns, nil)
}

func (r *rota) knows(candidates []Candidate) bool {
	return len(r.from) == len(candidates) && &r.from[0] == &candidates[0]
}

// peek says whose turn it would be, and takes none.
func (r *rota) peek(candidates []Candidate, removed func(Candidate, Rule)) *Candidate {
	r.mu.Lock()
	turns := r.turns.clone()
	r.mu.Unlock()
	return Choose(candidates, r.policy, turns, removed)
}

// eligible returns those among whom the turns go. The caller does not change them.
func (r *rota) eligible(candidates []Candidate) []Candidate {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.knows(candidates) {
		r.from = candidates
		r.turns.seat(eligible(candidates, r.policy, &r.turns, nil))
	}
	return r.turns.eligible
}
