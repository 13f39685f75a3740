package qmgr

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// These tags mark the owner of each operation in the journal. The numbers belong to the disk format.
const (
	tagTables journal.Tag = 1
	tagQueues journal.Tag = 2
)

// Storage is an open journal, with the tables and queues that it has built. A standby has only this, and no Manager.
type Storage struct {
	config  Config
	journal *journal.Journal
	tables  *table.Store
	queues  *queue.Store
}

// identity is made with the data directory, and never changes.
type identity struct {
	Name string `json:"name"`
	QMID string `json:"qmid"`

	isNew bool // It was made at this start, so there has been no earlier run.
}

func identityTable(tables *table.Store) table.Table[identity] {
	return table.Open[identity](tables, table.Identity)
}

// loadIdentity makes and stores an identity if the data directory has none yet.
func loadIdentity(tables *table.Store, name string, now time.Time) (identity, error) {
	if stored, found, err := identityTable(tables).Get(""); found || err != nil {
		return stored, err
	}
	made := identity{Name: name, QMID: name + "_" + now.UTC().Format("2006-01-02_15.04.05") + "_" + rand.Text()[:8], isNew: true}
	return made, identityTable(tables).Save("", made)
}

func JournalDir(dataDir string) string { return filepath.Join(dataDir, "journal") }

// OpenStorage recovers the journal in config.Dir, or makes an empty one. The caller closes the journal.
func OpenStorage(config Config) (*Storage, error) {
	if err := object.ValidateName(object.QMgr, config.Name); err != nil {
		return nil, err
	}
	if config.Logger == nil {
		config.Logger = hclog.NewNullLogger()
	}
	config.Journal.Dir, config.Journal.Logger = JournalDir(config.Dir), config.Logger.Named("journal")
	s := &Storage{config: config, journal: journal.New(config.Journal)}
	s.tables = table.NewStore(s.journal, tagTables)
	history := max(cmp.Or(config.History, queue.DefaultHistory), 0)
	s.queues = queue.NewStore(s.journal, tagQueues, cmp.Or(config.MemoryLimit, queue.DefaultMemoryLimit), history)
	if err := s.journal.Open(); err != nil {
		return nil, err
	}
	s.queues.JournalOpened()
	stored, found, err := identityTable(s.tables).Get("")
	if err == nil && found && stored.Name != config.Name {
		err = fmt.Errorf("data directory %s belongs to queue manager %s, not %s: use that name, or another directory", config.Dir, stored.Name, config.Name)
	}
	if err != nil {
		return nil, errors.Join(err, s.journal.Close())
	}
	return s, nil
}

func (s *Storage) Journal() *journal.Journal { return s.journal }

func (s *Storage) Tables() *table.Store { return s.tables }

// QMID is blank until a queue manager has run on it.
func (s *Storage) QMID() string {
	stored, _, _ := identityTable(s.tables).Get("") // OpenStorage has read it once.
	return stored.QMID
}

// commit is like the journal's own Commit, and gives any failure a reason code.
func (m *Manager) commit(entry *journal.Entry) error {
	done := make(chan error, 1)
	if err := m.journal.Submit(entry, func(err error) { done <- err }); err != nil {
		return journalRefusal(err)
	}
	if err := <-done; err != nil {
		return unknownOutcome(err)
	}
	return nil
}

// journalRefusal gives a reason code to the journal's refusal of an entry. Nothing of the entry was stored.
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

// unknownOutcome gives a reason code to a failure of the journal after it had accepted the entry, which may be stored.
func unknownOutcome(err error) error {
	if errors.Is(err, journal.ErrDeposed) {
		return reason.Errorf(reason.OutcomePending, "this instance has lost the lead during the commit, whose outcome only the next active one knows")
	}
	return reason.Errorf(reason.OutcomePending, "the disk failed during the commit, whose outcome is known only after a restart: %v", err)
}
