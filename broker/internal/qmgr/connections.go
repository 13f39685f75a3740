package qmgr

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// HandleMode says what a connection has a queue open for.
type HandleMode string

// The modes of a handle.
const (
	ForInput  HandleMode = "INPUT"
	ForOutput HandleMode = "OUTPUT"
	ForBrowse HandleMode = "BROWSE"
)

// Handle is a queue that a connection has open.
type Handle struct {
	Queue, QMgr string
	Mode        HandleMode
}

// Connection describes an application that is connected.
type Connection struct {
	ID                                   string
	Protocol, Address, User, Application string
	Since                                time.Time
	Handles                              []Handle
}

// Connected is a front door's side of a connection. Its methods may be called from any goroutine.
type Connected interface {
	Handles() []Handle
	// Stop ends the connection as if it were lost.
	Stop()
}

type listedConnection struct {
	Connection
	door Connected
}

type connections struct {
	mu   sync.Mutex
	byID map[string]listedConnection
}

// Connect lists a connection, under a new id, until leave is called.
func (m *Manager) Connect(c Connection, door Connected) (leave func()) {
	var id [8]byte
	_, _ = rand.Read(id[:]) // Documented never to fail.
	c.ID, c.Since = fmt.Sprintf("%X", id), time.Now()
	all := &m.connections
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = make(map[string]listedConnection)
	}
	all.byID[c.ID] = listedConnection{c, door}
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.byID, c.ID)
	}
}

// Connections lists the applications that are connected, oldest first.
func (m *Manager) Connections() []Connection {
	m.connections.mu.Lock()
	listed := slices.Collect(maps.Values(m.connections.byID))
	m.connections.mu.Unlock()
	described := make([]Connection, len(listed))
	for i, c := range listed {
		described[i] = c.Connection
		described[i].Handles = c.door.Handles()
	}
	slices.SortFunc(described, func(a, b Connection) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	return described
}

// StopConnection ends a connection, and backs out what it has not committed.
func (m *Manager) StopConnection(id string) error {
	m.connections.mu.Lock()
	c, found := m.connections.byID[id]
	m.connections.mu.Unlock()
	if !found {
		return reason.Errorf(reason.UnknownObjectName, "no connection has the id %s: see DISPLAY CONN(*)", object.Quote(id))
	}
	c.door.Stop()
	return nil
}
