// Package raftnet carries hashicorp/raft over the shared port.
package raftnet

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/transport/portmux"
)

// RPCTimeout bounds one call, unless the transport is given another limit.
const RPCTimeout = 10 * time.Second

// DialFunc calls a server. A server's Raft address is its id, so that a change of network address needs no quorum.
type DialFunc func(ctx context.Context, id string) (net.Conn, error)

// Layer is a [raft.StreamLayer].
type Layer struct {
	id       string
	dial     DialFunc
	accepted chan net.Conn
	ctx      context.Context
	stop     context.CancelFunc
	unhandle func()
}

// Listen serves a protocol for the server with that id. It sets the service's Serve, which is given only those that trusts accepts.
func Listen(mux *portmux.Mux, service portmux.Service, id string, trusts func(*portmux.Conn) bool, dial DialFunc) (*Layer, error) {
	l := &Layer{id: id, dial: dial, accepted: make(chan net.Conn)}
	l.ctx, l.stop = context.WithCancel(context.Background())
	service.Serve = func(conn *portmux.Conn) {
		if !trusts(conn) {
			_ = conn.Close()
			return
		}
		select {
		case l.accepted <- l.own(conn):
		case <-l.ctx.Done():
		}
	}
	var err error
	if l.unhandle, err = mux.Handle(service); err != nil {
		l.stop()
		return nil, err
	}
	return l, nil
}

// Transport has no pipeline, so every append passes through its AppendEntries.
func (l *Layer) Transport(logger hclog.Logger, timeout time.Duration) *raft.NetworkTransport {
	return raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: l, Logger: Quiet(logger), MaxPool: 3, Timeout: timeout, MaxRPCsInFlight: 1, MsgpackUseNewTimeFormat: true,
	})
}

// own ties a connection's life to the layer's: Raft's transport leaves its connections open when it closes.
func (l *Layer) own(conn net.Conn) net.Conn {
	return &ownedConn{Conn: conn, release: context.AfterFunc(l.ctx, func() { conn.Close() })}
}

type ownedConn struct {
	net.Conn
	release func() bool
}

func (c *ownedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

// Accept implements [net.Listener].
func (l *Layer) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Dial implements [raft.StreamLayer].
func (l *Layer) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(l.ctx, timeout)
	defer cancel()
	conn, err := l.dial(ctx, string(target))
	if err != nil {
		return nil, err
	}
	return l.own(conn), nil
}

// Persist repeats a call to a follower that is away, for as long as it is wanted. Told of each failure, Raft would back
// off to ten seconds, and leave the follower stale for that long after its return. To Raft this is only a slow network.
func (l *Layer) Persist(pause time.Duration, call func() error, wanted func() bool) error {
	for {
		err := call()
		if err == nil || !wanted() {
			return err
		}
		select {
		case <-l.ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// IsHeartbeat tells a heartbeat from an append.
func IsHeartbeat(r *raft.AppendEntriesRequest) bool {
	return r.PrevLogEntry == 0 && len(r.Entries) == 0 && r.LeaderCommitIndex == 0
}

// Close cuts every connection.
func (l *Layer) Close() error {
	l.unhandle()
	l.stop()
	return nil
}

// Addr returns the id.
func (l *Layer) Addr() net.Addr { return address(l.id) }

type address string

func (address) Network() string  { return "ferry" }
func (a address) String() string { return string(a) }

// Quiet hides the Raft library's log unless debugging: it reports an absent voter as several errors a second.
func Quiet(logger hclog.Logger) hclog.Logger {
	if logger.IsDebug() {
		return logger
	}
	return hclog.NewNullLogger()
}
