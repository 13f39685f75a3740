// Package amqp is the AMQP 1.0 front door. It translates links and deliveries into handles and units of work,
// and holds no messaging rules.
//
// A connection has a goroutine that reads and one that writes, and each link that sends has one that takes
// messages. The connection's lock guards what they share; nothing that can wait is done under it, so that the
// journal's callbacks may take it too.
package amqp

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/replication"
	"github.com/ferrymq/ferry/internal/transport/amqpcodec"
)

// Limits. docs/reference/amqp.md states them.
const (
	maxConnections  = 20_000
	maxFrameSize    = 128 << 10
	maxChannel      = 4095
	maxLinks        = 32_767 // On one connection.
	maxTransactions = 4096   // Open on one connection.
	minPeerIdle     = 100 * time.Millisecond

	defaultIdleTimeout = 2 * time.Minute
	handshakeTimeout   = 30 * time.Second
	// parting is how long a connection that is ending waits for the peer to take its last frames.
	parting = 2 * time.Second
)

// Config is what the server is built on.
type Config struct {
	QMgr   *qmgr.Manager
	Topics *pubsub.Engine
	Auth   *auth.Authority // May be nil.
	// Replica is nil unless the queue manager is replicated. A server that has it and no QMgr is a standby.
	Replica *replication.Node
	Logger  hclog.Logger // May be nil.
	Version string
	// IdleTimeout is the silence that ends a connection; zero means two minutes. Peers are told half of it.
	IdleTimeout time.Duration
}

// Server serves AMQP connections until it is closed, which must be before its queue manager is.
type Server struct {
	Config
	listener net.Listener
	ctx      context.Context
	stop     context.CancelFunc
	running  sync.WaitGroup
	registry registry

	handing sync.Mutex
	active  *Server // The one to which a standby has yielded.
}

// Serve starts accepting connections. The server owns the listener. Without one, it serves what a standby passes on.
func Serve(listener net.Listener, config Config) *Server {
	if config.Logger == nil {
		config.Logger = hclog.NewNullLogger()
	}
	if config.IdleTimeout == 0 {
		config.IdleTimeout = defaultIdleTimeout
	}
	s := &Server{Config: config, listener: listener, registry: newRegistry()}
	s.ctx, s.stop = context.WithCancel(context.Background())
	if listener != nil {
		s.running.Go(s.accept)
	}
	return s
}

func (s *Server) accept() {
	slots := make(chan struct{}, maxConnections)
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.Logger.Warn("cannot accept a connection", "error", err)
			select {
			case <-s.ctx.Done():
			case <-time.After(time.Second):
			}
			continue
		}
		select {
		case slots <- struct{}{}:
			s.running.Go(func() {
				if s.QMgr == nil {
					s.standBy(socket)
				} else {
					newConnection(s, socket).run()
				}
				<-slots
			})
		default:
			s.Logger.Warn("connection refused: there are too many", "limit", maxConnections, "from", socket.RemoteAddr())
			_ = socket.Close()
		}
	}
}

// Close finishes the commits under way and tells their outcomes, backs out the rest, and ends every connection.
func (s *Server) Close() (err error) {
	s.stop()
	if s.listener != nil {
		err = s.listener.Close()
	}
	s.running.Wait()
	return err
}

func (s *Server) name() string {
	if s.QMgr == nil {
		return s.Replica.QMgr.Name
	}
	return s.QMgr.Name()
}

var errStopping = &amqpcodec.Error{Condition: amqpcodec.CondConnectionForced, Description: "the queue manager is stopping"}
