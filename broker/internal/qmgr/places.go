package qmgr

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr/queue"
)

// Places is queue.Queue.Places, for a local queue or an alias of one.
func (m *Manager) Places(name string, keys ...queue.Key) []int {
	local, err := m.ReadableQueue(name)
	if err != nil {
		return make([]int, len(keys))
	}
	return local.Queue.Places(keys)
}

// NextDue is queue.Queue.NextDue, for a local queue.
func (m *Manager) NextDue(name string) time.Time {
	local, err := m.Catalog.LocalQueue(name)
	if err != nil {
		return time.Time{}
	}
	return local.Queue.NextDue()
}
