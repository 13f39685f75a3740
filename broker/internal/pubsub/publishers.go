package pubsub

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// MaxPublishers bounds the registrations of publishers.
const MaxPublishers = 100_000

// Publisher is one registration, through the queued interface, of a publisher for a topic.
type Publisher struct {
	Topic    string    `json:"topic"`
	Stream   string    `json:"stream"`
	Queue    string    `json:"queue"`
	QMgr     string    `json:"qmgr"`
	CorrelID string    `json:"correlId,omitempty"`
	Options  []string  `json:"options,omitempty"`
	Since    time.Time `json:"since"`
}

// Identity is the same for all of one publisher's registrations on a stream.
func (p Publisher) Identity() string {
	return p.Stream + " " + p.Queue + " " + p.QMgr + " " + p.CorrelID
}

func (p Publisher) key() string { return p.Identity() + " " + p.Topic }

type publishers struct {
	table table.Table[Publisher]
	mu    sync.Mutex
	all   map[string]Publisher
}

func (p *publishers) load(qm *qmgr.Manager) (err error) {
	p.table = table.Open[Publisher](qm.Tables(), table.Publishers)
	p.all, err = p.table.All()
	return err
}

// FindPublisher returns the registration with the same identity and topic.
func (e *Engine) FindPublisher(p Publisher) (Publisher, bool) {
	e.publishers.mu.Lock()
	defer e.publishers.mu.Unlock()
	p, found := e.publishers.all[p.key()]
	return p, found
}

// AddPublisher adds a registration to the unit.
func (e *Engine) AddPublisher(unit *qmgr.Unit, p Publisher) error {
	e.publishers.mu.Lock()
	defer e.publishers.mu.Unlock()
	if _, found := e.publishers.all[p.key()]; !found && len(e.publishers.all) >= MaxPublishers {
		return reason.Errorf(reason.ResourceProblem, "%d publishers are registered, which is the limit: deregister some", MaxPublishers)
	}
	e.publishers.table.Set(unit.Entry(), p.key(), p)
	unit.AfterCommit(func() {
		e.publishers.mu.Lock()
		defer e.publishers.mu.Unlock()
		e.publishers.all[p.key()] = p
	})
	return nil
}

// RemovePublisher adds a registration's deletion to the unit.
func (e *Engine) RemovePublisher(unit *qmgr.Unit, p Publisher) {
	e.publishers.table.Delete(unit.Entry(), p.key())
	unit.AfterCommit(func() {
		e.publishers.mu.Lock()
		defer e.publishers.mu.Unlock()
		delete(e.publishers.all, p.key())
	})
}

// Publishers lists the registrations, in order of topic.
func (e *Engine) Publishers() []Publisher {
	e.publishers.mu.Lock()
	all := slices.Collect(maps.Values(e.publishers.all))
	e.publishers.mu.Unlock()
	slices.SortFunc(all, func(a, b Publisher) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Identity(), b.Identity()))
	})
	return all
}
