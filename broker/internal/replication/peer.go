package replication

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/internal/mq/replstatus"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/internal/wake"
)

// Outside of Raft, instances exchange JSON objects: one polls, and the other answers with a report, again and again. A poll
// with an offer starts a copy of the journal instead.
const (
	maxPeerMessage = 64 << 10
	// peerTimeout is how long an instance may fail to answer before its connections are cut.
	peerTimeout = 3 * time.Second
)

type peerMessage interface{ report | copyResult | poll }

type poll struct {
	Offer *offer `json:"offer,omitempty"`
}

// report is what an instance says of itself.
type report struct {
	FileDigest
	Role    replstatus.InstanceRole `json:"role"`
	QMID    string                  `json:"qmid,omitempty"`
	Group   string                  `json:"group,omitempty"`
	Voter   voterID                 `json:"voter,omitempty"`
	Applied uint64                  `json:"applied"`
	Last    journal.Mark            `json:"last"`
	Damage  string                  `json:"damage,omitempty"`
	HTTP    string                  `json:"http"`
	AMQP    string                  `json:"amqp,omitempty"`
	// HungFor is how long its disk has not answered. Its role is then down.
	HungFor time.Duration `json:"hungFor,omitempty"`
	// Room is the bytes left for messages; the first release does not send it. Full says that the instance would refuse puts,
	// and Declining that it has no room even for messages that the leader has accepted.
	Room      *int64 `json:"room,omitempty"`
	Full      bool   `json:"full,omitempty"`
	Declining bool   `json:"declining,omitempty"`
	// Stored is the size of its journal's files.
	Stored int64 `json:"stored,omitempty"`
	// Level is the highest journal level that it can apply, and AgreedLevel the highest that it knows every instance can. The
	// first release sends neither.
	Level       journal.Level `json:"level,omitempty"`
	AgreedLevel journal.Level `json:"agreedLevel,omitempty"`
	// Certificates is the first problem of its certificates, which only the active instance's status can show.
	Certificates string `json:"certificates,omitempty"`
	// Error is set by the poller, when a poll has failed and the report is stale.
	Error string `json:"-"`
	// written is also set by the poller: how much its own replica had written to the log when it polled.
	written writtenMark
}

func (r report) hasAnswered() bool { return r.HTTP != "" }

// peer is another instance.
type peer struct {
	node      *Node
	name      string
	address   atomic.Pointer[string]
	last      atomic.Pointer[report]
	keepAfter atomic.Uint64 // The last record that it is known to have. Later ones are kept for it; zero keeps none.
	copying   sync.Mutex
	copyError atomic.Pointer[string] // Why the last copy to it failed, if it did.
	conns     sync.Map               // Its keys are the open net.Conns to it.
}

func (p *peer) lastReport() report {
	if r := p.last.Load(); r != nil {
		return *r
	}
	return report{Role: replstatus.InstanceDown, Error: "it has not been asked yet"}
}

// trusts accepts only a certificate with this queue manager's name.
func (n *Node) trusts(conn *portmux.Conn) bool { return conn.IsNamed(n.QMgr.Name) }

func (n *Node) admit(p portmux.Preamble) error {
	if p.Group != n.QMgr.Name || p.Voter != n.Instance {
		return fmt.Errorf("is instance %s of %s: correct the replication blocks", n.Instance, n.QMgr.Name)
	}
	return nil
}

func (p *peer) dial(ctx context.Context, preamble portmux.Preamble) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	address := *p.address.Load()
	conn, err := p.node.Mux.Dial(ctx, address, preamble)
	if refusal, ok := errors.AsType[*portmux.RefusedError](err); ok && refusal.Cause == portmux.NotServed && preamble.Protocol == portmux.Instance {
		return nil, fmt.Errorf("the queue manager at %s has no replication block, or is starting or stopping", address)
	} else if err != nil {
		return nil, err
	} else if !p.node.trusts(conn) {
		return nil, errors.Join(conn.NotAllowedError("an instance of "+p.node.QMgr.Name), conn.Close())
	}
	p.conns.Store(conn, nil)
	return trackedConn{conn, p}, nil
}

// trackedConn is a connection that cutOff can close.
type trackedConn struct {
	net.Conn
	peer *peer
}

func (c trackedConn) Close() error {
	c.peer.conns.Delete(c.Conn)
	return c.Conn.Close()
}

// cutOff ends the calls to an instance that has stopped answering, which TCP would take minutes to notice.
func (p *peer) cutOff() {
	for conn := range p.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}

func (p *peer) call(ctx context.Context) (net.Conn, error) {
	return p.dial(ctx, portmux.Preamble{Protocol: portmux.Instance, Group: p.node.QMgr.Name, Voter: p.name})
}

// exchange sends one object, unless that is nil, and reads one. The far end sends nothing unasked, so no byte is read ahead.
func exchange[A, Q peerMessage](conn net.Conn, limit time.Duration, request *Q) (answer A, err error) {
	_ = conn.SetDeadline(time.Now().Add(limit))
	if request != nil {
		err = writeJSON(conn, *request)
	}
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, maxPeerMessage)).Decode(&answer)
	}
	return answer, err
}

func writeJSON[T peerMessage](conn net.Conn, value T) error {
	data, err := json.Marshal(value)
	if err == nil {
		_, err = conn.Write(data)
	}
	return err
}

func (p *peer) pollOnce(ctx context.Context) (report, error) {
	conn, err := p.call(ctx)
	if err != nil {
		return report{}, err
	}
	defer conn.Close()
	return exchange[report](conn, peerTimeout, &poll{})
}

// watch keeps the peer's report fresh, and marks the peer as down while it does not answer.
func (p *peer) watch(ctx context.Context) {
	n := p.node
	for {
		err := p.pollUntilError(ctx)
		if ctx.Err() != nil {
			return
		}
		r := p.lastReport()
		if r.Role != replstatus.InstanceDown {
			n.logger.Warn("an instance does not answer", "instance", p.name, "error", err)
		}
		r.Role, r.Error = replstatus.InstanceDown, err.Error()
		p.last.Store(&r)
		wake.Sleep(ctx, n.ElectionTimeout/4)
	}
}

func (p *peer) pollUntilError(ctx context.Context) error {
	n := p.node
	conn, err := p.call(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for {
		written := n.replica.Load().written()
		r, err := exchange[report](conn, max(peerTimeout, 4*n.ElectionTimeout), &poll{})
		if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
			p.cutOff()
			return fmt.Errorf("%s does not answer", *p.address.Load())
		} else if err != nil {
			return fmt.Errorf("the connection to %s has ended", *p.address.Load())
		}
		r.written = written
		if before := p.last.Swap(&r); before == nil || before.Role != r.Role {
			n.logger.Info("an instance has a new role", "instance", p.name, "role", r.Role)
		}
		if l := n.replica.Load(); l.voter != nil && r.Group == l.voter.Group && r.Role != replstatus.InstanceCopying {
			p.keepAfter.Store(r.Applied)
			l.limitRoom()
		}
		pause := n.ElectionTimeout / 2
		if active, _ := n.Active(); active == "" {
			pause /= 8
		}
		wake.Sleep(ctx, pause)
	}
}

// serve answers another instance's polls.
func (n *Node) serve(conn *portmux.Conn) {
	defer conn.Close()
	defer context.AfterFunc(n.watchers.Context(), func() { conn.Close() })()
	if !n.trusts(conn) {
		n.logger.Warn("refused a connection", "error", conn.NotAllowedError("an instance of "+n.QMgr.Name))
		return
	}
	for answer := (*report)(nil); ; answer = new(n.report()) {
		q, err := exchange[poll](conn, time.Minute+n.ElectionTimeout, answer)
		if err != nil {
			return
		} else if q.Offer != nil {
			defer context.AfterFunc(n.worker.Context(), func() { conn.Close() })()
			_ = n.submit(n.watchers.Context(), func() error { return writeJSON(conn, n.receiveCopy(conn, *q.Offer)) }) // The sender tries again.
			return
		}
	}
}
