package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Client describes the application at the other end of a connection. User is only the name that it claims, which
// is shown if nobody had to log in.
type Client struct{ Protocol, Address, User, Application string }

// HandleMode says what a connection has a queue open for.
type HandleMode string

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
	byID sync.Map // Of *connection.
}

type connection struct {
	status     ConnectionStatus // Without the handles.
	login      *Login
	handles    sync.Map // Its keys are the *Handle that are open.
	cancelDrop func() bool
}

// Connect returns the session of a lasting connection, which DISPLAY CONN lists until the session is closed.
//
// If the login's context ends first, as by STOP CONN or a reload, drop is called with the cause, on a goroutine of its
// own. It must end the door's reads and writes, as closing the socket does, so that the door goes on to call Close.
func (m *Manager) Connect(login *Login, client Client, drop func(cause error)) *Session {
	client.User = cmp.Or(login.Principal().User(), client.User)
	var id [8]byte
	_, _ = rand.Read(id[:]) // It is documented never to fail.
	if err := m.Enter(login, client.Address); err != nil {
		login.stop(err)
	}
	s := m.ForRequest(login)
	s.connection = &connection{status: ConnectionStatus{Client: client, ID: fmt.Sprintf("%X", id), Since: time.Now()}, login: login}
	s.connection.cancelDrop = context.AfterFunc(login.ctx, func() {
		if drop != nil {
			drop(cmp.Or(login.Err(), ErrStopping))
		}
	})
	m.config.Connections.byID.Store(s.connection.status.ID, s.connection)
	m.permits.watch(login.admitted)
	login.admitted.afterWithdrawal(login.stop)
	return s
}

func (all *Connections) Count() (count int) {
	for range all.byID.Range {
		count++
	}
	return count
}

// List describes the connections, oldest first.
func (all *Connections) List() (statuses []ConnectionStatus) {
	for _, c := range all.byID.Range {
		statuses = append(statuses, c.(*connection).describe())
	}
	slices.SortFunc(statuses, func(a, b ConnectionStatus) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	return statuses
}

func (c *connection) describe() ConnectionStatus {
	status := c.status
	for h := range c.handles.Range {
		if h := h.(*Handle); h.status.Queue != "" && !h.unlisted.Load() {
			status.Handles = append(status.Handles, h.status)
		}
	}
	slices.SortFunc(status.Handles, func(a, b HandleStatus) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Mode, b.Mode)) })
	return status
}

// Stop ends a connection's login. Its session refuses every operation from then on, and drops the connection.
func (all *Connections) Stop(id string) error {
	c, found := all.byID.Load(id)
	if !found {
		return reason.Errorf(reason.UnknownObjectName, "no connection has the id %s: see DISPLAY CONN(*)", object.Quote(id))
	}
	c.(*connection).login.stop(ErrStopped)
	return nil
}
