package session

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

// Client describes the application at the other end of a connection.
type Client struct{ Protocol, Address, User, Application string }

// HandleMode says what a connection has a queue open for.
type HandleMode string

// The modes of a handle.
const (
	ForInput  HandleMode = "INPUT"
	ForOutput HandleMode = "OUTPUT"
	ForBrowse HandleMode = "BROWSE"
)

// HandleStatus describes a queue that a connection has open.
type HandleStatus struct {
	Queue, QMgr string
	Mode        HandleMode
}

// ConnectionStatus is what DISPLAY CONN shows of one connection.
type ConnectionStatus struct {
	Client
	ID      string
	Since   time.Time
	Handles []HandleStatus
}

// Connections lists the sessions that have a lasting connection. Its zero value is an empty list.
type Connections struct {
	mu   sync.Mutex
	byID map[string]*connection
}

type connection struct {
	status ConnectionStatus // Without the handles.
	login  *Login

	mu      sync.Mutex
	handles map[*HandleStatus]struct{}
}

func (all *Connections) add(client Client, login *Login) *connection {
	var id [8]byte
	_, _ = rand.Read(id[:]) // It is documented never to fail.
	c := &connection{
		status: ConnectionStatus{Client: client, ID: fmt.Sprintf("%X", id), Since: time.Now()},
		login:  login, handles: make(map[*HandleStatus]struct{}),
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byID == nil {
		all.byID = make(map[string]*connection)
	}
	all.byID[c.status.ID] = c
	return c
}

func (all *Connections) remove(c *connection) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, c.status.ID)
}

// Count returns the number of connections.
func (all *Connections) Count() int {
	all.mu.Lock()
	defer all.mu.Unlock()
	return len(all.byID)
}

// List describes the connections, oldest first.
func (all *Connections) List() (statuses []ConnectionStatus) {
	all.mu.Lock()
	connections := slices.Collect(maps.Values(all.byID))
	all.mu.Unlock()
	for _, c := range connections {
		statuses = append(statuses, c.describe())
	}
	slices.SortFunc(statuses, func(a, b ConnectionStatus) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	return statuses
}

func (c *connection) describe() ConnectionStatus {
	status := c.status
	c.mu.Lock()
	for h := range c.handles {
		status.Handles = append(status.Handles, *h)
	}
	c.mu.Unlock()
	slices.SortFunc(status.Handles, func(a, b HandleStatus) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Mode, b.Mode)) })
	return status
}

// Stop ends a connection's login. Its session refuses every operation from then on, and its door backs out what it
// has not committed.
func (all *Connections) Stop(id string) error {
	all.mu.Lock()
	c := all.byID[id]
	all.mu.Unlock()
	if c == nil {
		return reason.Errorf(reason.UnknownObjectName, "no connection has the id %s: see DISPLAY CONN(*)", object.Quote(id))
	}
	c.login.stop()
	return nil
}

// Handle is what an Input, an Output and a Browser share: their session, and their entry in DISPLAY CONN.
type Handle struct {
	session *Session
	listed  *HandleStatus // Nil for a topic, and if the session is not listed.
}

func (s *Session) newHandle(status HandleStatus) Handle {
	h := Handle{session: s}
	if c := s.connection; c != nil && status.Queue != "" {
		h.listed = new(status)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.handles[h.listed] = struct{}{}
	}
	return h
}

// Unlist takes the handle out of DISPLAY CONN before it is closed. On the zero Handle it does nothing.
func (h Handle) Unlist() {
	if h.listed != nil {
		c := h.session.connection
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.handles, h.listed)
	}
}
