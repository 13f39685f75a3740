// Package totals adds up each cluster queue's instances, on any member.
//
// It asks the members themselves, and only while somebody is looking. So a partial repository caches and watches nothing for it,
// and a cluster that nobody looks at stays idle. answer.go is what a member says of itself, survey.go asks all the others,
// and tally.go adds up their reports without I/O.
package totals

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/ferrymq/ferry/broker/internal/ops/remote"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/repository"
)

// Service is safe for concurrent use.
type Service struct {
	Relay *remote.Relay
	// Rates returns a queue's puts and gets in a second, or nils if it is not local.
	Rates func(queue string) (put, get *float64)

	surveying singleflight.Group
	mu        sync.Mutex
	latest    survey
	forget    *time.Timer
}

// Scope limits a tally.
type Scope struct {
	Local bool   // No other member is asked.
	Name  string // If it is set, the tally need have no other row.
}

// Tally counts this queue manager's queues as they are now, and adds the other members' from a recent survey.
func (s *Service) Tally(ctx context.Context, scope Scope) *Tally {
	var others survey
	if !scope.Local {
		others = s.recentSurvey(ctx).about(scope.Name)
	}
	qm, defs := s.Relay.QMgr, s.definitions(scope.Name)
	byCluster := map[string][]object.Definition{"": defs}
	for _, def := range defs {
		for _, cluster := range def.Clusters(qm.Catalog) {
			byCluster[cluster] = append(byCluster[cluster], def)
		}
	}
	// The report without a cluster has every queue, and comes first. So each queue is counted from that one.
	self, now := repository.Peer{Name: qm.Name(), QMID: qm.QMID()}, time.Now()
	own := []report{{member: self, at: now, queues: indexed(describe(defs)), figures: s.figures(defs), holding: s.holding(defs)}}
	for _, cluster := range s.Relay.Clusters.Names() {
		self.Suspended, self.Draining = others.self[cluster].Suspended, others.self[cluster].Draining
		own = append(own, report{cluster: cluster, member: self, queues: indexed(describe(byCluster[cluster]))})
	}
	return newTally(defs, own, others)
}

// definitions returns a queue and its holding queue or, for a blank name, all queues.
func (s *Service) definitions(queue string) (defs []object.Definition) {
	if queue == "" {
		return s.Relay.QMgr.Catalog.Definitions(object.Queues)
	}
	for _, name := range []string{queue, catalog.HoldingName(queue)} {
		if def, found := s.Relay.QMgr.Catalog.Definition(object.Queues, name); found {
			defs = append(defs, def)
		}
	}
	return defs
}
