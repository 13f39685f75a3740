package through

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/cluster/demand"
	"github.com/ferrymq/ferry/broker/internal/cluster/peer"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

const (
	depthCall = "depth"
	// depthTimeout bounds the wait for a host's count, which needs no disk.
	depthTimeout = 10 * time.Second
)

// Count is the state of one queue instance, or of the holding queue here.
type Count struct {
	Depth       int           `json:"depth"`
	Uncommitted int           `json:"uncommitted"`
	Consumers   int           `json:"consumers"`
	OldestAge   time.Duration `json:"oldest_age"`
	Awaited     bool          `json:"awaited"` // Some consumer is waiting for a message.
}

// InstanceCount is a host's Count, or why the host could not be asked.
type InstanceCount struct {
	QMgr string
	Count
	Err error
}

// Depths counts the messages of a cluster queue, at about one time.
type Depths struct {
	Instances []InstanceCount // In order of name.
	Held      Count           // What consumers here have drawn, and not yet removed.
}

// Total adds up what could be counted. The consumers here count at their hosts.
func (d Depths) Total() Count {
	total := d.Held
	total.Consumers = 0
	for _, instance := range d.Instances {
		total.Depth += instance.Depth
		total.Uncommitted += instance.Uncommitted
		total.Consumers += instance.Consumers
		total.OldestAge = max(total.OldestAge, instance.OldestAge)
	}
	return total
}

// Depths counts the queue that a name leads to: the local one if there is one, unless all is set, and otherwise all its instances.
func (m *Manager) Depths(ctx context.Context, name string, all bool) (Depths, error) {
	queue := m.qm.BaseName(name)
	local, hosts, err := m.places(ctx, name, all)
	if err != nil {
		return Depths{}, err
	}
	depths := Depths{Instances: make([]InstanceCount, len(hosts)), Held: m.count(catalog.HoldingName(queue))}
	ctx, cancel := context.WithTimeout(ctx, depthTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for i, host := range hosts {
		asking.Go(func() {
			answer := &depths.Instances[i]
			answer.QMgr, answer.Err = host.Name, m.ask(ctx, host, depthCall, queue, &answer.Count)
		})
	}
	asking.Wait()
	if local {
		depths.Instances = append(depths.Instances, InstanceCount{QMgr: m.qm.Name(), Count: m.count(queue)})
		slices.SortFunc(depths.Instances, func(a, b InstanceCount) int { return cmp.Compare(a.QMgr, b.QMgr) })
	}
	return depths, nil
}

// places says where the queue is that a name leads to. It leaves out the other hosts of a local queue unless all is set.
func (m *Manager) places(ctx context.Context, name string, all bool) (local bool, hosts []demand.Host, err error) {
	found, err := m.qm.ReadableQueue(name)
	switch {
	case err == nil && all && found.Definition.Clustered():
		hosts, err = m.otherHosts(ctx, found.Definition.Name(), nil)
		return true, hosts, err
	case IsAbsent(err):
		hosts, err = m.otherHosts(ctx, m.qm.BaseName(name), err)
		return false, hosts, err
	}
	return true, nil, err
}

// IsAbsent reports whether an open has failed because the queue is not defined here, so that it may be a cluster queue.
func IsAbsent(err error) bool {
	return errors.Is(err, reason.UnknownObjectName) || errors.Is(err, reason.UnknownAliasBase)
}

// ask gives every failure a reason code. That is the host's own if the host has refused.
func (m *Manager) ask(ctx context.Context, host demand.Host, call string, request, reply any) error {
	if host.Down {
		return reason.Errorf(reason.ClusterResolutionError, "%s is down", host.Name)
	}
	switch err := m.clusters.Peers.Ask(ctx, host.Member, call, request, reply); {
	case err == nil:
		return nil
	case errors.Is(err, peer.ErrUnsupported):
		return reason.Errorf(reason.ClusterResolutionError, "%s runs an older Ferry: upgrade it, or ask it directly", host.Name)
	case peer.Refused(err):
		return err
	default:
		return reason.Errorf(reason.ClusterResolutionError, "%s cannot be reached: %v", host.Name, err)
	}
}

func (m *Manager) count(queue string) Count {
	local, err := m.qm.Catalog.LocalQueue(queue)
	if err != nil {
		return Count{}
	}
	status := local.Queue.Status()
	return Count{status.Depth, status.UncommittedPuts + status.UncommittedGets, status.Inputs, status.OldestAge, len(local.Queue.Idle()) > 0}
}

func (m *Manager) serveDepth(ctx context.Context, from peer.Caller, call *peer.Call) error {
	var queue string
	if err := call.Receive(ctx, &queue); err != nil {
		return err
	}
	def, err := m.clusters.Demand.Admit(from, queue, auth.Reading|auth.Browse|auth.Get)
	if err != nil {
		return err
	}
	return call.Send(m.count(def.Name()))
}

// IsHosted reports whether another member is known to have an instance of a queue.
func (m *Manager) IsHosted(ctx context.Context, queue string) bool {
	hosts, _ := m.otherHosts(ctx, queue, nil)
	return len(hosts) > 0
}
