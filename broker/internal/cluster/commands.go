package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// publishTimeout bounds how long a command waits for the other members to learn of its change.
const publishTimeout = 2 * time.Second

// suspension is the stored effect of Suspend, Drain and Resume in one cluster.
type suspension struct {
	Suspended bool `json:"suspended"`
	Force     bool `json:"force,omitempty"`
	Draining  bool `json:"draining,omitempty"`
}

func (m *Manager) suspensionIn(cluster string) suspension {
	state, _, _ := m.suspensions.Get(cluster)
	return state
}

// Suspend asks the cluster to send this member nothing that another can take, until Resume, across restarts.
// With force it also ends, and refuses, the cluster's channels to it.
func (m *Manager) Suspend(ctx context.Context, cluster string, force bool) error {
	if err := m.setSuspension(cluster, func(s *suspension) { s.Suspended, s.Force = true, force }); err != nil {
		return err
	}
	if force {
		if err := m.Channels.StopInbound(ctx); err != nil {
			return err
		}
	}
	m.AwaitPublished(ctx)
	return nil
}

// Drain suspends this member, makes the handles that are bound to it bind again, and moves the messages of its cluster
// queues to other queue instances. It lasts until Resume, across restarts. Messages already sent here still arrive.
func (m *Manager) Drain(ctx context.Context, cluster string) error {
	if err := m.setSuspension(cluster, func(s *suspension) { *s = suspension{Suspended: true, Draining: true} }); err != nil {
		return err
	}
	m.Logger.Info("draining", "cluster", cluster)
	m.AwaitPublished(ctx)
	return nil
}

func (m *Manager) Draining(cluster string) bool { return m.suspensionIn(cluster).Draining }

func (m *Manager) Resume(ctx context.Context, cluster string) error {
	if err := m.setSuspension(cluster, func(s *suspension) { *s = suspension{} }); err != nil {
		return err
	}
	m.AwaitPublished(ctx)
	return nil
}

func (m *Manager) setSuspension(cluster string, change func(*suspension)) error {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return err
	}
	m.declaring.Lock()
	defer m.declaring.Unlock()
	state := m.suspensionIn(cluster)
	change(&state)
	if err := m.suspensions.Save(cluster, state); err != nil {
		return err
	}
	m.declare(ms)
	return nil
}

// ForceRemove takes another member out of the cluster. Only a full repository can.
func (m *Manager) ForceRemove(ctx context.Context, cluster string, removal repository.Removal) error {
	ms, err := m.membershipIn(cluster)
	if err != nil {
		return err
	}
	switch err := ms.repository.ForceRemove(ctx, removal); {
	case err == nil:
		return nil
	case errors.Is(err, repository.ErrUnknownMember):
		return reason.Errorf(reason.UnknownObjectName, "%v", err)
	case errors.Is(err, repository.ErrNoQuorum):
		return reason.Errorf(reason.ClusterResolutionError, "%v", err)
	default:
		return reason.Errorf(reason.CommandFailed, "%v", err)
	}
}

// Refresh carries out REFRESH CLUSTER: this member publishes and looks up afresh, and rejoins if it was removed by force.
// The name "*" stands for all its clusters.
func (m *Manager) Refresh(cluster string) error {
	names := []string{cluster}
	if cluster == "*" {
		names = m.Names()
	}
	for _, name := range names {
		ms, err := m.membershipIn(name)
		if err != nil {
			return err
		}
		ms.repository.Refresh()
	}
	return nil
}

// AwaitPublished waits briefly until the other members know of this one's changes, so that the next put anywhere sees
// them. If that takes longer, they are published in the background.
func (m *Manager) AwaitPublished(ctx context.Context) {
	m.declarePostponed()
	m.updateGates()
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	for _, ms := range m.clusters.all() {
		if ms.repository != nil {
			_ = ms.repository.Flush(ctx)
		}
	}
}
