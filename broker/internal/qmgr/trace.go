package qmgr

import "github.com/ferrymq/ferry/broker/internal/qmgr/queue"

// Trace says where some messages are on this queue manager, and what has happened to them here.
func (m *Manager) Trace(query queue.TraceQuery) (queue.Trace, error) { return m.queues.Trace(query) }

// IsFirstRun reports whether the queue manager was made at this start. Otherwise a restart or a failover has lost its history.
func (m *Manager) IsFirstRun() bool { return m.identity.isNew }
