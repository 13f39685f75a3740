// Package raftnet runs hashicorp/raft over a portmux port.
package raftnet

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/wake"
)

// RPCTimeout bounds one call, unless the transport is given another limit.
const RPCTimeout = 10 * time.Second

// DialFunc connects to a server. A server's Raft address is its id, so that a change of network address needs no
// quorum.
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

// Listen serves a protocol for the server with that id. It sets service.Serve, and closes any connection that trusts
// rejects.
func Listen(mux *portmux.Mux, service portmux.Service, id string, trusts func(*portmux.Conn) bool, dial DialFunc) (*Layer, error) {
	l := &Layer{id: id, dial: dial, accepted: make(chan net.Conn)}
	l.ctx, l.stop = context.WithCancel(context.Background())
	service.Serve = func(conn *portmux.Conn) {
		if !trusts(conn) {
			_ = conn.Close()
			return
		}
		select {
		case l.accepted <- portmux.CloseWith(l.ctx, conn):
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

// Transport returns a Raft transport over the layer. Pipelining is off, so that every append goes through
// AppendEntries, where a wrapper can see it.
func (l *Layer) Transport(logger hclog.Logger, timeout time.Duration) *raft.NetworkTransport {
	return raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: l, Logger: Quiet(logger), MaxPool: 3, Timeout: timeout, MaxRPCsInFlight: 1, MsgpackUseNewTimeFormat: true,
	})
}

func (l *Layer) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *Layer) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(l.ctx, timeout)
	defer cancel()
	conn, err := l.dial(ctx, string(target))
	if err != nil {
		return nil, err
	}
	return portmux.CloseWith(l.ctx, conn), nil
}

// Retry repeats a call to an unreachable follower until it succeeds or wanted returns false. If Raft saw each failure,
// it would back off to ten seconds, and leave the follower stale for that long after it came back. This way Raft sees
// only a slow network.
func (l *Layer) Retry(pause time.Duration, call func() error, wanted func() bool) error {
	for {
		err := call()
		if err == nil || !wanted() || !wake.Sleep(l.ctx, pause) {
			return err
		}
	}
}

func IsHeartbeat(r *raft.AppendEntriesRequest) bool {
	return r.PrevLogEntry == 0 && len(r.Entries) == 0 && r.LeaderCommitIndex == 0
}

// Close closes every connection, because Raft's transport leaves them open.
func (l *Layer) Close() error {
	l.unhandle()
	l.stop()
	return nil
}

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
