package session

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
	"github.com/ferrymq/ferry/internal/mq/txn"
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

// HandleStatus describes a queue or topic that a connection has open, or has uncommitted messages on.
type HandleStatus struct {
	Queue, QMgr string // As they were opened.
	// Resolved is the queue that those led to, such as an alias's target or a transmission queue. It may be blank.
	Resolved     string
	Topic        string // Of an output to a topic, or of the subscription whose queue this is.
	Subscription string
	Mode         HandleMode
	Active       bool // A request's get is under way.
	Puts, Gets   int  // Those that are uncommitted or unsettled. A lasting connection's puts are counted only in its UnitStatus.
}

// UnitState is spelt as DISPLAY CONN shows it. It is blank without a unit of work.
type UnitState string

const (
	UnitActive   UnitState = "ACTIVE"
	UnitPrepared UnitState = "PREPARED"
)

// UnitStatus describes a connection's unit of work or hold. Of several it describes the oldest, and counts all.
type UnitStatus struct {
	State      UnitState
	Since      time.Time
	ID         string   // By which requests name it, if they do.
	XID        *txn.XID // Set for an XA branch.
	Puts, Gets int
}

// ConnectionStatus is what DISPLAY CONN shows of one connection.
type ConnectionStatus struct {
	Client
	ID       string
	Since    time.Time
	Channel  string
	ClientID string
	// Description is set for what is no application's own connection, and System if that is a part of the queue manager.
	Description string
	System      bool
	HowToStop   string // It is set if STOP CONN cannot end the connection.
	Unit        UnitStatus
	Handles     []HandleStatus
}

// Connections lists whoever has queues open or messages uncommitted. Its zero value is an empty list.
type Connections struct {
	byID    sync.Map                // Of *connection: the lasting ones.
	manager atomic.Pointer[Manager] // It knows the others. Commands can run before it exists.
}

type connection struct {
	status      ConnectionStatus // Without the handles.
	login       *Login
	handles     sync.Map // Its keys are the *Handle that are open.
	uncommitted uncommitted
	cancelDrop  func() bool
}

// Connect returns the session of a lasting connection, which DISPLAY CONN lists until the session is closed.
//
// If the login's context ends first, as by STOP CONN or a reload, drop is called with the cause, on a goroutine of its
// own. It must end the door's reads and writes, as closing the socket does, so that the door goes on to call Close.
func (m *Manager) Connect(login *Login, client Client, drop func(cause error)) *Session {
	client.User = cmp.Or(login.Principal().User(), client.User)
	if err := m.Enter(login, client.Address); err != nil {
		login.stop(err)
	}
	login.place.instance.SetApplication(client.Application)
	s := m.ForRequest(login)
	s.connection = &connection{status: ConnectionStatus{Client: client, ID: qmgr.NewConnectionID(), Since: time.Now()}, login: login}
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

// Count counts the lasting connections of applications.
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
	if m := all.manager.Load(); m != nil {
		statuses = slices.Concat(statuses, m.requests.list(), m.ownerlessBranches(), m.agents())
		for _, status := range statuses {
			m.resolveInputs(status.Handles)
		}
	}
	slices.SortFunc(statuses, func(a, b ConnectionStatus) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) })
	return statuses
}

func (c *connection) describe() ConnectionStatus {
	status := c.status
	status.Channel, _ = c.login.place.instance.MaxLength()
	status.Unit = c.uncommitted.status()
	for h := range c.handles.Range {
		if h := h.(*Handle); h.status.Mode != "" && !h.unlisted.Load() {
			described := h.status
			described.Gets = int(h.unsettled.Load())
			status.Handles = append(status.Handles, described)
		}
	}
	slices.SortFunc(status.Handles, func(a, b HandleStatus) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Mode, b.Mode)) })
	return status
}

// resolveInputs fills in the queues that gets and browses by name lead to.
func (m *Manager) resolveInputs(handles []HandleStatus) {
	for i, h := range handles {
		if h.Resolved == "" && h.Mode != ForOutput {
			handles[i].Resolved = m.config.QMgr.BaseName(h.Queue)
		}
	}
}

func (m *Manager) agents() (statuses []ConnectionStatus) {
	for _, a := range m.config.QMgr.Agents() {
		statuses = append(statuses, ConnectionStatus{
			Client: Client{Address: a.Address, User: a.User, Application: a.Application}, ID: a.ID, Since: a.Since, Channel: a.Channel,
			Description: a.Description, System: a.Stop == nil, HowToStop: a.HowToStop, Handles: []HandleStatus{{Queue: a.Queue, Mode: ForInput}},
		})
	}
	return statuses
}

// Stop ends a connection: its waiting calls fail with ErrStopped, and what it has not committed or prepared is backed out.
// A lasting connection's session refuses every operation from then on, and drops the connection.
func (all *Connections) Stop(id string) error {
	if c, found := all.byID.Load(id); found {
		c.(*connection).login.stop(ErrStopped)
		return nil
	}
	if m := all.manager.Load(); m != nil {
		if m.requests.stop(id) {
			return nil
		}
		for _, a := range m.config.QMgr.Agents() {
			if a.ID == id && a.Stop != nil {
				a.Stop(ErrStopped)
				return nil
			}
		}
	}
	return RefuseStop(all.List(), id)
}

// RefuseStop returns why STOP CONN cannot end the connection with that id, which may be among those listed.
func RefuseStop(listed []ConnectionStatus, id string) error {
	for _, c := range listed {
		if c.HowToStop != "" && strings.EqualFold(c.ID, id) {
			return reason.Errorf(reason.NotSupported, "STOP CONN cannot end connection %s: %s", c.ID, c.HowToStop)
		}
	}
	return reason.Errorf(reason.UnknownObjectName, "no connection has the id %s: see DISPLAY CONN(*)", object.Quote(id))
}
