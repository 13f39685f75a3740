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

const maxPublishers = 100_000

// Publisher records that an application has registered, through the queued interface, to publish on one topic.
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

// PublisherRegistry keeps the registrations of publishers.
type PublisherRegistry struct {
	table table.Table[Publisher]
	mu    sync.Mutex
	byKey map[string]Publisher
}

func (r *PublisherRegistry) load() (err error) {
	r.byKey, err = r.table.All()
	return err
}

// Find returns the registration that has the same identity and topic as p.
func (r *PublisherRegistry) Find(p Publisher) (Publisher, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, found := r.byKey[p.key()]
	return p, found
}

// Add takes effect when the unit commits.
func (r *PublisherRegistry) Add(unit *qmgr.Unit, p Publisher) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, found := r.byKey[p.key()]; !found && len(r.byKey) >= maxPublishers {
		return reason.Errorf(reason.ResourceProblem, "%d publishers are registered, which is the limit: deregister some", maxPublishers)
	}
	r.table.Set(unit.Entry(), p.key(), p)
	unit.AfterCommit(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.byKey[p.key()] = p
	})
	return nil
}

// Remove takes effect when the unit commits.
func (r *PublisherRegistry) Remove(unit *qmgr.Unit, p Publisher) {
	r.table.Delete(unit.Entry(), p.key())
	unit.AfterCommit(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.byKey, p.key())
	})
}

// All lists the registrations, in order of topic.
func (r *PublisherRegistry) All() []Publisher {
	r.mu.Lock()
	all := slices.Collect(maps.Values(r.byKey))
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b Publisher) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Identity(), b.Identity()))
	})
	return all
}
