package qmgr

import (
	"strings"

	"github.com/ferrymq/ferry/internal/mq/message"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/topic"
)

const managedPrefix = "SYSTEM.MANAGED."

// OwnerCheck reports whether the owner of a temporary or managed queue may put to another queue.
type OwnerCheck func(owner, queue string) bool

// UseOwnerCheck is a setter because of a cycle: authority is built on the queue manager. Call it before any temporary
// queue is made.
func (m *Manager) UseOwnerCheck(check OwnerCheck) { m.ownerCheck.Store(&check) }

// ErrConfined refuses to move a message for which IsConfined is true.
var ErrConfined = reason.Errorf(reason.NotAuthorized,
	"the message stays on its queue, since the queue's owner may not put to the dead-letter queue: grant the owner PUT on that")

// IsTemporaryOrManaged reports whether a queue is one that a user can own, and so put to, without a right to any queue.
func IsTemporaryOrManaged(def object.Definition) bool {
	return object.DefType.Of(def) == object.TemporaryDynamic || strings.HasPrefix(def.Name(), managedPrefix)
}

// IsConfined reports whether a message must not go from one queue to another because it has failed, or found no room.
// A user needs no grant to fill its temporary or managed queues, directly or through a temporary topic, and so must not fill
// another queue from there. A publication on any other topic has needed a grant.
func (m *Manager) IsConfined(msg *message.Message, from object.Definition, to string) bool {
	if p := msg.Publication; p != nil && p.Topic != "" && !topic.Within(p.Topic, topic.TemporaryRoot) {
		return false
	}
	owner, check := object.Owner.Of(from), m.ownerCheck.Load()
	return check != nil && IsTemporaryOrManaged(from) && owner != "" && !(*check)(owner, to)
}

// DeadLetterQueue returns the name of the dead-letter queue, which is blank if there is none.
func (m *Manager) DeadLetterQueue() string { return object.DeadQ.Of(m.Catalog.QMgrDefinition()) }
