// Package balance spreads applications' connections over the members of a cluster.
//
// A shared setting lists the applications that may be moved (applications.go). While it is not empty, each member
// advertises where its clients connect (addresses.go), and tells a client of those that would admit it (admission.go).
// A member that has connections of those applications asks the others for their counts each second (round.go), works out
// which connections should leave it (plan.go), and offers each to its new member (protocol.go). That one checks that it
// can serve the connection (uses.go), and counts it from then on. The front door brings the connection to rest, and
// redirects it. status.go describes the spread.
//
// No member coordinates. An offer holds only if its target has accepted no other since it gave its counts, so members
// that plan at the same time cannot all choose the same target.
package balance

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/shared"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/wake"
)

// Limits. docs/balancing.md states them.
const (
	// firstPatience is how long a move waits for a connection that makes no progress. It doubles with each move that
	// fails, and so does the pause before the next.
	firstPatience = 5 * time.Second
	maxPatience   = 40 * time.Second
	maxPause      = 10 * time.Minute
	// stopLimit is how long a stop waits for its connections to move. A move has no second chance then, and so more patience.
	stopLimit    = 20 * time.Second
	stopPatience = 15 * time.Second
	// maxMoves bounds the moves that one member has under way.
	maxMoves = 256
)

type Config struct {
	QMgr     *qmgr.Manager
	Clusters *cluster.Manager
	Shared   *shared.Service
	Channels *channel.Manager
	Auth     *auth.Authority
	Door     auth.Door
	// URL is where clients reach this process. It is blank if it takes none.
	URL string
	// StandbyURLs, unless nil, lists those of a replicated queue manager's other instances, as far as they are known.
	StandbyURLs    func() []string
	IsClusterTopic func(text string) bool
	Logger         hclog.Logger
}

// Client identifies the application instance at the other end of a connection.
type Client struct {
	ID          string        `json:"id"` // From ClientID. It stays the same when the client reconnects.
	Application string        `json:"application"`
	Login       auth.Prospect `json:"login"`
	Sole        bool          `json:"sole,omitempty"` // It cannot connect to a member that has a client with the same ID.
}

// ClientID is short whatever the names, since it is sent to every member.
func ClientID(user, container string) string {
	sum := sha256.Sum256([]byte(user + "\x00" + container))
	return hex.EncodeToString(sum[:12])
}

// Connection is a front door's connection.
type Connection interface {
	// State must not wait.
	State() State
	// Move brings the connection to rest and ends it. After an error, the connection carries on.
	Move(context.Context, Order) error
}

// Order says where a connection is to go, and how hard to try.
type Order struct {
	// URL is blank if the member is stopping and no other can take the connection.
	Member, URL string
	// Checked is the state for which the member was chosen. The move fails if the connection comes to use more.
	Checked  State
	Patience time.Duration
	// Urgent says that the member is draining or stopping, so that a rolled-back commit is the lesser harm.
	Urgent bool
}

// Balancer is one queue manager's part in the balancing of all its clusters. It is safe for concurrent use.
type Balancer struct {
	Config
	machine string
	tasks   *background.Group
	wake    wake.Signal
	rounds  wake.Broadcast                      // Notified after each round.
	members atomic.Pointer[map[string][]member] // The other members, for each cluster whose setting is not empty.

	stopping atomic.Bool

	mu          sync.Mutex
	connections map[*tracked]struct{}
	departures  map[string]*departure    // By client.
	announced   map[string]*announcement // By the QMID of the member that clients are leaving, and the cluster.
	unevenSince map[string]time.Time     // By cluster: since when only moves beyond its share could help.
	admissions  admissions
	accepted    uint64 // Counts the offers that this member has accepted.
}

// tracked is a connection. The Balancer's lock guards the fields below the first group.
type tracked struct {
	Client
	Connection
	tag   string // Its id in DISPLAY CONN.
	since time.Time

	cluster     string // The one that lists its application, if any.
	consumer    bool   // It has had a consumer, here or on the member that it came from.
	expected    bool   // It came by a move, and so counts from its first moment.
	pressure    pressure
	moving      bool
	cancel      context.CancelFunc // Ends the move.
	failures    int
	failure     *Obstacle // Why the last move failed. No other begins before retryAt.
	retryAt     time.Time
	refusals    map[string]refusal // By the QMID of the member that cannot serve it.
	unplaced    *Obstacle          // Set if the last round found no member that it could go to.
	silentSince time.Time          // Since when that has been because a member that is up does not answer.
}

type refusal struct {
	text  string
	until time.Time
}

// New returns a balancer that takes no part until Start.
func New(config Config) *Balancer {
	b := &Balancer{
		Config: config, machine: machineName(), wake: wake.NewSignal(), unevenSince: make(map[string]time.Time),
		connections: make(map[*tracked]struct{}), departures: make(map[string]*departure), announced: make(map[string]*announcement),
	}
	b.members.Store(new(map[string][]member))
	return b
}

// Start must be followed by Close, before the clusters are closed.
func (b *Balancer) Start() {
	b.tasks = background.Start()
	b.Clusters.Peers.Handle(callKind, b.serve)
	b.tasks.Go(b.run)
}

func (b *Balancer) Close() { b.tasks.Stop() }

// Add counts a connection until remove is called. tag is its id in DISPLAY CONN.
func (b *Balancer) Add(client Client, tag string, connection Connection) (remove func()) {
	t := &tracked{Client: client, Connection: connection, tag: tag, since: time.Now(), refusals: make(map[string]refusal)}
	t.cluster = b.clusterOf(client.Application)
	t.pressure = b.pressureIn(t.cluster)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.connections[t] = struct{}{}
	if t.cluster != "" {
		b.noteArrival(t)
		b.wake.Notify()
	}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.connections, t)
	}
}

// fail puts off the connection's next move. The caller holds the lock.
func (t *tracked) fail(why *Obstacle) {
	t.failure, t.retryAt = why, time.Now().Add(min(2*firstPatience<<min(t.failures, 10), maxPause))
	t.failures++
}

// Leave moves what it can before the queue manager stops, and brings the other listed connections to rest, so that the
// stop leaves nothing of theirs in doubt. It refuses those applications from then on.
func (b *Balancer) Leave() {
	b.stopping.Store(true)
	limit := time.After(stopLimit)
	for {
		next := b.rounds.Next()
		if !b.hasMovesLeft() {
			return
		}
		b.wake.Notify()
		select {
		case <-next:
		case <-limit:
			return
		}
	}
}

func (b *Balancer) hasMovesLeft() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for t := range b.connections {
		if hasFailed := t.pressure == stopping && !t.retryAt.IsZero(); !hasFailed && b.clusterOf(t.Application) != "" {
			return true
		}
	}
	return false
}
