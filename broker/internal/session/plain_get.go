package session

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// A plain get has neither a hold nor a unit of work. Its messages are marked on disk, then sent, and removed once the
// client has received them. So the client has its answer a moment before the removal, and the requests that would
// notice the difference wait for the removal.

// maxPlainGetDelay is how long one plain get may hold up other requests.
const maxPlainGetDelay = time.Second

// plainGets tracks those whose answers are being sent, and those whose removals are being committed.
type plainGets struct{ sending, removing pendingSteps }

// StartSending is called before the answer of a plain get is sent, and done after RemoveSent or ReleaseUnsent.
func (s *Session) StartSending() (done func()) { return s.manager.plainGets.sending.add() }

// RemoveSent removes the messages of a plain get, and does not wait for the disk. A crash before the removal is written
// doubles the messages, so it is written at once, unless another get is expected whose sync it can share.
func (s *Session) RemoveSent(deliveries []qmgr.Delivery, getExpected bool) {
	unit := s.NewBatchUnit()
	for _, delivery := range deliveries {
		unit.RemoveDelivered(delivery.Hold)
	}
	unit.Entry().Deferrable = getExpected
	removed := s.manager.plainGets.removing.add()
	done := func(err error) {
		if err != nil {
			s.manager.config.Logger.Warn("the messages of a get were sent but not removed, and may come again", "error", err)
		}
		removed()
	}
	if err := unit.Submit(false, done); err != nil {
		done(err)
	}
}

// ReleaseUnsent returns the messages of a plain get whose answer may not have arrived. If clientLost is set, the
// client vanished while it was receiving them, which counts against them.
func ReleaseUnsent(deliveries []qmgr.Delivery, clientLost bool) {
	if clientLost {
		queue.ReleaseLost(qmgr.HoldsOf(deliveries))
	} else {
		queue.ReleaseAll(qmgr.HoldsOf(deliveries))
	}
}

// AwaitRemovals comes before the answer that a queue is empty, from which a client may conclude that its earlier
// gets are on disk.
func (s *Session) AwaitRemovals() { s.manager.plainGets.removing.await(s.ctx) }

// AwaitPlainGets lets a request see the effect of the plain gets that were answered before it.
func (m *Manager) AwaitPlainGets(ctx context.Context) {
	m.plainGets.sending.await(ctx)
	m.plainGets.removing.await(ctx)
}

// awaitSpaceFor is AwaitPlainGets for a put, which would notice them only if its queue is full.
func (m *Manager) awaitSpaceFor(ctx context.Context, batch qmgr.Batch) {
	if m.plainGets.sending.isEmpty() && m.plainGets.removing.isEmpty() {
		return
	}
	qm := m.config.QMgr
	def, found := qm.Catalog.Definition(object.Queues, batch.To.Queue)
	if found && def.Type() == object.QAlias {
		def, found = qm.Catalog.Definition(object.Queues, object.Target.Of(def))
	}
	if !found || def.Type() != object.QLocal {
		return
	}
	if status, _ := qm.QueueStatus(def.Name()); mayOverflow(def, status, batch.Messages) {
		m.AwaitPlainGets(ctx)
	}
}

// headerAllowance is generous for the header of a message, which is encoded only when it is put.
const headerAllowance = 16 << 10

// mayOverflow reports whether the messages might take a queue over its MAXDEPTH or MAXFSIZE.
func mayOverflow(def object.Definition, status qmgr.QueueStatus, messages []*message.Message) bool {
	bytes, limit := status.Bytes, int64(object.MaxFileSize.Of(def))<<20
	for _, m := range messages {
		bytes += int64(len(m.Content)) + headerAllowance
	}
	return status.Depth+len(messages) > object.MaxDepth.Of(def) || limit > 0 && bytes > limit
}

// pendingSteps is a set of steps under way, which other requests can wait for.
type pendingSteps struct {
	mu    sync.Mutex
	steps map[chan struct{}]time.Time // When each began, by the channel that its end closes.
}

func (p *pendingSteps) add() (done func()) {
	ended := make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.steps == nil {
		p.steps = map[chan struct{}]time.Time{}
	}
	p.steps[ended] = time.Now()
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.steps, ended)
		close(ended)
	}
}

func (p *pendingSteps) isEmpty() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.steps) == 0
}

// await waits for the steps that have begun, but for none beyond maxPlainGetDelay from its beginning.
func (p *pendingSteps) await(ctx context.Context) {
	p.mu.Lock()
	steps := maps.Clone(p.steps)
	p.mu.Unlock()
	for ended, began := range steps {
		select {
		case <-ended:
		case <-ctx.Done():
		case <-time.After(maxPlainGetDelay - time.Since(began)):
		}
	}
}
