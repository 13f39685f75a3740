// Package through lets applications read a cluster queue on a member that has no instance of it.
//
// A consumer gets from a local holding queue, which package demand has the hosts fill (input.go). What no consumer takes
// is handed back (holding.go). A browse (browse.go) and a count (depth.go) ask each host directly, and move nothing.
package through

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/cluster"
	"github.com/ferrymq/ferry/broker/internal/cluster/demand"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Manager is safe for concurrent use.
type Manager struct {
	qm       *qmgr.Manager
	clusters *cluster.Manager
	logger   hclog.Logger
	tasks    *background.Group

	pagesServed chan struct{} // A semaphore.

	mu       sync.Mutex
	holdings map[string]*holding // By cluster queue.
	draws    map[*draw]struct{}
}

// Start hands back what the holding queues have from the last run, and answers other members. The logger may be nil.
func Start(clusters *cluster.Manager, logger hclog.Logger) *Manager {
	m := &Manager{
		qm: clusters.QMgr, clusters: clusters, logger: cmp.Or(logger, hclog.NewNullLogger()), tasks: background.Start(),
		holdings: make(map[string]*holding), draws: make(map[*draw]struct{}), pagesServed: make(chan struct{}, maxPagesServed),
	}
	m.qm.Catalog.Watch(m.definitionChanged)
	for _, def := range m.qm.Catalog.Definitions(object.Queues) {
		if queue, isHolding := catalog.HeldFor(def); isHolding {
			m.startHolding(queue)
		}
	}
	clusters.Peers.Handle(browseCall, m.serveBrowse)
	clusters.Peers.Handle(depthCall, m.serveDepth)
	m.tasks.Go(m.followDrains)
	return m
}

// Close stops handing back. Close the inputs first.
func (m *Manager) Close() { m.tasks.Stop() }

func (m *Manager) definitionChanged(before, after object.Definition) {
	if queue, isHolding := catalog.HeldFor(after); isHolding {
		m.startHolding(queue)
	} else if queue, wasHolding := catalog.HeldFor(before); wasHolding {
		m.stopHolding(queue)
	} else if isInstance(after) {
		m.endDraws(func(d *draw) bool { return d.queue == after.Name() })
	}
}

func isInstance(def object.Definition) bool { return def.Type() == object.QLocal && def.Clustered() }

// followDrains makes the consumers open their queues again when a drain of this member begins or ends.
func (m *Manager) followDrains(ctx context.Context) {
	for last := []string(nil); ; {
		changed := m.clusters.Changes.Next()
		draining := slices.DeleteFunc(m.clusters.Names(), func(name string) bool { return !m.clusters.Draining(name) })
		if !slices.Equal(draining, last) {
			last = draining
			m.endDraws(func(*draw) bool { return true })
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// otherHosts returns the other members that have an instance of a cluster queue. If there are none, the error is ifNone.
func (m *Manager) otherHosts(ctx context.Context, queue string, ifNone error) ([]demand.Host, error) {
	if object.ValidateName(object.QLocal, queue) != nil {
		return nil, ifNone
	}
	hosts, err := m.clusters.Demand.Hosts(ctx, queue)
	if len(hosts) == 0 {
		return nil, cmp.Or(err, ifNone)
	}
	return slices.SortedFunc(slices.Values(hosts), func(a, b demand.Host) int { return cmp.Compare(a.Name, b.Name) }), nil
}

func isOffered(h demand.Host) bool { return h.Offered }

// notOffered refuses to read a cluster queue that none of its hosts offers to other members.
func (m *Manager) notOffered(queue string, hosts []demand.Host) error {
	names := make([]string, len(hosts))
	for i, host := range hosts {
		names[i] = host.Name
	}
	return reason.Errorf(reason.UnknownObjectName,
		"cluster queue %s is on %s, and is not offered to applications on %s: connect to a member that hosts it, or ALTER it there with CLWLGET(YES)",
		queue, strings.Join(names, ", "), m.qm.Name())
}
