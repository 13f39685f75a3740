package amqp

import (
	"sync"

	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// clientID is a container id (JMS's client id) together with its user, so that one user cannot take over another's id or links.
type clientID struct{ user, container string }

// linkName is unique among attached links: attaching it again steals the link.
type linkName struct {
	client clientID
	name   string
	role   amqpcodec.Role // The peer's.
}

// container counts the connections of one container id.
type container struct {
	connections int
	sole        bool // Its connection has asked to be the only one.
}

// registry holds the client ids and link names, which must be unique across connections.
type registry struct {
	links sync.Map // The attached *link of each linkName.

	mu         sync.Mutex
	containers map[clientID]container
}

// addConnection refuses a second connection of a container if either asked to be the only one.
func (r *registry) addConnection(id clientID, sole bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	known := r.containers[id]
	if known.connections > 0 && (sole || known.sole) {
		return false
	}
	r.containers[id] = container{known.connections + 1, sole}
	return true
}

func (r *registry) removeConnection(id clientID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.containers[id]; known.connections > 1 {
		r.containers[id] = container{connections: known.connections - 1}
	} else {
		delete(r.containers, id)
	}
}
