package session

import (
	"cmp"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// baseQueue returns the definition of the queue that a get from the name would read. It is zero if there is none.
func (s *Session) baseQueue(name string) object.Definition {
	def, _ := s.qm.Catalog.Definition(object.Queues, s.qm.BaseName(name))
	return def
}

// permitReading checks the right to get from a queue, or to browse it. under is the lease that the caller names, or nil.
func (s *Session) permitReading(wanted auth.Rights, name string, under *lease) (*permit, error) {
	baseName, user := s.qm.BaseName(name), s.Principal()
	base, _ := s.qm.Catalog.Definition(object.Queues, baseName)
	p, err := s.newPermit(func() error {
		if err := cmp.Or(user.CheckRead(wanted, name), checkHolding(user, baseName, base)); err != nil {
			return err
		}
		// A handle stays on the queue that it opened, which the right to an alias covers only while that is its target.
		if baseName != name && s.qm.BaseName(name) != baseName {
			return user.CheckRead(wanted, baseName)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return p, s.checkTemporary(wanted, base, under)
}

// checkHolding lets only an administrator read a holding queue itself, whatever a generic profile grants. Its messages are for
// those who may read the cluster queue. One that does not exist counts too, since it may be made before the open.
func checkHolding(user *auth.Principal, name string, def object.Definition) error {
	_, isHolding := catalog.HeldFor(def)
	if (isHolding || def.Name() == "" && strings.HasPrefix(name, catalog.HoldingPrefix)) && !user.IsAdmin() {
		return reason.Errorf(reason.NotAuthorized, "%s is a holding queue, which only an administrator may read: read its cluster queue", name)
	}
	return nil
}

// checkTemporary lets only the connection or lease that made a temporary queue read it, whatever the authority of others.
// An administrator may browse it in a request, as the console does, which takes nothing from its reader.
func (s *Session) checkTemporary(wanted auth.Rights, def object.Definition, under *lease) error {
	forRequest := s.connection == nil
	if def.Type() != object.QLocal || object.DefType.Of(def) != object.TemporaryDynamic || wanted == auth.Browse && forRequest && s.Principal().IsAdmin() {
		return nil
	}
	if made, found := s.manager.temporaries.Load(def.Name()); found {
		if h := made.(*Handle); !forRequest && h.owner == s.connection || under != nil && under.handle == h {
			return nil
		}
	} else if forRequest && (under != nil || s.work.hasLease(s.Principal().User(), def.Name())) {
		return nil // It is the queue of a non-durable subscription, which the user has open.
	}
	return reason.Errorf(reason.NotAuthorized,
		"%s is a temporary queue, which only the connection or lease that made it may read: use that connection, or name that lease", def.Name())
}
