package session

import "sync"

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
	s.stop(errClosed)
	// The messages go back before the inputs close, or the next exclusive consumer would get later ones first.
	for unit := range s.transactions {
		unit.Backout()
	}
	clear(s.transactions)
	for r := range c.resources.Range {
		r.(*resource).Close()
	}
	s.manager.config.Connections.byID.Delete(c.status.ID)
}

// resource is an open handle, subscription or temporary queue. The door or Session.Close closes it, whichever is first.
// The methods of a nil resource do nothing.
type resource struct {
	owner *connection // Nil if the session is for one request.
	once  sync.Once
	close func()
}

func (s *Session) newResource(closeIt func()) *resource {
	r := &resource{owner: s.connection, close: closeIt}
	if r.owner != nil {
		r.owner.resources.Store(r, nil)
	}
	return r
}

// disown lets the resource outlast its session.
func (r *resource) disown() {
	if r != nil && r.owner != nil {
		r.owner.resources.Delete(r)
	}
}

func (r *resource) Close() {
	if r != nil {
		r.once.Do(r.close)
		r.disown()
	}
}
