package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// settleTimeout bounds how long a command waits for other members to hear of its change.
const settleTimeout = 2 * time.Second

// suspension is the operator's last word on one cluster.
type suspension struct {
	Suspended bool `json:"suspended"`
	Force     bool `json:"force,omitempty"`
	Draining  bool `json:"draining,omitempty"`
}

func (m *Manager) suspensionIn(cluster string) suspension {
	state, _, _ := m.suspensions.Get(cluster)
	return state
}

func (m *Manager) member(cluster string) (*membership, error) {
	ms := m.find(cluster)
	if ms != nil && ms.named.Load() {
		return ms, ms.failure
	}
	known := "it is in none"
	if names := m.Names(); len(names) > 0 {
		known = "it is in " + strings.Join(names, ", ")
	}
	return nil, reason.Errorf(reason.UnknownObjectName, "queue manager %s is not in cluster %s: %s", m.QMgr.Name(), object.Quote(cluster), known)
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
	m.Settle(ctx)
	return nil
}

// Drain suspends this member, makes the handles that are bound to it bind anew, and hands the messages of its
// cluster queues to other instances: all until Resume, across restarts. It lets in what is still on its way here.
func (m *Manager) Drain(ctx context.Context, cluster string) error {
	if err := m.setSuspension(cluster, func(s *suspension) { *s = suspension{Suspended: true, Draining: true} }); err != nil {
		return err
	}
	m.Logger.Info("draining", "cluster", cluster)
	m.Settle(ctx)
	return nil
}

// Draining reports whether Drain is in force.
func (m *Manager) Draining(cluster string) bool { return m.suspensionIn(cluster).Draining }

// Resume undoes Suspend and Drain.
func (m *Manager) Resume(ctx context.Context, cluster string) error {
	if err := m.setSuspension(cluster, func(s *suspension) { *s = suspension{} }); err != nil {
		return err
	}
	m.Settle(ctx)
	return nil
}

func (m *Manager) setSuspension(cluster string, change func(*suspension)) error {
	ms, err := m.member(cluster)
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
	ms, err := m.member(cluster)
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

// Refresh makes the queue manager publish and learn afresh, and lets it back in if it was removed by force.
// The name "*" stands for all its clusters.
func (m *Manager) Refresh(cluster string) error {
	names := []string{cluster}
	if cluster == "*" {
		names = m.Names()
	}
	for _, name := range names {
		ms, err := m.member(name)
		if err != nil {
			return err
		}
		ms.repository.Refresh()
	}
	return nil
}

// Settle waits briefly until the other members know of this one's changes, so that the next put anywhere sees
// them. If that takes longer, they are published in the background.
func (m *Manager) Settle(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	for _, ms := range m.all() {
		if ms.repository != nil {
			_ = ms.repository.Flush(ctx)
		}
	}
}
