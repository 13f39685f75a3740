package channel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/qmgrtest"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal/vfs/fakefs"
	"github.com/ferrymq/ferry/test/testwait"
)

var (
	must     = qmgrtest.Must
	text     = qmgrtest.Text
	volatile = qmgrtest.Volatile
)

type noClusters struct{}

func (noClusters) Partner(string) (Partner, error) { return Partner{}, errors.New("no cluster") }
func (noClusters) InboundStopped(string) bool      { return false }
func (noClusters) HasLeft(string) bool             { return true }

func (noClusters) CheckSender([]string, string, string) error { return nil }

// network connects nodes by the names A and B, and can be cut.
type network struct {
	mu          sync.Mutex
	hosts       map[string]string
	conns       []net.Conn
	down        bool
	dropReplies bool // Callers receive nothing more, though what they send arrives.
	quiesce     time.Duration
	withoutFlow string                // The node, if any, that offers no flow control. A full queue then leaves batches in flight.
	memory      map[string]*memoryMux // By address. It is nil for a network of real sockets.
}

func newNetwork() *network { return &network{hosts: make(map[string]string)} }

func (n *network) dial(ctx context.Context, _, address string) (net.Conn, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	host, _, _ := net.SplitHostPort(address)
	target, known := n.hosts[strings.ToUpper(host)]
	if n.down || !known {
		return nil, errors.New("the network is down")
	}
	dial := new(net.Dialer).DialContext
	if n.memory != nil {
		dial = n.memory[target].accept
	}
	conn, err := dial(ctx, "tcp", target)
	if err != nil {
		return nil, err
	}
	n.conns = append(n.conns, conn)
	return lossyConn{conn, n}, nil
}

type lossyConn struct {
	net.Conn
	network *network
}

func (e lossyConn) Read(p []byte) (int, error) {
	for {
		count, err := e.Conn.Read(p)
		e.network.mu.Lock()
		deaf := e.network.dropReplies
		e.network.mu.Unlock()
		if !deaf {
			return count, err
		} else if err != nil {
			return 0, err
		}
	}
}

func (n *network) set(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func (n *network) cut() {
	n.set(func() {
		n.down = true
		for _, conn := range n.conns {
			_ = conn.Close()
		}
		n.conns = nil
	})
}

func (n *network) heal() { n.set(func() { n.down, n.dropReplies = false, false }) }

type node struct {
	*qmgrtest.Rig
	channels *Manager
	network  *network
	mux      testMux
}

func (n *network) start(t *testing.T, name string, fs *fakefs.FS) *node {
	t.Helper()
	return n.startIn(t, name, fs, func(*Manager) Clusters { return noClusters{} })
}

func (n *network) startIn(t *testing.T, name string, fs *fakefs.FS, join func(*Manager) Clusters) *node {
	t.Helper()
	rig := qmgrtest.Open(t, qmgrtest.Config(name, fs))
	mux, address := n.listen(t, name)
	mux.SetDialer(n.dial)
	n.set(func() { n.hosts[name] = address })
	authority, err := auth.Open(auth.Config{QMgr: rig.Manager, Logger: hclog.NewNullLogger()})
	must(t, err)
	channels, err := Open(Config{QMgr: rig.Manager, Mux: mux, Auth: authority})
	must(t, err)
	channels.quiesce = cmp.Or(n.quiesce, channels.quiesce)
	channels.offersFlow = name != n.withoutFlow
	must(t, channels.Run(join(channels)))
	started := &node{rig, channels, n, mux}
	t.Cleanup(started.close)
	return started
}

func (n *node) close() {
	n.channels.Close()
	_ = n.mux.Close()
	_ = n.Close()
}

// restartFrom ends the node, and starts it again on another disk.
func (n *node) restartFrom(fs *fakefs.FS) {
	n.close()
	*n = *n.network.start(n.TB.(*testing.T), n.Name(), fs)
}

// pair is A, which sends, and B, which has the queue Q.
func pair(t *testing.T, senderAttributes, receiverAttributes string) (a, b *node) {
	t.Parallel()
	return newNetwork().pair(t, senderAttributes, receiverAttributes)
}

func (n *network) pair(t *testing.T, senderAttributes, receiverAttributes string) (a, b *node) {
	a, b = n.ends(t, "SDR CONNAME=B "+senderAttributes, "RCVR "+receiverAttributes)
	must(t, a.channels.Start("A.B"))
	a.await(Running)
	return a, b
}

// ends is a pair that is not started. Each end of A.B is given as its CHLTYPE and attributes.
func ends(t *testing.T, quiesce time.Duration, sending, receiving string) (a, b *node) {
	n := newNetwork()
	n.quiesce, n.withoutFlow = quiesce, "A"
	return n.ends(t, sending, receiving)
}

func (n *network) ends(t *testing.T, sending, receiving string) (a, b *node) {
	a, b = n.start(t, "A", fakefs.New()), n.start(t, "B", fakefs.New())
	b.Set("QLOCAL Q MAXDEPTH=999999", strings.Replace(receiving+" ", " ", " A.B ", 1))
	a.Set("QLOCAL B USAGE=XMITQ MAXDEPTH=999999", strings.Replace(sending+" ", " ", " A.B XMITQ=B ", 1))
	return a, b
}

// awaitError waits until the channel's last error has those words.
func (n *node) awaitError(words string) {
	n.TB.Helper()
	testwait.Until(n.TB, func() error {
		if status := n.status(); !strings.Contains(status.LastError, words) {
			return fmt.Errorf("on %s the error lacks %q: %+v", n.Name(), words, status)
		}
		return nil
	})
}

func wantRefusal(t *testing.T, err error, code reason.Code, words string) {
	t.Helper()
	if !errors.Is(err, code) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want reason %d and %q", err, code, words)
	}
}

func (n *node) status() Status {
	for _, status := range n.channels.Statuses() {
		if status.Name == "A.B" {
			return status
		}
	}
	return Status{State: Inactive}
}

func (n *node) await(state State) (status Status) {
	n.TB.Helper()
	testwait.Until(n.TB, func() error {
		status = n.status()
		if status.State != state {
			return fmt.Errorf("on %s the channel is not %s: %+v", n.Name(), state, status)
		}
		return nil
	})
	return status
}

func (n *node) awaitDepth(queue string, want int) {
	n.TB.Helper()
	testwait.Until(n.TB, func() error {
		if status, _ := n.QueueStatus(queue); status.Depth != want || status.UncommittedPuts > 0 {
			return fmt.Errorf("%s on %s has %+v, want depth %d; %+v", queue, n.Name(), status, want, n.status())
		}
		return nil
	})
}

// leaveInDoubt leaves a message that B has committed, and A does not know it. The network stays cut.
func leaveInDoubt(a, b *node, body string) {
	a.TB.Helper()
	before := b.Depth("Q")
	a.network.set(func() { a.network.dropReplies = true })
	a.Put("Q@B", text(body))
	b.awaitDepth("Q", before+1)
	a.network.cut()
	if status := a.await(Retrying); status.InDoubt != 1 {
		a.TB.Fatalf("want one message in doubt: %+v", status)
	}
}

const deadLetters = object.DeadLetterQueue
