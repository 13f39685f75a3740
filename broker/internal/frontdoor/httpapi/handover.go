package httpapi

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// A plain get has neither a hold nor a unit of work. Its messages are marked on disk, then sent, and removed once the
// client has received them. The client so has its answer a moment before the removal, and requests that would notice
// the difference wait for that.

// longestOverlap is how long one plain get may hold up other requests.
const longestOverlap = time.Second

// handOver sends the answer of a plain get, and ends the holds on its messages.
func (s *Server) handOver(x *exchange, deliveries []qmgr.Delivery, reply func() error) error {
	if len(deliveries) == 0 {
		s.removing.await(x.ctx) // A client that finds the queue empty may count on its earlier gets being on disk.
		return reply()
	}
	defer s.sending.add()()
	holds, receipt := holdsOf(deliveries), s.expectReceipt(x)
	if err := reply(); err != nil {
		qmgr.ReleaseUnseen(deliveries)
		return err
	}
	clear(deliveries)
	x.answerRoom.resize(0)
	arrived := http.NewResponseController(x.w).Flush() == nil && receipt.await(x.answerSize > largeAnswer)
	if arrived {
		s.removeSent(holds, x.followsPlainGet)
	} else {
		s.releaseLost(holds, receipt)
	}
	if x.socket != nil {
		x.socket.afterPlainGet.Store(true)
	}
	return nil
}

// removeSent does not wait for the disk. The removal is written at once, since a crash before that doubles the
// messages, unless it can share a sync with a get that is expected.
func (s *Server) removeSent(holds []queue.Hold, getExpected bool) {
	unit := s.config.QMgr.BeginUnlimited()
	for _, hold := range holds {
		unit.Deliver(hold)
	}
	unit.Entry().Unhurried = getExpected
	removed := s.removing.add()
	done := func(err error) {
		if err != nil {
			s.config.Logger.Warn("the messages of a get were sent but not removed, and may come again", "error", err)
		}
		removed()
	}
	if err := unit.Submit(false, done); err != nil {
		done(err)
	}
}

// releaseLost does not blame the messages for a connection that the queue manager has ended by stopping, or that was
// dead already.
func (s *Server) releaseLost(holds []queue.Hold, r receipt) {
	if s.running.Err() != nil || r.unheard() {
		queue.ReleaseAll(holds)
	} else {
		queue.ReleaseLost(holds)
	}
}

func holdsOf(deliveries []qmgr.Delivery) []queue.Hold {
	holds := make([]queue.Hold, len(deliveries))
	for i, delivery := range deliveries {
		holds[i] = delivery.Hold
	}
	return holds
}

// underWay is a set of steps that other requests can wait for.
type underWay struct {
	mu    sync.Mutex
	steps map[*step]struct{}
}

type step struct {
	began time.Time
	done  chan struct{}
}

func (u *underWay) add() (done func()) {
	s := &step{time.Now(), make(chan struct{})}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.steps == nil {
		u.steps = map[*step]struct{}{}
	}
	u.steps[s] = struct{}{}
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		delete(u.steps, s)
		close(s.done)
	}
}

func (u *underWay) isEmpty() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.steps) == 0
}

// await waits for the steps that have begun, but for none beyond longestOverlap from its beginning.
func (u *underWay) await(ctx context.Context) {
	u.mu.Lock()
	steps := slices.Collect(maps.Keys(u.steps))
	u.mu.Unlock()
	for _, s := range steps {
		select {
		case <-s.done:
		case <-ctx.Done():
		case <-time.After(longestOverlap - time.Since(s.began)):
		}
	}
}

// awaitPlainGets lets a request see the effect of the plain gets that were answered before it.
func (s *Server) awaitPlainGets(ctx context.Context) {
	s.sending.await(ctx)
	s.removing.await(ctx)
}

// awaitRoom is awaitPlainGets for a put, which notices them only if its queue is full.
func (s *Server) awaitRoom(ctx context.Context, batch qmgr.Batch) {
	if s.sending.isEmpty() && s.removing.isEmpty() {
		return
	}
	manager := s.config.QMgr
	def, found := manager.Definition(object.Queues, batch.To.Queue)
	if found && def.Type() == object.QAlias {
		def, found = manager.Definition(object.Queues, object.Target.Of(def))
	}
	if !found || def.Type() != object.QLocal {
		return
	}
	if status, _ := manager.QueueStatus(def.Name()); status.Depth+len(batch.Messages) > object.MaxDepth.Of(def) {
		s.awaitPlainGets(ctx)
	}
}
