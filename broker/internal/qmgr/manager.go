// Package qmgr is a queue manager's core: open, put, get and the unit of work. Front doors, channels and administration are
// built on it. The definitions are in package catalog, and the messages in package queue.
//
//   - Life cycle and status: manager.go, storage.go, salvage_damaged.go.
//   - Units of work: unit.go, and prepare.go for two-phase commit.
//   - Puts: output.go, resolve.go, bindings.go, put.go, put_batch.go, publish.go, duplicates.go, duplicate_keys.go.
//   - Gets: input.go, get_group.go, stored_id.go, holding.go for cluster queues with no instance here, and worker.go
//     for the queue manager's own consumers.
//   - Reports: report.go, report_retry.go, full_disk.go.
//   - Messages that leave a queue without a get: expiry_and_poison.go, deadletter.go, cluster_move.go.
package qmgr

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/event"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/background"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
	"github.com/ferrymq/ferry/internal/wake"
)

type Config struct {
	Name   string
	Dir    string
	Logger hclog.Logger // May be nil.
	// Journal tunes the journal. Its Dir and Logger are set from those above.
	Journal journal.Options
	// MemoryLimit bounds the non-persistent messages in memory; zero means queue.DefaultMemoryLimit.
	MemoryLimit int64
	// History is how many puts and removals are remembered for Trace. Zero means queue.DefaultHistory; less means none.
	History int
}

// Manager is a running queue manager. It is safe for concurrent use.
type Manager struct {
	Catalog    *catalog.Catalog
	Bindings   *Bindings
	Duplicates *Duplicates
	Events     *event.Log

	identity    identity
	started     time.Time
	logger      hclog.Logger
	journal     *journal.Journal
	ownsJournal bool
	tables      *table.Store
	queues      *queue.Store
	resolver    *route.Resolver
	ids         *message.IDSource
	reports     reportRetrier
	agents      sync.Map         // Its keys are the *Agent that have a queue open.
	recovered   map[string]*Unit // The units that were prepared before the start.
	publisher   atomic.Pointer[Publisher]
	ownerCheck  atomic.Pointer[OwnerCheck]
	tasks       *background.Group

	transmissionLimit atomic.Pointer[TransmissionLimit]
	// absentSuspects has the losses of the suspects that were handed back from a holding queue, by message id.
	absentSuspects *lru.Cache[message.ID, int]
}

// Open recovers the queue manager in config.Dir, or makes a new one there.
func Open(config Config) (*Manager, error) {
	storage, err := OpenStorage(config)
	if err != nil {
		return nil, err
	}
	m, err := storage.Activate()
	if err != nil {
		return nil, errors.Join(err, storage.journal.Close())
	}
	m.ownsJournal = true
	return m, nil
}

// Activate starts the queue manager. Call it once for a Storage. The manager's Close leaves the journal open.
func (s *Storage) Activate() (*Manager, error) {
	m := &Manager{started: time.Now(), logger: s.config.Logger, journal: s.journal, tables: s.tables, queues: s.queues, ids: message.NewIDSource()}
	if err := m.load(s.config.Name); err != nil {
		return nil, err
	}
	m.absentSuspects, _ = lru.New[message.ID, int](maxAbsentSuspects) // It fails only on a size below one.
	m.reports = reportRetrier{m, wake.NewSignal()}
	m.reports.added.Notify() // The last run may have left some.
	m.tasks = background.Start()
	m.tasks.Go(func(ctx context.Context) { m.queues.Sweep(ctx, m.removeExpiredAndPoison) })
	m.tasks.Go(m.queues.KeepFailuresSaved)
	m.tasks.Go(m.reports.run)
	return m, nil
}

// load builds the parts that have stored state.
func (m *Manager) load(name string) (err error) {
	m.queues.EndRecovery()
	if m.identity, err = loadIdentity(m.tables, name, m.started); err != nil {
		return err
	}
	if m.Catalog, err = catalog.Open(m.Name(), m.journal, m.commit, m.tables, m.queues); err != nil {
		return err
	}
	m.Events = event.NewLog(m.Catalog.QMgrDefinition)
	if err := m.recoverPrepared(); err != nil {
		return err
	}
	m.resolver = route.NewResolver(m.Name(), m.Catalog)
	inCluster := func(def object.Definition) bool { return len(def.Clusters(m.Catalog)) > 0 }
	if slices.ContainsFunc(m.Catalog.Definitions(object.Channels), inCluster) {
		m.UseDirectory(route.NoClusters{Err: reason.Errorf(reason.ClusterResolutionError, "the queue manager has not joined its clusters yet")})
	}
	idempotencyKeys, keysErr := loadKeyStore(m.tables, table.IdempotencyKeys)
	sendIDs, idsErr := loadKeyStore(m.tables, table.SendIDs)
	m.Duplicates = &Duplicates{idempotencyKeys, sendIDs}
	m.Bindings, err = loadBindings(m.tables, m.resolver)
	return errors.Join(keysErr, idsErr, err)
}

// Close finishes the commits under way and releases the data directory. Stop the manager's users first.
func (m *Manager) Close() error {
	m.tasks.Stop()
	m.queues.SaveFailures()
	var unmarking journal.Entry
	m.queues.UnmarkUnseen(&unmarking)
	_ = m.journal.Commit(&unmarking) // The journal remembers a failure, which is returned below.
	if !m.ownsJournal {
		return m.journal.Err()
	}
	return m.journal.Close()
}

func (m *Manager) Name() string { return m.identity.Name }

// QMID returns the identity that distinguishes this queue manager from any other of the same name.
func (m *Manager) QMID() string { return m.identity.QMID }

func (m *Manager) Started() time.Time { return m.started }

// Tables gives other parts a place for their durable state.
func (m *Manager) Tables() *table.Store { return m.tables }

// UseDirectory connects name resolution to the clusters. It is a setter because the two need each other: the cluster manager is
// built on this queue manager's definitions and tables.
func (m *Manager) UseDirectory(directory route.Directory) { m.resolver.UseDirectory(directory) }

// UsePublisher lets addresses and aliases lead to topics. Until it is called, a put to a topic fails and can be tried again. It
// is a setter because the two need each other: the publish/subscribe engine puts through this queue manager.
func (m *Manager) UsePublisher(publisher Publisher) {
	m.publisher.Store(&publisher)
	m.resolver.UseTopics(publisher)
}

type QueueStatus = queue.Status

// QueueStatus reports false unless the name is that of a local queue.
func (m *Manager) QueueStatus(name string) (QueueStatus, bool) {
	if found := m.Catalog.Find(object.Queues, name); found != nil && found.Queue != nil {
		return found.Queue.Status(), true
	}
	return QueueStatus{}, false
}

// Observe has observer called for every later event. It runs under the queue's lock, so it may only record the event.
func (m *Manager) Observe(observer func(queue.Event)) { m.queues.Observe(observer) }

// WatchServed has changed called, under the queue's lock, whenever a queue gains its first consumer or loses its last.
func (m *Manager) WatchServed(changed func(queue string)) { m.queues.WatchServed(changed) }

// WatchActivity and TakeActivity are those of [queue.Store].
func (m *Manager) WatchActivity() (depth int64) { return m.queues.WatchActivity() }

func (m *Manager) TakeActivity(round int64, report func(queue.Activity)) {
	m.queues.TakeActivity(round, report)
}

func (m *Manager) JournalStats() journal.Stats { return m.journal.Stats() }

// Failed is closed when the journal has failed. The queue manager must then be closed; Err says why.
func (m *Manager) Failed() <-chan struct{} { return m.journal.Failed() }

func (m *Manager) Err() error { return m.journal.Err() }

// Snapshot returns the journal's files as they are at this moment, for a backup.
func (m *Manager) Snapshot() (*journal.Snapshot, error) { return m.journal.Snapshot() }

// SupportsWaitingQueues is false while an instance that could take over may run a release that ignores waiting queues.
func (m *Manager) SupportsWaitingQueues() bool { return m.journal.Supports(journal.Level2) }
