// Package transfer saves a queue's messages to a file, loads them from one, and moves them to another queue. It checks no
// authority, and keeps only one batch of messages in memory.
//
// save.go, load.go and move.go have the three. A load first copies its file to the disk, in spool.go, so that it can refuse a
// damaged one before it puts anything. Loads and moves commit their progress with each batch, in the records of progress.go, so
// that a repeat goes on where they stopped.
package transfer

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/broker/internal/qmgr/table"
	"github.com/ferrymq/ferry/broker/internal/qmgr/waiting"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// A batch is one unit of work. It ends at either limit.
const batchMessages, batchBytes = 1000, 4 << 20

// Service does the transfers of one queue manager. It is safe for concurrent use.
type Service struct {
	qm           *qmgr.Manager
	spoolDir     string
	loads, moves *progressStore
}

// New returns a service whose loads keep their files in spoolDir.
func New(qm *qmgr.Manager, spoolDir string) *Service {
	removeSpools(spoolDir)
	return &Service{qm: qm, spoolDir: spoolDir, loads: newProgressStore(qm, table.Loads), moves: newProgressStore(qm, table.Moves)}
}

// Selection picks the messages that fit all of its fields. The zero value picks every message.
type Selection struct {
	Selector  queue.Selector
	StoredIDs map[qmgr.StoredID]bool
	Count     int // Unless it is zero, only the first so many are picked.
}

// Caller is what a transfer asks of whoever has started it. Any function may be nil.
type Caller struct {
	// By is whom the messages' history names.
	By qmgr.Actor
	// Admit refuses a message that the caller may not read or put. It may set the message's user.
	Admit func(*message.Message) error
	// Reserve is told how many bytes of messages are about to be in memory.
	Reserve func(bytes int) error
	// Progress is called after each batch.
	Progress func(Tally)
}

func (c *Caller) admit(m *message.Message) error {
	if c.Admit == nil {
		return nil
	}
	return c.Admit(m)
}

func (c *Caller) reserve(bytes int) error {
	if c.Reserve == nil {
		return nil
	}
	return c.Reserve(bytes)
}

func (c *Caller) report(tally Tally) {
	if c.Progress != nil {
		c.Progress(tally)
	}
}

// Target says where a load or a move puts.
type Target struct {
	To          route.Address
	StripHeader bool
}

// Tally is what a load or a move has done. It counts only what is committed.
type Tally struct {
	Put           int
	NonPersistent int // Of those that were put.
	Earlier       int // An earlier try has put them.
	Expired       int // They have expired since they were saved.
	// Held and Uncommitted could not be moved.
	Held, Uncommitted int
	// Examined is how many of Total messages have been looked at.
	Examined, Total int
}

// batch is a unit of work, with the counts that its commit adds to the tally.
type batch struct {
	*qmgr.Unit
	put, nonPersistent int
}

func (b *batch) add(ctx context.Context, to *qmgr.Relocation, m *message.Message) error {
	if err := b.Relocate(ctx, to, m); err != nil {
		return err
	}
	b.put++
	if m.Persistence == message.NotPersistent {
		b.nonPersistent++
	}
	return nil
}

func (b *batch) commit(tally *Tally) error {
	err := b.Commit()
	if err == nil {
		tally.Put += b.put
		tally.NonPersistent += b.nonPersistent
	}
	b.put, b.nonPersistent = 0, 0
	return err
}

func (s *Service) newRelocation(ctx context.Context, options qmgr.RelocationOptions) (*qmgr.Relocation, error) {
	to, err := s.qm.NewRelocation(ctx, options)
	if err == nil && to.Local != nil && waiting.IsQueue(to.Local.Definition) {
		return nil, reason.Errorf(reason.NotAuthorized, "%s is a waiting queue, which only the queue manager fills: name the queue that its messages are for", options.To)
	}
	return to, err
}

// source is a pass over a queue, for a save or a move.
type source struct {
	*queue.Pass
	qm        *qmgr.Manager
	queue     *queue.Queue
	storedIDs map[qmgr.StoredID]bool
}

// localQueue returns the queue that a save or a move reads.
func (s *Service) localQueue(ctx context.Context, name string) (*catalog.Object, error) {
	local, err := s.qm.ReadableQueue(name)
	if err == nil {
		return local, s.qm.CheckAlias(name)
	}
	base := s.qm.BaseName(name)
	if s.qm.Catalog.Find(object.Queues, base) == nil && qmgr.CheckAddress(route.Address{Queue: base}) == nil {
		if found, failure := s.qm.Resolve(ctx, route.Request{Address: route.Address{Queue: base}, DryRun: true}); failure == nil && found.Clustered {
			return nil, reason.Errorf(reason.OptionNotValidForType,
				"cluster queue %s has no instance on %s: name a member that has one, with --member or the header Ferry-Member", name, s.qm.Name())
		}
	}
	return nil, err
}

func (s *Service) openSource(local *catalog.Object, selection Selection, options queue.PassOptions) (source, error) {
	options.Selector = selection.Selector
	for _, id := range slices.SortedFunc(maps.Keys(selection.StoredIDs), func(a, b qmgr.StoredID) int { return cmp.Compare(a.Key, b.Key) }) {
		options.Keys = append(options.Keys, id.Key)
	}
	pass, err := local.Queue.NewPass(options)
	return source{pass, s.qm, local.Queue, selection.StoredIDs}, err
}

// visit is Visit, but leaves out a message that has only the key of a stored id.
func (s source) visit(ctx context.Context) (found queue.Browsed, more bool, err error) {
	found, more, err = s.Visit(ctx)
	if found.Message != nil && s.storedIDs != nil && !s.storedIDs[s.qm.StoredID(found)] {
		found = queue.Browsed{}
	}
	return found, more, err
}

// streamQueueOf returns the STREAMQ of a local queue, if there is one.
func (s *Service) streamQueueOf(name string) string {
	if local := s.qm.Catalog.Find(object.Queues, name); local != nil {
		return local.StreamQueue
	}
	return ""
}
