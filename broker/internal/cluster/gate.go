package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// The rules of a member's cluster receivers decide who may be in the cluster with it. This file gives them to the
// repositories, at the start and whenever they change.

// gate is a repository.Gate.
type gate struct {
	cluster string
	rules   *auth.ClusterGate
}

// asGate returns nil for nil rules, which admit all.
func asGate(cluster string, rules *auth.ClusterGate) repository.Gate {
	if rules == nil {
		return nil
	}
	return gate{cluster, rules}
}

func attemptBy(a repository.Applicant) auth.Attempt {
	return auth.Attempt{QMgr: a.Name, Address: a.Address, Certificate: a.Certificate}
}

func (g gate) Judge(a repository.Applicant) repository.Verdict {
	verdict := g.rules.Judge(attemptBy(a))
	switch {
	case verdict.Rule == "":
		return repository.Verdict{}
	case verdict.Unsure:
		return repository.Verdict{Refusal: verdict.Rule, Unsure: true}
	}
	return repository.Verdict{Refusal: fmt.Sprintf("%s; to allow it, %s there", verdict.Rule, verdict.Cure)}
}

func (g gate) Log(a repository.Applicant) { g.rules.Log(g.cluster, attemptBy(a)) }

// rulesOf returns a cluster's rules, given definitions that include its receivers. Once the last receiver is deleted, they
// stay those of that receiver, since a full repository serves the cluster until it has withdrawn. The caller holds declaring.
func (m *Manager) rulesOf(ms *membership, definitions []object.Definition) *auth.ClusterGate {
	if m.Auth == nil {
		return nil
	}
	receivers := slices.DeleteFunc(definitions, func(def object.Definition) bool {
		return object.ChannelType.Of(def) != object.ClusterReceiver || !slices.Contains(def.Clusters(m.QMgr.Catalog), ms.name)
	})
	if len(receivers) > 0 {
		slices.SortFunc(receivers, func(a, b object.Definition) int { return cmp.Compare(a.Name(), b.Name()) })
		ms.receivers = receivers
	}
	return m.Auth.ClusterGate(m.QMgr.Catalog.QMgrDefinition(), ms.receivers, m.Auth.Rules())
}

// updateGate gives a repository its rules, if they have changed. The caller holds declaring.
func (m *Manager) updateGate(ms *membership) {
	if rules := m.rulesOf(ms, slices.Collect(maps.Values(ms.others))); ms.repository != nil && !rules.Equal(ms.rules) {
		ms.rules = rules
		ms.repository.SetGate(asGate(ms.name, rules))
	}
}

// updateGates leaves a Batch to the declarations at its end, so that half of a set of rules blocks nobody.
func (m *Manager) updateGates() {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	if m.closed || m.batching {
		return
	}
	for _, ms := range m.clusters.all() {
		m.updateGate(ms)
	}
}

func (m *Manager) followRules(ctx context.Context) {
	for {
		changed := m.Auth.NextChange()
		m.updateGates()
		select {
		case <-ctx.Done():
			return
		case <-changed:
		}
	}
}

// storedRules returns a standby's rules for one cluster, from the state and the definitions that the active instance has stored.
func (s *Standby) storedRules(tables *table.Store, state []byte) (*auth.ClusterGate, error) {
	rules, err := auth.StoredRules(tables)
	qmgr, _, qmgrErr := catalog.Stored(tables, object.QMgrs, s.name)
	err = cmp.Or(err, qmgrErr)
	var receivers []object.Definition
	for _, name := range repository.StoredReceivers(state) {
		def, found, defErr := catalog.Stored(tables, object.Channels, name)
		if !found {
			def = object.NewChannel(object.ClusterReceiver, name)
		}
		receivers, err = append(receivers, def), cmp.Or(err, defErr)
	}
	return s.auth.ClusterGate(qmgr, receivers, rules), err
}

// CheckSender fails if a full repository keeps a queue manager out of one of some clusters, unless it is a running member
// of one of them. That spares a member that another of the clusters admits, and one that has replaced a blocked namesake.
func (m *Manager) CheckSender(clusters []string, name, qmid string) (refusal error) {
	for _, ms := range m.clusters.connected() {
		if !slices.Contains(clusters, ms.name) {
			continue
		}
		if ms.repository.IsUp(qmid) {
			return nil
		}
		if block := ms.repository.ReportedBlock(name); block != nil {
			refusal = reason.Errorf(reason.NotAuthorized, "%s takes no messages from %s in cluster %s: %s", m.QMgr.Name(), name, ms.name, block)
		}
	}
	return refusal
}

// blockedError is the failure to resolve a name that only blocked members have. Its reason makes a message in transit wait.
type blockedError struct{ error }

func (e blockedError) Unwrap() error { return e.error }

func newBlockedError(name string, block repository.Block) error {
	return blockedError{reason.Errorf(reason.ClusterResolutionError, "%s leads only to %s, and %s", object.Quote(name), block.Name, block)}
}

// IsBlocked reports whether a put has failed because its address leads only to blocked members.
func IsBlocked(err error) bool { return errors.As(err, new(blockedError)) }
