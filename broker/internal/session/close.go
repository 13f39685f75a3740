package session

import (
	"sync"
	"sync/atomic"
)

// Close ends the login, backs out the open transactions, closes the handles, subscriptions and temporary queues that are
// still open, and takes the session off the list. It may be repeated, but no other call may be under way.
//
// It counts nothing against the transactions' messages, and does not know of messages that were taken outside one. So
// the door first releases those, and ends any transaction whose messages are to count as failed or lost.
func (s *Session) Close() {
	defer s.Login.Close()
	c := s.connection
	if c == nil {
		return
	}
	c.cancelDrop()
	s.manager.permits.forget(s.admitted)
	s.stop(errClosed)
	// The messages go back before the inputs close, or the next exclusive consumer would get later ones first.
	for unit := range s.transactions {
		unit.Backout()
	}
	clear(s.transactions)
	for h := range c.handles.Range {
		h.(*Handle).Close()
	}
	s.manager.config.Connections.byID.Delete(c.status.ID)
}

// Handle is what a session has open: a queue or topic, a subscription or a temporary queue. The door or Session.Close
// closes it, whichever is first. The methods of a nil Handle do nothing.
type Handle struct {
	owner     *connection  // Nil if the session is for one request.
	status    HandleStatus // DISPLAY CONN shows it if it names a queue.
	unlisted  atomic.Bool
	unsettled atomic.Int32
	once      sync.Once
	close     func()
	permit    *permit
}

// newHandle watches the permit until the handle is closed. Its withdrawal ends a session that is for one request.
func (s *Session) newHandle(status HandleStatus, p *permit, closeIt func()) *Handle {
	permits := &s.manager.permits
	h := &Handle{owner: s.connection, status: status, permit: p, close: func() {
		permits.forget(p)
		closeIt()
	}}
	permits.watch(p)
	if h.owner != nil {
		h.owner.handles.Store(h, nil)
	} else {
		p.afterWithdrawal(s.stop)
	}
	return h
}

// AfterWithdrawal has f called, on a goroutine of its own, if the authority with which the handle was opened is
// withdrawn. The handle refuses every use from then on. The door ends its waits, releases its messages without counting
// a failure, tells its client the cause, and closes the handle.
func (h *Handle) AfterWithdrawal(f func(cause error)) {
	if h != nil {
		h.permit.afterWithdrawal(f)
	}
}

// check refuses unless both the login and the permit hold.
func (s *Session) check(p *permit) error {
	if err := s.Err(); err != nil {
		return err
	}
	return p.Err()
}

// SetUnsettled shows, in DISPLAY QSTATUS, how many of the handle's messages its application has and has not settled.
func (h *Handle) SetUnsettled(count int) {
	if h != nil {
		h.unsettled.Store(int32(count))
	}
}

// Unlist takes the handle out of DISPLAY CONN before it is closed.
func (h *Handle) Unlist() {
	if h != nil {
		h.unlisted.Store(true)
	}
}

// disown lets the handle outlast its session.
func (h *Handle) disown() {
	if h != nil && h.owner != nil {
		h.owner.handles.Delete(h)
	}
}

// Close may be repeated. It does not release the messages that were taken.
func (h *Handle) Close() {
	if h != nil {
		h.Unlist()
		h.once.Do(h.close)
		h.disown()
	}
}
