// Package demand brings the messages of a cluster queue to the member on which a consumer waits for them.
//
// The consumer's member opens a demand at the queue's hosts, as a call of package peer. A host holds messages that match and
// offers them, and the asker accepts as many as it still wants. The host then moves those to its backlog for the asker, in
// a unit of work. So the messages travel on the channels, and nothing here needs to survive a restart.
//
//   - Both sides: protocol.go, and hosts.go, which follows the directory.
//   - The asker: asker.go keeps a demand at each host, credit.go decides how much to ask for, and consumer.go takes for a
//     consumer on a member with no queue instance.
//   - The host: admit.go, hosted.go, and transit.go for what it has handed over.
//   - What lies on holding queues: loan.go, by which a host knows where that is, and calls it back.
//   - Between queue instances: surplus.go tells the others that messages wait, and follower.go asks for them.
package demand

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/wake"
)

// Clusters is what a Manager needs to know of the queue manager's clusters. Only Hosts may wait.
type Clusters interface {
	// Hosts returns the other members that have a local queue or an alias of that name. An error means that nobody could be asked.
	Hosts(ctx context.Context, queue string) ([]Host, error)
	// KnownHosts is Hosts from what is known now. If that is nothing, it has the name looked up for later.
	KnownHosts(queue string) (hosts []Host, known bool)
	// NextChange returns a channel that is closed once the hosts of some queue may have changed.
	NextChange() <-chan struct{}
	// Suspended reports whether this member is suspended from a cluster, or drains.
	Suspended(cluster string) bool
	// Carries describes the channel that serves a backlog, or says why it sends nothing to that address at present.
	Carries(backlog string, to route.Address) (Way, error)
}

// Way is a cluster channel to another member.
type Way struct {
	To        peer.Member
	MaxLength int // Its MAXMSGL.
}

type Config struct {
	QMgr     *qmgr.Manager
	Auth     *auth.Authority
	Peers    *peer.Streams
	Clusters Clusters
	Logger   hclog.Logger
}

// Manager is a queue manager's demands at other members, and theirs here. It is safe for concurrent use.
type Manager struct {
	config Config
	tasks  *background.Group
	hosts  hostWatcher
	hosted hostedSet
	loans  loanSet

	mu        sync.Mutex
	followers map[string]*follower // These are by queue.
	watches   map[string]*surplusWatch
}

// Start serves the demands of other members, and has the messages of the local queue instances follow their consumers.
func Start(config Config) *Manager {
	m := &Manager{config: config, followers: make(map[string]*follower), watches: make(map[string]*surplusWatch)}
	m.hosts = hostWatcher{clusters: config.Clusters, unknown: wake.NewSignal(), queues: make(map[string]*watchedQueue)}
	m.hosted = hostedSet{queues: make(map[string]*hostedQueue)}
	m.loans = loanSet{queues: make(map[string]map[borrower]*loan)}
	m.tasks = background.Start(m.hosts.run, m.reviewOnChanges)
	config.Peers.Handle(demandCall, m.serveDemand)
	config.Peers.Handle(surplusCall, m.serveSurplus)
	config.Peers.Handle(loanCall, m.serveLoan)
	config.Peers.Handle(recallCall, m.serveRecall)
	m.watchSurpluses()
	return m
}

// Close ends the demands that this member has made. Close the streams first, which ends those of the others.
func (m *Manager) Close() { m.tasks.Stop() }

// rest follows a pass over all that is open, so that a long run of changes takes only part of a processor.
func rest(ctx context.Context, began time.Time) { wake.Sleep(ctx, 4*time.Since(began)) }

// A call that has failed is made again after a pause that doubles between these two.
const firstRetry, lastRetry = 50 * time.Millisecond, 2 * time.Second

// keepCalling repeats a call to another member until ctx ends.
func keepCalling(ctx context.Context, call func()) {
	for pause := firstRetry; ctx.Err() == nil; pause = min(2*pause, lastRetry) {
		began := time.Now()
		call()
		if time.Since(began) > lastRetry {
			pause = firstRetry
		}
		wake.Sleep(ctx, pause)
	}
}
