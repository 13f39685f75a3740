package session

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/internal/qmgr/route"
	"github.com/ferrymq/ferry/internal/mq/object"
)

// DynamicQueue is a queue that a session has made from a model, and that its user owns.
type DynamicQueue struct {
	Name      string
	Temporary bool
	*Handle   // Nil unless it is temporary. Closing it deletes the queue.
}

// CreateDynamic makes a queue from a model. A pattern that is blank, or ends in *, gets a unique ending.
func (s *Session) CreateDynamic(model, pattern string) (DynamicQueue, error) {
	if err := cmp.Or(s.Err(), s.Principal().CheckDynamic(model, pattern)); err != nil {
		return DynamicQueue{}, err
	}
	def, err := s.qm.Catalog.CreateDynamic(model, pattern, s.Principal().Owner())
	if err != nil {
		return DynamicQueue{}, err
	}
	if object.DefType.Of(def) == object.TemporaryDynamic {
		return s.temporaryQueue(def.Name()), nil
	}
	return DynamicQueue{Name: def.Name()}, nil
}

// CreateTemporary makes a temporary queue from the channel's TMPMODEL, or else the default model.
func (s *Session) CreateTemporary() (DynamicQueue, error) {
	if err := cmp.Or(s.Err(), s.Principal().CheckTemporary()); err != nil {
		return DynamicQueue{}, err
	}
	name, err := s.qm.Catalog.CreateTemporaryFrom(s.place.instance.TemporaryModel(), s.Principal().Owner())
	if err != nil {
		return DynamicQueue{}, err
	}
	return s.temporaryQueue(name), nil
}

func (s *Session) temporaryQueue(name string) DynamicQueue {
	var h *Handle
	h = s.newHandle(HandleStatus{}, nil, func() {
		// If an administrator has deleted the queue, its name may be another's.
		if s.manager.temporaries.CompareAndDelete(name, h) {
			s.qm.Catalog.DeleteTemporary(name)
		}
	})
	s.manager.temporaries.Store(name, h)
	return DynamicQueue{name, true, h}
}

// IsModel reports whether an address names a model queue of this queue manager.
func (s *Session) IsModel(to route.Address) bool {
	def, _ := s.qm.Catalog.Definition(object.Queues, to.Queue)
	return def.Type() == object.QModel && s.IsLocal(to)
}

// IsLocal reports whether an address names this queue manager, or none.
func (s *Session) IsLocal(to route.Address) bool { return to.QMgr == "" || to.QMgr == s.qm.Name() }
