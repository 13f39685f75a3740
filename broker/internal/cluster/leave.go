package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/repository"
)

// unsubscribeTimeout bounds the wait for a leaving member's last notices to be sent, since another member may be down.
const unsubscribeTimeout = 5 * time.Second

// Unsubscribe queues the notices that tell a cluster's members to send no more publications here, until resume is called.
type Unsubscribe func(ctx context.Context, cluster string) (resume func())

// Leave takes the cluster's name out of every definition, and waits until the other members know. It first calls
// unsubscribe, while the channels still work. The cluster receivers stay defined, in no cluster, so that a late batch
// can still be settled. A Leave that fails can be repeated.
func (m *Manager) Leave(ctx context.Context, cluster string, unsubscribe Unsubscribe) error {
	ms := m.clusters.find(cluster)
	if ms == nil || ms.repository == nil {
		_, err := m.membershipIn(cluster)
		return err
	}
	others := m.otherMembers(ctx, ms)
	if len(others) > 0 {
		if err := ms.repository.Flush(ctx); err != nil {
			return reason.Errorf(reason.CommandFailed, "%s cannot leave while the cluster takes no changes: %v", m.QMgr.Name(), err)
		}
		sending, cancel := context.WithTimeout(ctx, unsubscribeTimeout)
		resume := unsubscribe(sending, cluster)
		defer resume()
		for len(m.Backlogs()) > 0 && wake.Sleep(sending, 20*time.Millisecond) {
		}
		cancel()
	}
	if err := m.Batch(func() error { return m.removeFromDefinitions(cluster) }); err != nil {
		return err
	}
	if err := errors.Join(m.forgetShared(ms), m.suspensions.Erase(cluster)); err != nil || len(others) == 0 {
		return err
	}
	if err := awaitWithdrawal(ctx, ms.repository); err != nil {
		return reason.Errorf(reason.CommandFailed, "%s has left, but the cluster does not know yet: keep it running, and repeat this on it with --cluster %s (%v)", m.QMgr.Name(), cluster, err)
	}
	m.Logger.Info("left the cluster", "cluster", cluster)
	return nil
}

func (m *Manager) otherMembers(ctx context.Context, ms *membership) []repository.Peer {
	return slices.DeleteFunc(ms.repository.Roster(ctx), func(p repository.Peer) bool { return p.QMID == m.QMgr.QMID() })
}

// CheckLeave refuses to let the last full repository leave a cluster that has other members. It also refuses a full
// repository that has no quorum, since that cannot give up its vote.
func (m *Manager) CheckLeave(ctx context.Context, cluster string) error {
	ms := m.clusters.find(cluster)
	if ms == nil || ms.repository == nil || !slices.Contains(m.QMgr.Catalog.QMgrDefinition().Clusters(m.QMgr.Catalog), cluster) {
		return nil
	}
	if others := m.otherMembers(ctx, ms); len(others) > 0 && !slices.ContainsFunc(others, func(p repository.Peer) bool { return p.Full }) {
		return reason.Errorf(reason.CommandFailed, "%s is the last full repository of cluster %s: first run ALTER QMGR REPOS('%[2]s') on another member", m.QMgr.Name(), cluster)
	}
	if ms.repository.LacksQuorum() {
		return reason.Errorf(reason.CommandFailed, "%s is a full repository of cluster %s, and cannot give up its vote without a quorum: start the other full repositories, or remove the lost ones by force", m.QMgr.Name(), cluster)
	}
	return nil
}

// awaitWithdrawal also waits for a voter to give up its vote, without which the others might lose their quorum.
func awaitWithdrawal(ctx context.Context, r *repository.Repository) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for {
		err := r.Flush(ctx)
		if err == nil && r.Status().Raft == nil {
			return nil
		}
		if !wake.Sleep(ctx, 50*time.Millisecond) {
			return cmp.Or(err, errors.New("it is still a voter"))
		}
	}
}

// removeFromDefinitions deletes the cluster senders, and alters every other definition that names the cluster.
func (m *Manager) removeFromDefinitions(cluster string) error {
	for _, def := range m.clusteredDefinitions() {
		if !slices.Contains(def.Clusters(m.QMgr.Catalog), cluster) {
			continue
		}
		var err error
		switch namespace := def.Type().Namespace(); {
		case def.ClusterList() != "":
			err = m.QMgr.Catalog.Alter(object.Namelists, def.ClusterList(), func(list object.Definition) object.Definition {
				return object.Names.With(list, slices.DeleteFunc(object.Names.Of(list), func(name string) bool { return name == cluster }))
			})
		case object.ChannelType.Of(def) == object.ClusterSender:
			err = m.QMgr.Catalog.Delete(namespace, def.Name(), false)
		case def.Type() == object.QMgr:
			err = m.QMgr.Catalog.Alter(namespace, def.Name(), func(def object.Definition) object.Definition { return object.Repos.With(def, "") })
		default:
			err = m.QMgr.Catalog.Alter(namespace, def.Name(), func(def object.Definition) object.Definition { return object.Cluster.With(def, "") })
		}
		if err != nil {
			return err
		}
	}
	return nil
}
