package qmgr

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/internal/qmgr/catalog"
	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// ReadStored returns one message of a local queue, or of an alias of one. Unlike a browse, it finds a message that is not yet
// due, and one that has reached BOTHRESH and could not be moved.
func (m *Manager) ReadStored(name string, id StoredID) (queue.Browsed, error) {
	local, err := m.ReadableQueue(name)
	if err := cmp.Or(err, m.CheckAlias(name)); err != nil {
		return queue.Browsed{}, err
	}
	return m.readStored(local, id)
}

func (m *Manager) readStored(local *catalog.Object, id StoredID) (queue.Browsed, error) {
	name := local.Definition.Name()
	switch found, err := local.Queue.Peek(id.Key); {
	case err != nil:
		return queue.Browsed{}, err
	case found.Message == nil || m.StoredID(found.Browsed) != id:
		return queue.Browsed{}, reason.Errorf(reason.NoMessageAvailable,
			"queue %s on %s has no message with the stored id %s: it has left the queue, or the id is from another queue", name, m.Name(), id)
	case found.Expired:
		return queue.Browsed{}, reason.Errorf(reason.NoMessageAvailable, "message %s on queue %s has expired", id, name)
	case found.Held:
		return queue.Browsed{}, heldError(local.Definition, id)
	default:
		return found.Browsed, nil
	}
}

func heldError(def object.Definition, id StoredID) error {
	if object.Usage.Of(def) == object.UsageXmitQ {
		return reason.Errorf(reason.ObjectInUse,
			"message %s on queue %s is being sent, or is in doubt, and may have arrived already: wait for its channel, or use RESOLVE CHANNEL", id, def.Name())
	}
	return reason.Errorf(reason.ObjectInUse,
		"message %s on queue %s is held by a consumer, a unit of work or a channel: try again once that has ended", id, def.Name())
}

// RemoveStored removes the message that ReadStored would return. No report is sent, since no application has got it. The
// history names by as the actor. Only with overridesExclusive does it touch a queue that a consumer has to itself.
func (m *Manager) RemoveStored(name string, id StoredID, by Actor, overridesExclusive bool) error {
	local, err := m.ReadableQueue(name)
	if err := cmp.Or(err, m.CheckAlias(name)); err != nil {
		return err
	}
	if !overridesExclusive && local.Queue.OpenExclusively() {
		return reason.Errorf(reason.ObjectInUse, "queue %s is open for exclusive input: name its lease, or ask an administrator", local.Definition.Name())
	}
	if _, err := m.readStored(local, id); err != nil {
		return err
	}
	hold, free := local.Queue.Claim(id.Key) // No key is given out twice while the queue manager runs.
	if !free {
		_, err := m.readStored(local, id)
		return cmp.Or(err, heldError(local.Definition, id))
	}
	unit := m.BeginUnlimited()
	unit.ActAs(by)
	unit.Discard(hold)
	return unit.Commit()
}
