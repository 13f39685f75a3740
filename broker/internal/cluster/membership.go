package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/repository"
)

// membership is the queue manager's part in one cluster. It stays until Close, even when no definition names the
// cluster any more, so that the withdrawal is published.
type membership struct {
	name       string
	repository *repository.Repository
	failure    error // Why the repository could not be opened.

	// These hold the definitions that name the cluster, and Manager.declaring guards them.
	queues map[string]repository.Object
	others map[definitionKey]object.Definition
	// receivers are the last that the cluster had, and rules are those that the repository has. declaring guards both.
	receivers []object.Definition
	rules     *auth.ClusterGate

	defined   atomic.Bool               // Some definition names the cluster.
	connected atomic.Bool               // One of them is a channel, so the cluster can be asked.
	withdrew  atomic.Pointer[time.Time] // When it last ceased to be connected.
}

type definitionKey struct {
	kind object.Type
	name string
}

// memberships is a list in order of name. It is replaced, never changed, so that routing reads it without a lock.
type memberships struct{ list atomic.Pointer[[]*membership] }

func (l *memberships) all() []*membership { return *l.list.Load() }

func (l *memberships) connected() []*membership {
	return slices.DeleteFunc(slices.Clone(l.all()), func(ms *membership) bool { return !ms.connected.Load() })
}

func (l *memberships) find(cluster string) *membership {
	for _, ms := range l.all() {
		if ms.name == cluster {
			return ms
		}
	}
	return nil
}

// membershipIn returns an error for the user if no definition names the cluster, or its repository did not open.
func (m *Manager) membershipIn(cluster string) (*membership, error) {
	if ms := m.clusters.find(cluster); ms != nil && ms.defined.Load() {
		return ms, ms.failure
	}
	return nil, reason.Errorf(reason.UnknownObjectName, "queue manager %s is not in cluster %s: it is in %s",
		m.QMgr.Name(), object.Quote(cluster), cmp.Or(strings.Join(m.Names(), ", "), "none"))
}

func (m *Manager) joinAll() (failures error) {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	for _, def := range m.clusteredDefinitions() {
		m.assign(def, def)
	}
	// A cluster that no definition names any more may not have been told so yet.
	states, _ := m.ownStates.All() // A state that cannot be read shows no membership.
	for cluster, state := range states {
		if !repository.IsListed(state) {
			continue
		}
		if ms := m.join(cluster); ms.repository != nil && !ms.connected.Load() {
			ms.withdrew.Store(new(time.Now()))
		}
	}
	for _, ms := range m.clusters.all() {
		failures = errors.Join(failures, ms.failure)
		m.declare(ms)
	}
	return failures
}

// join returns the membership of a cluster, and first opens its repository if there is none. The caller holds declaring.
func (m *Manager) join(cluster string) *membership {
	if ms := m.clusters.find(cluster); ms != nil {
		return ms
	}
	ms := &membership{name: cluster, queues: make(map[string]repository.Object), others: make(map[definitionKey]object.Definition)}
	config := m.repositoryConfig(cluster, m.QMgr.QMID(), m.QMgr.Name())
	// With a state that cannot be read, the repository acts as after a restore, and publishes afresh.
	config.StoredState, _, _ = m.ownStates.Get(cluster)
	config.StoreState = func(state []byte) error { return m.ownStates.Save(cluster, state) }
	m.keepShared(&config)
	ms.rules = m.rulesOf(ms, m.QMgr.Catalog.Definitions(object.Channels))
	config.Gate = asGate(cluster, ms.rules)
	config.OnMemberUp = m.Channels.MemberReturned
	config.OnSighting = m.SightingChanges.Notify
	config.OnChange = func() {
		m.directory.recordDepartures(cluster)
		m.Channels.ClustersChanged()
		m.Changes.Notify()
	}
	ms.repository, ms.failure = repository.Open(config)
	if ms.failure != nil && !errors.Is(ms.failure, repository.ErrCopy) {
		ms.repository, ms.failure = nil, fmt.Errorf("cannot open the repository of cluster %s; fix this and restart: %w", cluster, ms.failure)
		m.Logger.Error("cannot join a cluster", "error", ms.failure)
	}
	if ms.failure == nil {
		ms.failure = m.Peers.Listen(cluster)
	}
	all := append(slices.Clone(m.clusters.all()), ms)
	slices.SortFunc(all, func(a, b *membership) int { return cmp.Compare(a.name, b.name) })
	m.clusters.list.Store(&all)
	m.SightingChanges.Notify()
	return ms
}

func (s Site) repositoryConfig(cluster, qmid, name string) repository.Config {
	// The checksum keeps apart names that differ only in case, or are special to a file system.
	dir := fmt.Sprintf("%s-%08x", url.PathEscape(cluster), crc32.ChecksumIEEE([]byte(cluster)))
	return repository.Config{
		Cluster: cluster, Dir: filepath.Join(s.Dir, dir), QMID: qmid, Name: name, Instance: s.Instance, Instances: s.Instances,
		Mux: s.Mux, Logger: s.Logger, Settings: s.Settings, OnCopy: s.OnCopy, DiskHung: s.DiskHung,
	}
}

// Verify reads every cluster's files in a stopped node's Site.Dir, and returns a line for each that is damaged.
func Verify(dir string) (damage []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() {
			found, failure := repository.Verify(filepath.Join(dir, entry.Name()))
			damage, err = append(damage, found...), errors.Join(err, failure)
		}
	}
	return damage, err
}
