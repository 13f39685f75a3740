// Package amqp is the AMQP 1.0 front door. It translates links and deliveries into the handles and units of work of a
// session.Session, of which each connection has one. AMQP's own sessions, which only multiplex a connection, are called
// amqpSession here.
//
// The files go from the socket inwards:
//
//   - server.go and standby.go accept sockets, which transport.go reads. handshake.go takes one through SASL to the open frame.
//   - connection.go and writer.go run a connection. amqp_session.go and link.go handle its frames.
//   - terminus.go and topics.go open what a link names. registry.go keeps client ids and link names unique.
//   - producer.go and put.go take a peer's messages, and pipeline.go and transaction.go commit them.
//   - consumer.go and transmit.go send messages, and settlement.go applies the peer's outcomes.
//   - link_end.go and suspects.go decide what the loss of a consumer counts against its messages.
//   - uses.go tells the balancer what ties a connection to this member. move.go brings it to rest and redirects it, and
//     pace.go keeps that short.
//
// A connection has a goroutine that reads (the reader) and one that writes, and each consumer link has one that takes
// messages. The connection's lock guards what they share. Nothing that can wait is done under it, so that the
// journal's callbacks may take it too.
package amqp

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/balance"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/transport/peerlog"
)

// Limits. docs/reference/amqp.md states them.
const (
	maxConnections = 20_000
	maxFrameSize   = 128 << 10
	maxChannel     = 4095
	maxLinks       = 32_767 // On one connection.
	minPeerIdle    = 100 * time.Millisecond

	defaultIdleTimeout = 2 * time.Minute
	handshakeTimeout   = 30 * time.Second
	// closeTimeout is how long a connection that is ending waits for the peer to take its last frames.
	closeTimeout = 2 * time.Second
)

type Config struct {
	Auth     *auth.Authority
	Replica  *replication.Node // Nil unless the queue manager is replicated.
	Balancer *balance.Balancer // Nil on a standby.
	Logger   hclog.Logger
	Version  string
	// IdleTimeout is the silence that ends a connection; zero means two minutes. Peers are told half of it.
	IdleTimeout time.Duration
}

// Server serves the AMQP connections of an active queue manager. It must be closed before that is.
type Server struct {
	*acceptor
	sessions *session.Manager
	registry registry
}

// NewServer returns a server that has no connections until Accept is called, or a standby yields to it.
func NewServer(sessions *session.Manager, config Config) *Server {
	return &Server{acceptor: newAcceptor(sessions.QMgrName(), config), sessions: sessions, registry: registry{containers: map[clientID]container{}}}
}

// Accept starts accepting connections, and owns the listener. Any error from the listener ends the accepting, so the
// listener must retry after a passing failure.
func (s *Server) Accept(listener net.Listener) { s.accept(listener, s.serve) }

// serve returns when the connection has ended.
func (s *Server) serve(socket net.Conn) {
	s.handshake(socket, func(h *handshake, peer *amqpcodec.Open) error {
		c, refusal := s.admit(h, peer)
		if refusal == nil {
			c.run()
		}
		return refusal
	})
}

// acceptor is what a Server and a Standby share: accepting sockets, the handshake on each, and stopping.
type acceptor struct {
	Config
	qmgrName  string
	isStandby bool // A standby refuses every connection, so its refusals are not logged as warnings.
	listener  net.Listener
	running   *background.Group // It has a goroutine for each connection, and its context ends when Close begins.
	refusals  peerlog.Throttle
}

func newAcceptor(qmgrName string, config Config) *acceptor {
	config.IdleTimeout = cmp.Or(config.IdleTimeout, defaultIdleTimeout)
	return &acceptor{Config: config, qmgrName: qmgrName, running: background.Start()}
}

func (a *acceptor) accept(listener net.Listener, serve func(net.Conn)) {
	a.listener = listener
	a.running.Go(func(context.Context) { a.acceptLoop(serve) })
}

func (a *acceptor) acceptLoop(serve func(net.Conn)) {
	slots := make(chan struct{}, maxConnections)
	for {
		socket, err := a.listener.Accept()
		if err != nil {
			return
		}
		select {
		case slots <- struct{}{}:
			started := a.running.Go(func(context.Context) {
				serve(socket)
				<-slots
			})
			if !started {
				_ = socket.Close()
			}
		default:
			a.Logger.Warn("connection refused: there are too many", "limit", maxConnections, "from", socket.RemoteAddr())
			_ = socket.Close()
		}
	}
}

// Close ends every connection. The commits under way finish and their outcomes are sent; the rest is backed out.
func (a *acceptor) Close() error {
	a.running.Cancel()
	defer a.running.Stop()
	if a.listener == nil {
		return nil
	}
	return a.listener.Close()
}
