package cluster

import (
	"context"
	"fmt"

	"github.com/ferrymq/ferry/repository"
)

// Standing lists the clusters that another queue manager shares with this one.
type Standing struct {
	MemberOf []string
	FullIn   []string // Those in which it is a full repository.
	// Blocked says why a cluster keeps it out. It is blank if none does.
	Blocked string
}

// StandingOf answers from memory.
func (m *Manager) StandingOf(name string) Standing {
	return m.standing(func(r *repository.Repository) repository.Standing { return r.Standing(name) })
}

// LatestStandingOf asks a full repository of each cluster.
func (m *Manager) LatestStandingOf(ctx context.Context, name string) Standing {
	return m.standing(func(r *repository.Repository) repository.Standing { return r.LatestStanding(ctx, name) })
}

func (m *Manager) standing(ask func(*repository.Repository) repository.Standing) (all Standing) {
	for _, ms := range m.clusters.connected() {
		s := ask(ms.repository)
		if s.Member {
			all.MemberOf = append(all.MemberOf, ms.name)
		}
		if s.Block != nil {
			all.Blocked = fmt.Sprintf("%s keeps it out of cluster %s: %s", s.Block.By, ms.name, s.Block.Reason)
		}
		if s.Full {
			all.FullIn = append(all.FullIn, ms.name)
		}
	}
	return all
}
