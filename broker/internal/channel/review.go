package channel

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/internal/mq/object"
)

var errAuthorityChanged = errors.New("the channel's MCAUSER or PUTAUT has changed, which takes a new connection")

// reviewOnChanges ends the connections that would be refused if they were made now, whenever a rule, a definition or the
// configuration file has changed.
func (m *Manager) reviewOnChanges(ctx context.Context) {
	for {
		changed := m.auth.NextChange()
		m.Review()
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// Review checks every connection against its channel's current rules. It does not wait for those that it ends.
func (m *Manager) Review() {
	m.reviewClients()
	for _, r := range m.receivers.all() {
		r.review()
	}
	for _, s := range m.allSenders() {
		s.review()
	}
}

// readmit repeats the checks that a connection passed when it was made. It returns the user whose authority puts need.
func (m *Manager) readmit(def object.Definition, conn *frameConn) (*auth.Principal, error) {
	if conn.called {
		return m.auth.AdmitChannel(def, conn.attempt)
	}
	return m.auth.PrincipalFor(object.MCAUser.Of(def), ""), m.auth.CheckPartner(def, conn.attempt)
}

func (r *receiver) review() {
	def, found := r.manager.qm.Catalog.Definition(object.Channels, r.def.Name())
	if !found || r.ctx.Err() != nil {
		return
	}
	user, err := r.manager.readmit(def, r.conn)
	if err != nil {
		r.end(err)
	} else if user.Owner() != r.conn.user.Owner() || object.PutAuthority.Of(def) != object.PutAuthority.Of(r.def) {
		r.end(errAuthorityChanged)
	}
}

func (r *receiver) reviewMember() {
	if err := r.manager.checkMember(r.def, r.greeting); err != nil {
		r.end(err)
	}
}

// review lets the batches in flight finish. The sender then connects again, and reports the refusal as that attempt's error.
func (s *sender) review() {
	conn := s.connection.Load()
	if conn == nil {
		return
	}
	if _, err := s.manager.readmit(s.manager.plan(s.name).def, conn); err != nil && s.connection.CompareAndSwap(conn, nil) {
		s.logger.Warn("channel is ending, since its partner is not admitted", "error", err)
		s.preempt(func(*requests) {})
	}
}
