// Package session is the one way in for every front door. A Session is an application that has logged in. Its methods
// check the application's authority and limits, so those hold whichever protocol a door translates.
//
//   - login.go: who the application is, and when its login ends.
//   - connections.go: the list behind DISPLAY CONN and STOP CONN. close.go has the Handle, and closes those left open.
//   - output.go, input.go, dynamic.go and topics.go: opening queues and topics, and putting.
//   - transaction.go: units of work that end with their connection.
//   - example_door_test.go: a whole door, to copy from.
//
// A protocol without lasting connections, such as HTTP, has a session for each request, and needs more:
//
//   - work.go: the table of units of work, holds and leases, which outlast a request and are named by ids.
//     unit.go, hold.go and lease.go open the three kinds, and commit.go ends them.
//   - outcomes.go: the stored record of which of them committed. The XA coordinator depends on it too.
//   - get.go: a get in one call. plain_get.go removes its messages once the door has sent them.
package session

import (
	"cmp"

	"github.com/hashicorp/go-hclog"

	"github.com/ferrymq/ferry/broker/internal/auth"
	"github.com/ferrymq/ferry/broker/internal/pubsub"
	"github.com/ferrymq/ferry/broker/internal/qmgr"
	"github.com/ferrymq/ferry/broker/internal/qmgr/amqpmap"
	"github.com/ferrymq/ferry/broker/internal/xa"
	"github.com/ferrymq/ferry/internal/mq/object"
	"github.com/ferrymq/ferry/internal/mq/reason"
)

// Config has the parts on which sessions work. Only Connections and Logger may be left out.
type Config struct {
	QMgr        *qmgr.Manager
	Auth        *auth.Authority
	Topics      *pubsub.Engine
	Resource    *xa.ResourceManager
	Coordinator *xa.Coordinator
	Connections *Connections
	Logger      hclog.Logger
}

// Manager opens the sessions of one queue manager, and holds what they share.
type Manager struct {
	config    Config
	work      *workTable
	plainGets plainGets
}

// NewManager returns a manager, which must be closed before the queue manager is.
func NewManager(config Config) *Manager {
	config.Connections = cmp.Or(config.Connections, new(Connections))
	config.Logger = cmp.Or(config.Logger, hclog.NewNullLogger())
	return &Manager{config: config, work: &workTable{outcomes: newOutcomes(config.QMgr), open: map[string]*work{}}}
}

// Origin is a short digest of the QMID. It tells this queue manager's ids from another's.
func (m *Manager) Origin() string { return m.work.outcomes.origin }

func (m *Manager) QMgrName() string { return m.config.QMgr.Name() }

// NewAMQPOrigin returns what converts a connection's AMQP messages. It looks their reply-to queues up here.
func (m *Manager) NewAMQPOrigin() amqpmap.Origin { return amqpmap.Origin{QMgr: m.config.QMgr} }

// Session is an application's access to the queue manager. Every operation is refused until its login has
// succeeded, and after the login has ended.
type Session struct {
	*Login
	manager *Manager
	qm      *qmgr.Manager
	work    *workTable

	connection *connection // Nil if the session is for one request.
	// These are the units of its open transactions, and the size of their puts. One goroutine at a time may use them.
	transactions     map[*qmgr.Unit]struct{}
	transactionBytes int
}

// ForRequest returns the session of one request. DISPLAY CONN does not list it.
func (m *Manager) ForRequest(login *Login) *Session {
	return &Session{Login: login, manager: m, qm: m.config.QMgr, work: m.work}
}

func (s *Session) MaxMessageLength() int {
	return object.MaxMsgLength.Of(s.qm.Catalog.QMgrDefinition())
}

// checkQueue refuses unless the login holds, and has one of the rights to the queue.
func (s *Session) checkQueue(wanted auth.Rights, name string) error {
	if err := s.Err(); err != nil {
		return err
	}
	return s.Principal().Check(wanted, auth.Queue, name)
}

// InvalidError is a mistake in a request for which IBM MQ has no reason code.
type InvalidError string

func (e InvalidError) Error() string { return string(e) }

// ErrStopping refuses work while the queue manager stops.
var ErrStopping = reason.Errorf(reason.QMgrQuiescing, "the queue manager is stopping")
