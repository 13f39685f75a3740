// Package peer lets one member of a cluster call another directly, outside the repository and the channels.
//
// All the calls from one member to another share a stream, which is dialled for the first and closed when it has been idle.
// The called member admits the stream as it would a channel to its cluster receiver. Nothing on a stream is durable: a
// call ends with its stream, and the caller opens it again.
//
// dial.go and accept.go are the two ends of a stream, stream.go carries its frames (frame.go), and call.go is one call.
package peer

import (
	"context"
	"errors"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/transport/portmux"
)

type Config struct {
	Name, QMID string
	Mux        *portmux.Mux
	// Admit returns the user of a caller that may start its channel here. It must not wait.
	Admit func(Caller, auth.Attempt) (*auth.Principal, error)
}

// Handler serves one call, on a goroutine of its own. ctx ends with the call. The error reaches the caller, with its reason code.
type Handler func(ctx context.Context, from Caller, call *Call) error

// Streams is a queue manager's streams to and from other members. It is safe for concurrent use.
type Streams struct {
	config   Config
	tasks    *background.Group
	handlers sync.Map // Of Handler, by kind.

	mu       sync.Mutex
	outbound map[Member]*dialing
	inbound  map[*stream]bool
	removals []func() // They take the services off the port.
}

var errStopping = errors.New("the queue manager is stopping")

func New(config Config) *Streams {
	return &Streams{config: config, tasks: background.Start(), outbound: make(map[Member]*dialing), inbound: make(map[*stream]bool)}
}

// Handle has serve answer the calls of one kind.
func (s *Streams) Handle(kind string, serve Handler) { s.handlers.Store(kind, serve) }

// Listen accepts the streams of a cluster's members, until Close.
func (s *Streams) Listen(cluster string) error {
	remove, err := s.config.Mux.Handle(portmux.Service{Protocol: portmux.Peer, Cluster: cluster, Serve: func(conn *portmux.Conn) {
		if !s.tasks.Go(func(ctx context.Context) { s.accept(ctx, conn) }) {
			_ = conn.Close()
		}
	}})
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.removals = append(s.removals, remove)
	}
	return err
}

// Close ends all calls, and waits for their handlers.
func (s *Streams) Close() {
	s.mu.Lock()
	removals := s.removals
	s.mu.Unlock()
	for _, remove := range removals {
		remove()
	}
	s.tasks.Stop()
}
