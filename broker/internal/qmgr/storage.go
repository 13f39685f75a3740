package qmgr

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/storage/journal"
)

// The journal's parts. The numbers belong to the disk format.
const (
	tagTables journal.Tag = 1
	tagQueues journal.Tag = 2
)

// Storage is an open journal, and the state that it has built. A standby has no more than that.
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
}

func identityTable(tables *table.Store) table.Table[identity] {
	return table.Open[identity](tables, table.Identity)
}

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
	s.queues = queue.NewStore(s.journal, tagQueues, cmp.Or(config.MemoryLimit, queue.DefaultMemoryLimit), max(cmp.Or(config.History, queue.DefaultHistory), 0))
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

// Journal returns the journal.
func (s *Storage) Journal() *journal.Journal { return s.journal }

// Tables returns the records that are applied.
func (s *Storage) Tables() *table.Store { return s.tables }

// QMID is blank until a queue manager has run on it.
func (s *Storage) QMID() string {
	stored, _, _ := identityTable(s.tables).Get("") // OpenStorage has read it once.
	return stored.QMID
}
