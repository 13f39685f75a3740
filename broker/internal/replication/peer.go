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
)

// Outside of Raft, instances exchange JSON objects: a question, and a report in answer, again and again. A question with
// an offer starts a copy in place of that.
const (
	maxWord = 64 << 10
	// silence is how long an instance may fail to answer before its connections are cut.
	silence = 3 * time.Second
)

type question struct {
	Offer *offer `json:"offer,omitempty"`
}

// report is what an instance says of itself.
type report struct {
	Role    replstatus.InstanceRole `json:"role"`
	QMID    string                  `json:"qmid,omitempty"`
	Group   string                  `json:"group,omitempty"`
	Voter   voterID                 `json:"voter,omitempty"`
	Applied uint64                  `json:"applied"`
	Last    journal.Mark            `json:"last"`
	Damage  string                  `json:"damage,omitempty"`
	File    string                  `json:"file,omitempty"`
	HTTP    string                  `json:"http"`
	AMQP    string                  `json:"amqp,omitempty"`
	// HungFor is how long its disk has not answered. Its role is then down.
	HungFor time.Duration `json:"hungFor,omitempty"`
	// Room is the bytes left for messages, and nil from the first release. Full says that it would refuse them, and
	// Declining that it has no room even for those that another has accepted.
	Room      *int64 `json:"room,omitempty"`
	Full      bool   `json:"full,omitempty"`
	Declining bool   `json:"declining,omitempty"`
	// Stored is the size of its journal's files.
	Stored int64 `json:"stored,omitempty"`
	// Level is the highest that it can apply, and AgreedLevel the highest that it knows all to. The first release sends neither.
	Level       journal.Level `json:"level,omitempty"`
	AgreedLevel journal.Level `json:"agreedLevel,omitempty"`
	// Error is set by the asker, in a report that is no longer fresh.
	Error string `json:"-"`
	// written is set by the asker too: what its own life had written to the log when it asked.
	written writtenMark
}

func (r report) wasHeard() bool { return r.HTTP != "" }

// peer is another instance.
type peer struct {
	node    *Node
	name    string
	address atomic.Pointer[string]
	last    atomic.Pointer[report]
	wants   atomic.Uint64 // The last record that it is known to have; zero if it needs none kept.
	copying sync.Mutex
	trouble atomic.Pointer[string] // With the last copy.

	mu    sync.Mutex
	lines map[net.Conn]bool
}

func (p *peer) seen() report {
	if r := p.last.Load(); r != nil {
		return *r
	}
	return report{Role: replstatus.InstanceDown, Error: "it has not been asked yet"}
}

// trusts accepts only a certificate of this queue manager's.
func (n *Node) trusts(conn *portmux.Conn) bool { return conn.IsNamed(n.QMgr.Name) }

func (n *Node) admit(p portmux.Preamble) error {
	if p.Group != n.QMgr.Name || p.Voter != n.Instance {
		return fmt.Errorf("is instance %s of %s: correct the replication blocks", n.Instance, n.QMgr.Name)
	}
	return nil
}

func (p *peer) dial(ctx context.Context, preamble portmux.Preamble) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, silence)
	defer cancel()
	address := *p.address.Load()
	conn, err := p.node.Mux.Dial(ctx, address, preamble)
	if refusal, ok := errors.AsType[*portmux.RefusedError](err); ok && refusal.Cause == portmux.NotServed && preamble.Protocol == portmux.Instance {
		return nil, fmt.Errorf("the queue manager at %s has no replication block, or is starting or stopping", address)
	} else if err != nil {
		return nil, err
	} else if !p.node.trusts(conn) {
		return nil, errors.Join(conn.Impostor("an instance of "+p.node.QMgr.Name), conn.Close())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lines == nil {
		p.lines = make(map[net.Conn]bool)
	}
	p.lines[conn] = true
	return line{conn, p}, nil
}

type line struct {
	net.Conn
	peer *peer
}

func (l line) Close() error {
	l.peer.mu.Lock()
	defer l.peer.mu.Unlock()
	delete(l.peer.lines, l.Conn)
	return l.Conn.Close()
}

// cutOff ends the calls to an instance that has stopped answering, which TCP would take minutes to notice.
func (p *peer) cutOff() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.lines {
		_ = conn.Close()
	}
}

func (p *peer) call(ctx context.Context) (net.Conn, error) {
	return p.dial(ctx, portmux.Preamble{Protocol: portmux.Instance, Group: p.node.QMgr.Name, Voter: p.name})
}

// exchange sends one object and reads one. The far end sends nothing unasked, so no byte is read ahead.
func exchange[A report | receipt | question, Q report | receipt | question](conn net.Conn, limit time.Duration, say *Q) (answer A, err error) {
	_ = conn.SetDeadline(time.Now().Add(limit))
	if say != nil {
		err = tell(conn, *say)
	}
	if err == nil {
		err = json.NewDecoder(io.LimitReader(conn, maxWord)).Decode(&answer)
	}
	return answer, err
}

func tell[T report | receipt | question](conn net.Conn, word T) error {
	data, err := json.Marshal(word)
	if err == nil {
		_, err = conn.Write(data)
	}
	return err
}

// ask gets one fresh report.
func (p *peer) ask(ctx context.Context) (report, error) {
	conn, err := p.call(ctx)
	if err != nil {
		return report{}, err
	}
	defer conn.Close()
	return exchange[report](conn, silence, &question{})
}

// watch keeps the report fresh.
func (p *peer) watch() {
	n := p.node
	for {
		err := p.follow()
		if n.ctx.Err() != nil {
			return
		}
		r := p.seen()
		if r.Role != replstatus.InstanceDown {
			n.logger.Warn("an instance does not answer", "instance", p.name, "error", err)
		}
		r.Role, r.Error = replstatus.InstanceDown, err.Error()
		p.last.Store(&r)
		sleep(n.ctx, n.ElectionTimeout/4)
	}
}

func (p *peer) follow() error {
	n := p.node
	conn, err := p.call(n.ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(n.ctx, func() { conn.Close() })()
	for {
		written := n.life.Load().written()
		r, err := exchange[report](conn, max(silence, 4*n.ElectionTimeout), &question{})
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
		if l := n.life.Load(); l.voter != nil && r.Group == l.voter.Group && r.Role != replstatus.InstanceCopying {
			p.wants.Store(r.Applied)
			l.limitRoom()
		}
		pause := n.ElectionTimeout / 2
		if active, _ := n.Active(); active == "" {
			pause /= 8
		}
		sleep(n.ctx, pause)
	}
}

// serve answers another instance.
func (n *Node) serve(conn *portmux.Conn) {
	defer conn.Close()
	defer context.AfterFunc(n.ctx, func() { conn.Close() })()
	if !n.trusts(conn) {
		n.logger.Warn("refused a connection", "error", conn.Impostor("an instance of "+n.QMgr.Name))
		return
	}
	for answer := (*report)(nil); ; answer = new(n.report()) {
		q, err := exchange[question](conn, time.Minute+n.ElectionTimeout, answer)
		if err != nil {
			return
		} else if q.Offer != nil {
			defer context.AfterFunc(n.working, func() { conn.Close() })()
			_ = n.order(n.ctx, func() error { return tell(conn, n.receiveCopy(conn, *q.Offer)) }) // The sender tries again.
			return
		}
	}
}
