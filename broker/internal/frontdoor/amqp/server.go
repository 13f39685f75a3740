// Package amqp is the AMQP 1.0 front door. It translates links and deliveries into the handles and units of work of a
// session.Session, of which each connection has one. AMQP's own sessions, which only multiplex a connection, are called
// amqpSession here.
//
// The files go from the socket inwards:
//
//   - server.go and standby.go accept sockets (transport.go). handshake.go and sasl.go take one as far as the open frame.
//   - connection.go, reader.go and writer.go run a connection. amqp_session.go and link.go handle its frames.
//   - terminus.go and topics.go open what a link names. registry.go keeps client ids and link names unique.
//   - producer.go and put.go take a peer's messages, and pipeline.go and transaction.go commit them.
//   - consumer.go and transmit.go send messages, and settlement.go applies the peer's outcomes.
//   - link_end.go and suspects.go decide what the loss of a consumer counts against its messages.
//
// A connection has a goroutine that reads (the reader) and one that writes, and each consumer link has one that takes
// messages. The connection's lock guards what they share. Nothing that can wait is done under it, so that the
// journal's callbacks may take it too.
package amqp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
	"github.com/ferrymq/ferry/internal/wake"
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

// Config is what both a Server and a Standby need.
type Config struct {
	Auth    *auth.Authority
	Replica *replication.Node // Nil unless the queue manager is replicated.
	Logger  hclog.Logger
	Version string
	// IdleTimeout is the silence that ends a connection; zero means two minutes. Peers are told half of it.
	IdleTimeout time.Duration
}

// Server serves the AMQP connections of an active queue manager. It must be closed before that is.
type Server struct {
	*acceptor
	qm       *qmgr.Manager
	sessions *session.Manager
	registry *registry
}

// NewServer returns a server that has no connections until Accept is called, or a standby yields to it.
func NewServer(qm *qmgr.Manager, sessions *session.Manager, config Config) *Server {
	return &Server{acceptor: newAcceptor(qm.Name(), config), qm: qm, sessions: sessions, registry: newRegistry()}
}

// Accept starts accepting connections. The server owns the listener from then on.
func (s *Server) Accept(listener net.Listener) { s.start(listener, s.serve) }

// serve returns when the connection has ended.
func (s *Server) serve(socket net.Conn) {
	s.handshake(socket, func(h *handshake, peer *amqpcodec.Open) error {
		c, refusal := s.admit(h, peer)
		if refusal == nil {
			c.run(peer)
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
	ctx       context.Context
	stop      context.CancelFunc
	running   sync.WaitGroup
}

func newAcceptor(qmgrName string, config Config) *acceptor {
	config.IdleTimeout = cmp.Or(config.IdleTimeout, defaultIdleTimeout)
	a := &acceptor{Config: config, qmgrName: qmgrName}
	a.ctx, a.stop = context.WithCancel(context.Background())
	return a
}

func (a *acceptor) start(listener net.Listener, serve func(net.Conn)) {
	a.listener = listener
	a.running.Go(func() { a.acceptLoop(serve) })
}

func (a *acceptor) acceptLoop(serve func(net.Conn)) {
	slots := make(chan struct{}, maxConnections)
	for {
		socket, err := a.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			a.Logger.Warn("cannot accept a connection", "error", err)
			wake.Sleep(a.ctx, time.Second)
			continue
		}
		select {
		case slots <- struct{}{}:
			a.running.Go(func() {
				serve(socket)
				<-slots
			})
		default:
			a.Logger.Warn("connection refused: there are too many", "limit", maxConnections, "from", socket.RemoteAddr())
			_ = socket.Close()
		}
	}
}

// Close ends every connection. The commits under way finish and their outcomes are sent; the rest is backed out.
func (a *acceptor) Close() (err error) {
	a.stop()
	if a.listener != nil {
		err = a.listener.Close()
	}
	a.running.Wait()
	return err
}
