package amqp

import (
	"sync"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// linkName is unique among attached links: attaching it again steals the link.
type linkName struct {
	container string
	name      string
	role      amqpcodec.Role // The peer's.
}

// container counts the connections of one container id.
type container struct {
	connections int
	sole        bool
}

// registry knows what must be unique across connections.
type registry struct {
	mu         *sync.Mutex
	containers map[string]container
	links      map[linkName]*link
}

func newRegistry() registry {
	return registry{new(sync.Mutex), make(map[string]container), make(map[linkName]*link)}
}

// enter refuses a second connection of a container if either asked to be the only one.
func (r registry) enter(id string, sole bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.containers[id]
	if known.connections > 0 && (sole || known.sole) {
		return false
	}
	r.containers[id] = container{known.connections + 1, sole}
	return true
}

func (r registry) leave(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.containers[id]; known.connections > 1 {
		r.containers[id] = container{connections: known.connections - 1}
	} else {
		delete(r.containers, id)
	}
}

// claim gives a link its name, and returns the one that had it.
func (r registry) claim(l *link) *link {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.links[l.name]
	r.links[l.name] = l
	return before
}

func (r registry) drop(l *link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.links[l.name] == l {
		delete(r.links, l.name)
	}
}
