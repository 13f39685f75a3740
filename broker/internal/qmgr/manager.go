// Package qmgr is a queue manager's core: its definitions, and open, put, get and the unit of work.
// Front doors, channels and administration are built on it.
package qmgr

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// Config describes a queue manager.
type Config struct {
	Name   string
	Dir    string
	Logger hclog.Logger // May be nil.
	// Journal tunes the journal. Its Dir and Logger are set from those above.
	Journal journal.Options
	// MemoryLimit bounds the non-persistent messages in memory; zero means queue.DefaultMemoryLimit.
	MemoryLimit int64
	// History is how many puts and removals are remembered for Trace; zero means queue.DefaultHistory, and less, none.
	History int
}

// Manager is a running queue manager. It is safe for concurrent use.
type Manager struct {
	identity identity
	started  time.Time
	logger   hclog.Logger

	journal         *journal.Journal
	ownsJournal     bool
	tables          *table.Store
	queues          *queue.Store
	catalog         catalog
	resolver        *route.Resolver
	ids             *message.IDSource
	idempotencyKeys keyStore
	sendIDs         keyStore
	groups          groupBindings
	connections     connections
	bound           boundOutputs
	recovered       map[string]*Unit // The units that were prepared before the start.
	publisher       atomic.Pointer[Publisher]

	running    context.Context
	stop       context.CancelFunc
	background sync.WaitGroup
	pending    chan struct{} // There may be reports to try again.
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

// Activate starts the queue manager. A storage can have only one, which leaves the journal open when it closes.
func (s *Storage) Activate() (*Manager, error) {
	m := &Manager{started: time.Now(), logger: s.config.Logger, journal: s.journal, tables: s.tables, queues: s.queues, ids: message.NewIDSource()}
	if err := m.load(s.config.Name); err != nil {
		return nil, err
	}
	m.running, m.stop = context.WithCancel(context.Background())
	m.pending = make(chan struct{}, 1)
	m.reportsPending()
	m.background.Go(func() { m.queues.Sweep(m.running, m.removeSpent) })
	m.background.Go(func() { m.queues.KeepFailuresSaved(m.running) })
	m.background.Go(func() { m.retryReports(m.running) })
	return m, nil
}

func (m *Manager) load(name string) error {
	m.queues.EndRecovery()
	if err := m.loadIdentity(name); err != nil {
		return err
	}
	m.resolver = route.NewResolver(m.Name(), m)
	if err := m.loadCatalog(); err != nil {
		return err
	}
	if err := cmp.Or(m.deleteTemporaries(), m.recoverPrepared()); err != nil {
		return err
	}
	if slices.ContainsFunc(m.Definitions(object.Channels), func(def object.Definition) bool { return len(def.Clusters(m)) > 0 }) {
		m.UseDirectory(route.NoClusters{Err: reason.Errorf(reason.ClusterResolutionError, "the queue manager has not joined its clusters yet")})
	}
	return errors.Join(m.idempotencyKeys.load(m.tables, table.IdempotencyKeys), m.sendIDs.load(m.tables, table.SendIDs), m.groups.load(m.tables))
}

func (m *Manager) loadIdentity(name string) (err error) {
	var found bool
	if m.identity, found, err = identityTable(m.tables).Get(""); found || err != nil {
		return err
	}
	m.identity = identity{name, name + "_" + m.started.UTC().Format("2006-01-02_15.04.05") + "_" + rand.Text()[:8]}
	return identityTable(m.tables).Save("", m.identity)
}

// Close finishes the commits under way and releases the data directory. Stop its users first.
func (m *Manager) Close() error {
	m.stop()
	m.background.Wait()
	m.queues.SaveFailures()
	var unmarking journal.Entry
	m.queues.UnmarkUnseen(&unmarking)
	_ = m.journal.Commit(&unmarking) // The journal keeps its failure.
	if !m.ownsJournal {
		return m.journal.Err()
	}
	return m.journal.Close()
}

// Name returns the queue manager's name.
func (m *Manager) Name() string { return m.identity.Name }

// QMID returns the identity that tells it from any other of the same name.
func (m *Manager) QMID() string { return m.identity.QMID }

// Started returns when it was opened.
func (m *Manager) Started() time.Time { return m.started }

// Tables gives other parts a place for their durable state.
func (m *Manager) Tables() *table.Store { return m.tables }

// UseDirectory connects name resolution to the clusters.
func (m *Manager) UseDirectory(directory route.Directory) { m.resolver.UseDirectory(directory) }

// Failed is closed when the journal has failed. The queue manager must then be closed; Err says why.
func (m *Manager) Failed() <-chan struct{} { return m.journal.Failed() }

// Err returns the journal's failure, if any.
func (m *Manager) Err() error { return m.journal.Err() }

// JournalStats reports the journal's size and activity.
func (m *Manager) JournalStats() journal.Stats { return m.journal.Stats() }

// journalRefusal words the journal's reason for not taking an entry.
func journalRefusal(err error) error {
	switch {
	case errors.Is(err, journal.ErrNoSpace):
		return reason.Errorf(reason.SpaceNotAvailable, "%v", err)
	case errors.Is(err, journal.ErrTooLarge):
		return reason.Errorf(reason.SyncpointLimitReached, "%v", err)
	case errors.Is(err, journal.ErrDeposed):
		return reason.Errorf(reason.QMgrQuiescing, "%v", err)
	case errors.Is(err, journal.ErrClosed):
		return reason.Errorf(reason.QMgrQuiescing, "the queue manager is stopping")
	}
	return reason.Errorf(reason.QMgrNotAvailable, "the queue manager has stopped: %v", err)
}

// unknownOutcome words a failure of the journal while it had the entry in hand.
func unknownOutcome(err error) error {
	if errors.Is(err, journal.ErrDeposed) {
		return reason.Errorf(reason.OutcomePending, "this instance has lost the lead during the commit, whose outcome only the next active one knows")
	}
	return reason.Errorf(reason.OutcomePending, "the disk failed during the commit, whose outcome is known only after a restart: %v", err)
}

// commit stores an entry that is not a unit of work's.
func (m *Manager) commit(entry *journal.Entry) error {
	done := make(chan error, 1)
	if err := m.journal.Submit(entry, func(err error) { done <- err }); err != nil {
		return journalRefusal(err)
	} else if err := <-done; err != nil {
		return unknownOutcome(err)
	}
	return nil
}
