// Package cluster joins a queue manager to the clusters that its definitions name. It declares them to each
// cluster's repository, and turns the repositories' answers into routes and cluster-sender channels.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"net/url"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/channel"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/transport/portmux"
	"github.com/ferrymq/ferry/repository"
)

// Config is what the clusters are built on.
type Config struct {
	QMgr     *qmgr.Manager
	Channels *channel.Manager
	Site
}

// Site is what a process brings to its clusters, whether or not the queue manager is active in it.
type Site struct {
	// Instance and Instances are those of the replication block, if there is one.
	Instance  string
	Instances map[string]string

	Mux *portmux.Mux
	Dir string
	// Advertise ("host:port") completes a cluster receiver's CONNAME that lacks a host. Unset, it is the bound address.
	Advertise string
	// Seeds gives, by cluster, addresses ("host:port") of members to join through, besides the cluster senders.
	// They may include this queue manager's own.
	Seeds    map[string][]string
	Settings repository.Settings
	Logger   hclog.Logger // May be nil.
	// OnCopy is told if this process turns out to be a copy of a running member, and so must stop. It may be nil.
	OnCopy func(error)
	// DiskHung reports that the disk has stopped answering. It may be nil.
	DiskHung func() bool
}

// Manager is a queue manager's part in all its clusters. It is safe for concurrent use.
type Manager struct {
	Config
	ledgers       table.Table[[]byte]
	suspensions   table.Table[suspension]
	notes         table.Table[string]
	notesSeen     table.Table[map[string]string] // The members' notes as last known, by cluster.
	onChange      atomic.Pointer[func()]
	beforeLeave   atomic.Pointer[func(context.Context, string) func()]
	prefetcher    prefetcher
	queues, qmgrs shelf
	mover         mover

	// memberships is replaced, never changed, so that routing reads it without a lock. It is in order of name.
	memberships atomic.Pointer[[]*membership]

	declaring sync.Mutex
	closed    bool
	batching  bool            // Declarations wait for the end of Batch.
	served    map[string]bool // The queues with CLWLCONS(YES) that have a consumer.
}

// membership is the queue manager's part in one cluster. It stays until Close, even when no definition names the
// cluster any more, so that the withdrawal is published.
type membership struct {
	name       string
	repository *repository.Repository
	failure    error // Why there is no repository.

	// What names the cluster: queues in objects, and the rest in definitions. Both are guarded by declaring.
	definitions map[definitionKey]object.Definition
	objects     map[string]repository.Object
	named       atomic.Bool               // There are some.
	connected   atomic.Bool               // One of them is a channel, so the cluster can be asked.
	withdrew    atomic.Pointer[time.Time] // When it last ceased to be connected.
}

type definitionKey struct {
	kind object.Type
	name string
}

// Open joins the clusters, connects them to the queue manager's routing, and runs its channels.
func Open(config Config) (*Manager, error) {
	if config.Logger == nil {
		config.Logger = hclog.NewNullLogger()
	}
	if config.Advertise == "" {
		config.Advertise = config.Mux.Addr().String()
	}
	m := &Manager{
		Config:      config,
		ledgers:     ledgerTable(config.QMgr.Tables()),
		suspensions: table.Open[suspension](config.QMgr.Tables(), table.ClusterSuspensions),
		notes:       table.Open[string](config.QMgr.Tables(), table.ClusterNotes),
		notesSeen:   table.Open[map[string]string](config.QMgr.Tables(), table.ClusterNotesSeen),
	}
	m.memberships.Store(new([]*membership))
	m.prefetcher.start()
	m.mover.wake = make(chan struct{}, 1)
	if err := m.joinAll(); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.QMgr.UseDirectory(&directory{Manager: m})
	m.QMgr.Watch(m.definitionChanged)
	if err := m.Channels.Run(m); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.mover.start(m)
	return m, nil
}

func (m *Manager) joinAll() error {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	for _, def := range m.clustered() {
		m.place(def, def)
	}
	// A cluster that no definition names may have yet to hear of that.
	ledgers, _ := m.ledgers.All() // One that cannot be read shows no membership.
	for cluster, state := range ledgers {
		if repository.IsListed(state) {
			if ms := m.join(cluster); ms.repository != nil && !ms.connected.Load() {
				ms.withdrew.Store(new(time.Now()))
			}
		}
	}
	var failures error
	for _, ms := range m.all() {
		failures = errors.Join(failures, ms.failure)
		m.declare(ms)
	}
	return failures
}

// Close leaves gossip, so that the other members turn away at once, and stops the repositories.
func (m *Manager) Close() error {
	m.declaring.Lock()
	m.closed = true
	m.declaring.Unlock()
	m.mover.stop()
	m.prefetcher.stop()
	// They close side by side, so that one whose disk hangs keeps no other in gossip.
	all := m.all()
	failures := make([]error, len(all))
	var closing sync.WaitGroup
	for i, ms := range all {
		if ms.repository != nil {
			closing.Go(func() { failures[i] = ms.repository.Close() })
		}
	}
	closing.Wait()
	return errors.Join(failures...)
}

// clustered returns the definitions that name a cluster or a namelist of them.
func (m *Manager) clustered() []object.Definition {
	all := slices.Concat(m.QMgr.Definitions(object.QMgrs), m.QMgr.Definitions(object.Channels), m.QMgr.Definitions(object.Queues), m.QMgr.Definitions(object.Topics))
	return slices.DeleteFunc(all, func(def object.Definition) bool { return !def.Clustered() })
}

func (m *Manager) definitionChanged(before, after object.Definition) {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	if m.closed {
		return
	}
	changed := after
	if after.Type() == "" {
		changed = before
	}
	touched := m.place(changed, after)
	if changed.Type() == object.Namelist {
		for _, def := range m.clustered() {
			if def.ClusterList() == changed.Name() {
				touched = append(touched, m.place(def, def)...)
			}
		}
	}
	for _, ms := range m.all() {
		if slices.Contains(touched, ms) {
			m.declare(ms)
		}
	}
}

// place makes now the definition of subject in the clusters that it names, and takes it out of the others. It
// returns the memberships that had it or have it. It is called with declaring held.
func (m *Manager) place(subject, now object.Definition) (touched []*membership) {
	key := definitionKey{subject.Type(), subject.Name()}
	isQueue := subject.Type().Namespace() == object.Queues
	for _, ms := range m.all() {
		before := len(ms.definitions) + len(ms.objects)
		delete(ms.definitions, key)
		if isQueue {
			delete(ms.objects, key.name)
		}
		if len(ms.definitions)+len(ms.objects) < before {
			touched = append(touched, ms)
		}
	}
	for _, cluster := range now.Clusters(m.QMgr) {
		ms := m.join(cluster)
		if isQueue {
			ms.objects[key.name] = objectOf(now)
		} else {
			ms.definitions[key] = now
		}
		touched = append(touched, ms)
	}
	return touched
}

// Batch runs changes, and declares their outcome once. A declaration takes time in proportion to all the cluster's
// definitions, so one for each of many changes would be quadratic.
func (m *Manager) Batch(changes func() error) error {
	m.setBatching(true)
	defer m.setBatching(false)
	return changes()
}

func (m *Manager) setBatching(on bool) {
	m.declaring.Lock()
	defer m.declaring.Unlock()
	m.batching = on
	for _, ms := range m.all() {
		m.declare(ms)
	}
}

func (m *Manager) all() []*membership { return *m.memberships.Load() }

func (m *Manager) find(cluster string) *membership {
	all := m.all()
	if i := slices.IndexFunc(all, func(ms *membership) bool { return ms.name == cluster }); i >= 0 {
		return all[i]
	}
	return nil
}

// join is called with declaring held.
func (m *Manager) join(cluster string) *membership {
	if ms := m.find(cluster); ms != nil {
		return ms
	}
	ms := &membership{name: cluster, definitions: make(map[definitionKey]object.Definition), objects: make(map[string]repository.Object)}
	config := m.repositoryConfig(cluster, m.QMgr.QMID(), m.QMgr.Name())
	config.Ledger, config.OnReturn = ledger{m.ledgers, cluster}, m.Channels.MemberReturned
	config.OnChange = func() {
		m.noteDepartures(cluster)
		m.Channels.ClustersChanged()
		m.notifyChange()
	}
	var err error
	ms.repository, err = repository.Open(config)
	if errors.Is(err, repository.ErrCopy) {
		ms.failure = err
	} else if err != nil {
		ms.repository, ms.failure = nil, fmt.Errorf("cannot open the repository of cluster %s; mend this and restart: %w", cluster, err)
		m.Logger.Error("cannot join a cluster", "error", ms.failure)
	}
	all := append(slices.Clone(m.all()), ms)
	slices.SortFunc(all, func(a, b *membership) int { return cmp.Compare(a.name, b.name) })
	m.memberships.Store(&all)
	return ms
}

// directoryName keeps apart names that differ only in case, or are special to a file system.
func directoryName(cluster string) string {
	return fmt.Sprintf("%s-%08x", url.PathEscape(cluster), crc32.ChecksumIEEE([]byte(cluster)))
}

func (s Site) repositoryConfig(cluster, qmid, name string) repository.Config {
	return repository.Config{
		Cluster: cluster, Dir: filepath.Join(s.Dir, directoryName(cluster)), QMID: qmid, Name: name, Instance: s.Instance, Instances: s.Instances,
		Mux: s.Mux, Logger: s.Logger, Settings: s.Settings, OnCopy: s.OnCopy, DiskHung: s.DiskHung,
	}
}

func ledgerTable(tables *table.Store) table.Table[[]byte] {
	return table.Open[[]byte](tables, table.ClusterOwnState)
}

// ledger keeps a repository's own state in the journal, beside the definitions that it publishes.
type ledger struct {
	table   table.Table[[]byte]
	cluster string
}

// Load treats an unreadable record as none. The repository then does as after a restore, and publishes afresh.
func (l ledger) Load() []byte {
	state, _, _ := l.table.Get(l.cluster)
	return state
}

func (l ledger) Store(state []byte) error { return l.table.Save(l.cluster, state) }
